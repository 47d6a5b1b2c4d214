#include "server/transport/frame_reader.hpp"

#include <deque>
#include <vector>

#include <gtest/gtest.h>

#include "server/net/evicting_quota.hpp"
#include "server/runtime/asio_reactor.hpp"
#include "server/runtime/loop.hpp"
#include "server/transport/deflate.hpp"
#include "server/transport/frames.hpp"
#include "tests/server/transport/samples.hpp"
#include "tests/support/manual_clock.hpp"

namespace gyre::testing {
namespace {

using namespace std::string_literals;
using Events = std::vector<std::string>;

// First bytes, to be combined.
constexpr unsigned kContinuation = 0, kText = 1, kBinary = 2, kClose = 8, kPing = 9;
constexpr unsigned kFin = 0x80, kDeflated = 0x40;

std::string frame(unsigned first_byte, std::string_view payload) {
  // The mask's bytes would pass for the starts of compressed frames.
  constexpr std::string_view mask = "\xC1\xC2\x41\x42";
  std::string bytes;
  append_frame_header(bytes, Opcode::text, payload.size());
  bytes[0] = static_cast<char>(first_byte);
  bytes[1] = static_cast<char>(bytes[1] | 0x80);
  bytes += mask;
  for (std::size_t i = 0; i < payload.size(); ++i) {
    bytes += static_cast<char>(payload[i] ^ mask[i % 4]);
  }
  return bytes;
}

std::string deflated(std::string_view message) { return *deflate_message(message, 6); }

struct RealLoop {
  EvictingQuota input;
  ManualClock clock;
  std::unique_ptr<Reactor> reactor = make_asio_reactor();
  LoopGroup loops{clock, Duration{0}};
  Loop& loop = loops.add(*reactor);
  Loop::Scope scope{loop};
};

// A FrameReader on a real loop, and a socket whose reads end where the test says.
class Peer final : Socket, FrameListener {
 public:
  explicit Peer(MessageLimits limits = {.bytes = 100'000, .inflated_bytes = 200'000},
                std::shared_ptr<RealLoop> home = std::make_shared<RealLoop>())
      : home_{std::move(home)}, reader_{home_->loop, *this, *this, limits, home_->input} {
    reader_.read_message();
  }

  /// What the listener heard when the pieces came, no two of them in one read.
  Events send(std::initializer_list<std::string_view> pieces) {
    for (std::string_view piece : pieces) {
      while (!piece.empty() && !ended_) {
        piece.remove_prefix(deliver(piece));
        while (room_.empty() && !ended_) turn();
      }
    }
    return std::exchange(events_, {});
  }

  std::size_t deliver(std::string_view bytes) {
    const std::size_t size = bytes.copy(room_.data(), room_.size());
    room_ = {};
    reader_.on_read(size);
    return size;
  }

  /// Returns how many events are waiting for send() to report them.
  std::size_t turn() {
    home_->loop.post([] {});  // So that the turn does not wait for I/O.
    home_->loop.turn();
    return heard();
  }

  std::size_t heard() const { return events_.size(); }
  void resume() { reader_.read_message(); }

  bool wants_more = true;
  std::string arrived;  ///< What read_now() finds.

 private:
  void read(std::span<char> buffer) override { room_ = buffer; }
  std::optional<std::size_t> write(std::string_view) override { return std::nullopt; }
  std::size_t read_now(std::span<char> buffer) override {
    const std::size_t size = arrived.copy(buffer.data(), buffer.size());
    arrived.erase(0, size);
    return size;
  }
  void await_writable() override {}
  void finish_writing() override {}
  bool peer_left() const override { return false; }
  std::string peer_address() const override { return {}; }

  bool on_message(std::string_view message, bool is_text) override {
    events_.push_back((is_text ? "text " : "binary ") + std::string{message});
    return wants_more;
  }
  void on_pong() override {}
  void on_evicted() override { events_.emplace_back("evicted"); }
  void on_reply(std::string_view bytes) override {
    events_.push_back("pong "s.append(bytes.substr(2)));
  }
  void on_input_end(std::string_view, Packet close_frame) override {
    ended_ = true;
    const std::string payload{close_frame.bytes().substr(2)};
    if (payload.empty()) return events_.push_back("close");
    const int status =
        static_cast<unsigned char>(payload[0]) << 8 | static_cast<unsigned char>(payload[1]);
    events_.push_back(std::to_string(status) + ' ' + payload.substr(2));
  }

  std::shared_ptr<RealLoop> home_;
  std::span<char> room_;
  Events events_;
  bool ended_ = false;
  FrameReader reader_;
};

std::string outcome(std::string_view bytes, MessageLimits limits = {1000, 5000}) {
  const Events events = Peer{limits}.send({bytes});
  return events.size() == 1 ? events.front() : ::testing::PrintToString(events);
}

TEST(FrameReader, DecodesAStreamThatIsCutAtAnyByte) {
  const std::string long_one = deflated(prose(3000));
  const std::string stream =
      frame(kFin | kDeflated | kText, deflated(prose(100))) + frame(kFin | kText, "plain") +
      frame(kFin | kDeflated | kBinary, stored(noise(200))) + frame(kFin | kBinary, "") +
      frame(kDeflated | kText, long_one.substr(0, 130)) + frame(kFin | kPing, "between") +
      frame(kContinuation, "") + frame(kFin | kContinuation, long_one.substr(130)) +
      frame(kFin | kDeflated | kText, "\0"s);
  const Events expected{
      "text " + prose(100),  "text plain", "binary " + noise(200), "binary ", "pong between",
      "text " + prose(3000), "text "};

  Peer peer;
  for (std::size_t cut = 0; cut < stream.size(); ++cut) {
    ASSERT_EQ(peer.send({stream.substr(0, cut), stream.substr(cut)}), expected) << cut;
  }
  Events trickled;
  for (const char& byte : stream) {
    for (const std::string& event : peer.send({{&byte, 1}})) trickled.push_back(event);
  }
  EXPECT_EQ(trickled, expected);
}

// Connections share parsers, so none may go to another while it remembers anything.
TEST(FrameReader, APeerThatPausesAtAnyByteLeavesNothingToAnother) {
  const std::string stream = frame(kText, "") + frame(kFin | kPing, "between") +
                             frame(kContinuation, "\xC5") + frame(kContinuation, "") +
                             frame(kFin | kContinuation, "\xBC") + frame(kFin | kPing, "") +
                             frame(kFin | kBinary, noise(200)) + frame(kFin | kText, "");
  const Events expected{"pong between", "text ż", "pong ", "binary " + noise(200), "text "};

  const auto home = std::make_shared<RealLoop>();
  Peer peer{{.bytes = 200}, home};
  for (std::size_t cut = 0; cut < stream.size(); ++cut) {
    Events events = peer.send({stream.substr(0, cut)});
    ASSERT_EQ((Peer{{.bytes = 300}, home}.send({frame(kFin | kText, prose(300))})),
              Events{"text " + prose(300)});
    ASSERT_EQ((Peer{{.bytes = 1}, home}.send({frame(kFin | kText, "ab")})), Events{"1009 "});
    Peer{{.bytes = 200}, home}.send({stream.substr(0, cut)});  // It leaves in mid-stream.

    for (const std::string& event : peer.send({stream.substr(cut)})) events.push_back(event);
    ASSERT_EQ(events, expected) << cut;
  }
}

TEST(FrameReader, HalfACharacterEndsItsOwnConnectionAndNoOther) {
  const auto home = std::make_shared<RealLoop>();
  const MessageLimits limits{.bytes = 200};
  const std::string_view character = "\xF0\x9F\x8C\x80";
  for (std::size_t size = 1; size < character.size(); ++size) {
    const std::string half = "a"s.append(character.substr(0, size));
    for (const std::string& stream :
         {frame(kFin | kText, half), frame(kText, half) + frame(kFin | kContinuation, ""),
          frame(kText, half) + frame(kFin | kContinuation, "a")}) {
      Peer peer{limits, home};
      EXPECT_EQ(peer.send({stream}), Events{"1007 "s.append(kNotUtf8)});
      EXPECT_EQ((Peer{limits, home}.send({frame(kFin | kText, "ab")})), Events{"text ab"});
    }
  }
}

TEST(FrameReader, MorePeersThanThereAreSpareParsersCanBeInMidMessage) {
  const auto home = std::make_shared<RealLoop>();
  std::deque<Peer> peers;
  while (peers.size() < 200) peers.emplace_back(MessageLimits{.bytes = 200}, home);
  for (int round = 0; round < 2; ++round) {
    for (std::size_t i = 0; i < peers.size(); ++i) peers[i].send({frame(kText, std::to_string(i))});
    for (std::size_t i = 0; i < peers.size(); ++i) {
      ASSERT_EQ(peers[i].send({frame(kFin, "!")}), Events{"text " + std::to_string(i) + "!"});
    }
  }
}

TEST(FrameReader, DecodesAMessageThatIsFragmentedAtAnyByte) {
  const std::string text = "zażółć 🙂 " + prose(300);
  Peer peer;
  for (const std::string& payload : {deflated(text), stored(text)}) {
    for (std::size_t cut = 0; cut <= payload.size(); ++cut) {
      ASSERT_EQ(peer.send({frame(kDeflated | kText, payload.substr(0, cut)) +
                           frame(kFin | kContinuation, payload.substr(cut))}),
                Events{"text " + text})
          << cut;
    }
  }
}

TEST(FrameReader, FollowsAnEightByteLengthThatIsCutAtAnyByte) {
  const std::string stream = frame(kFin | kDeflated | kBinary, stored(noise(65'535))) +
                             frame(kFin | kDeflated | kText, stored("next"));
  const Events expected{"binary " + noise(65'535), "text next"};
  Peer peer;
  for (std::size_t cut = 1; cut < 16; ++cut) {
    EXPECT_TRUE(peer.send({stream.substr(0, cut), stream.substr(cut)}) == expected) << cut;
  }
}

TEST(FrameReader, TellsApartHundredsOfMessagesInOneRead) {
  std::string stream;
  Events expected;
  for (int i = 0; i < 500; ++i) {
    const std::string text = std::to_string(i);
    stream +=
        i % 3 == 0 ? frame(kFin | kDeflated | kText, stored(text)) : frame(kFin | kText, text);
    expected.push_back("text " + text);
  }
  EXPECT_EQ(Peer{}.send({stream}), expected);
}

// These reads come outside a poll, which to the reader is the same as behind a crowd of handlers.
TEST(FrameReader, ShortMessagesOvertakeACrowdOfCompressedOnesThatGoOneInATurn) {
  const auto home = std::make_shared<RealLoop>();
  const MessageLimits limits{.bytes = 100'000, .inflated_bytes = 200'000};
  const std::string inflates_much =
      frame(kFin | kDeflated | kText, deflated(std::string(50'000, ' ')));
  std::deque<Peer> crowd;
  for (int i = 0; i < 3; ++i) {
    ASSERT_EQ(crowd.emplace_back(limits, home).deliver(inflates_much), inflates_much.size());
  }
  Peer other{limits, home};
  other.deliver(frame(kFin | kText, "short"));
  EXPECT_EQ(other.heard(), 1);

  for (const Peer& peer : crowd) {
    EXPECT_EQ(peer.heard(), 0);
    other.turn();
    EXPECT_EQ(peer.heard(), 1);
  }
}

TEST(FrameReader, ACrowdsLongMessagesThatHaveArrivedTakeNoMemoryWhileTheyWait) {
  const auto home = std::make_shared<RealLoop>();
  const std::string message = frame(kFin | kText, prose(60'000));
  std::deque<Peer> crowd;
  for (int i = 0; i < 3; ++i) {
    Peer& peer = crowd.emplace_back(MessageLimits{.bytes = 100'000}, home);
    peer.arrived = message.substr(peer.deliver(message));
  }
  for (Peer& peer : crowd) {
    EXPECT_EQ(peer.heard(), 0);
    EXPECT_EQ(peer.turn(), 1);
    EXPECT_EQ(home->input.used(), 0);
    EXPECT_EQ(peer.send({}), Events{"text " + prose(60'000)});
  }
}

TEST(FrameReader, UnfinishedMessagesShareAQuotaAndTheOldestGivesWay) {
  const auto home = std::make_shared<RealLoop>();
  home->input.set_limit(300'000);
  const std::string message = frame(kFin | kText, prose(60'000));
  const std::string start = message.substr(0, 50'000);
  std::deque<Peer> peers;
  for (int i = 0; i < 5; ++i) {
    peers.emplace_back(MessageLimits{.bytes = 100'000}, home).send({start});
  }

  EXPECT_EQ(peers[0].send({}), Events{"evicted"});
  for (const std::size_t i : {1, 2, 3, 4}) {
    EXPECT_EQ(peers[i].send({message.substr(start.size())}), Events{"text " + prose(60'000)});
  }
  EXPECT_EQ(home->input.used(), 0);
}

TEST(FrameReader, AnAllowedMessageThatIsLargerThanTheQuotaSurvivesOthers) {
  const auto home = std::make_shared<RealLoop>();
  home->input.set_limit(30'000);
  const std::string message = frame(kFin | kText, prose(60'000));
  Peer slow{{.bytes = 100'000}, home};
  Peer other{{.bytes = 100'000}, home};

  slow.send({message.substr(0, 50'000)});
  other.send({message.substr(0, 100)});

  EXPECT_EQ(slow.send({message.substr(50'000)}), Events{"text " + prose(60'000)});
}

TEST(FrameReader, APingWaitsItsTurnBehindACrowd) {
  Peer peer;
  peer.deliver(frame(kFin | kPing, "a"));
  EXPECT_EQ(peer.heard(), 0);
  EXPECT_EQ(peer.turn(), 1);
}

TEST(FrameReader, PassesNothingOnDuringAPause) {
  Peer peer;
  peer.wants_more = false;
  peer.deliver(frame(kFin | kText, "a") + frame(kFin | kText, "b") + frame(kFin | kClose, ""));
  for (const std::size_t events : {1, 2, 3}) {
    for (int i = 0; i < 5; ++i) peer.turn();
    EXPECT_EQ(peer.heard(), events);
    if (events < 3) peer.resume();
  }
  EXPECT_EQ(peer.send({}), (Events{"text a", "text b", "close"}));
}

TEST(FrameReader, HasOneLimitAsSentAndOneInflated) {
  constexpr unsigned whole = kFin | kDeflated | kText;
  EXPECT_EQ(outcome(frame(whole, stored(prose(994)))), "text " + prose(994));
  EXPECT_EQ(outcome(frame(whole, stored(prose(995)))), "1009 ");
  EXPECT_EQ(outcome(frame(whole, deflated(prose(5000)))), "text " + prose(5000));
  EXPECT_EQ(outcome(frame(whole, deflated(prose(5001)))),
            "1009 message too big after decompression");
  EXPECT_EQ(outcome(frame(kFin | kText, prose(20)), {1000, 10}), "text " + prose(20));
}

TEST(FrameReader, RefusesWhatInflatesToNothingOrToBadText) {
  EXPECT_EQ(outcome(frame(kFin | kDeflated | kText, "\xff\xff")), "1007 invalid compressed data");
  EXPECT_EQ(outcome(frame(kFin | kDeflated | kText, stored("\xC3"))), "1007 text is not UTF-8");
  EXPECT_EQ(outcome(frame(kFin | kText, "\xC3")), "1007 text is not UTF-8");
  EXPECT_EQ(outcome(frame(kFin | kDeflated | kBinary, stored("\xC3"))), "binary \xC3");
}

TEST(FrameReader, RefusesTheCompressionBitWhereItHasNoPlace) {
  const std::string begun = frame(kDeflated | kText, "");
  for (const std::string& refusal : {
           outcome(frame(kFin | kDeflated | kText, stored("a")), {.bytes = 1000}),
           outcome(frame(kFin | kDeflated | kPing, "")),
           outcome(frame(kFin | kDeflated | 0x20 | kText, stored("a"))),
           outcome(begun + frame(kFin | kDeflated | kContinuation, stored("a"))),
       }) {
    EXPECT_TRUE(refusal.starts_with("1002 ") && refusal.find("reserved") != std::string::npos)
        << refusal;
  }
  EXPECT_TRUE(outcome(begun + begun).starts_with("1002 "));
}

TEST(FrameReader, EchoesACloseStatusThatAClientMaySend) {
  const auto answer_to = [](std::uint16_t status) {
    const std::string code{static_cast<char>(status >> 8), static_cast<char>(status)};
    return outcome(frame(kFin | kClose, code + "bye"));
  };
  EXPECT_EQ(outcome(frame(kFin | kClose, "")), "close");
  for (const std::uint16_t status : {1000, 1003, 1007, 1013, 3000, 4999}) {
    EXPECT_EQ(answer_to(status), std::to_string(status) + ' ');
  }
  for (const std::uint16_t status : {0, 999, 1004, 1005, 1006, 1014, 1015, 2999, 5000}) {
    EXPECT_TRUE(answer_to(status).starts_with("1002 ")) << status;
  }
}

}  // namespace
}  // namespace gyre::testing
