#include "server/transport/frame_reader.hpp"

#include <array>
#include <deque>
#include <optional>
#include <random>
#include <set>
#include <vector>

#include <gtest/gtest.h>

#include "server/net/evicting_quota.hpp"
#include "server/runtime/asio_reactor.hpp"
#include "server/runtime/loop.hpp"
#include "server/transport/deflate.hpp"
#include "server/transport/frames.hpp"
#include "tests/server/transport/samples.hpp"
#include "tests/support/fake_socket.hpp"
#include "tests/support/manual_clock.hpp"

namespace gyre::testing {
namespace {

using namespace std::string_literals;
using Events = std::vector<std::string>;

// First bytes, to be combined.
constexpr unsigned kContinuation = 0, kText = 1, kBinary = 2, kClose = 8, kPing = 9, kPong = 10;
constexpr unsigned kFin = 0x80, kDeflated = 0x40;

std::string frame(unsigned first_byte, std::string_view payload) {
  // The mask's bytes look like the first bytes of compressed frames, to test the scanner.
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
class Peer final : public FakeSocket, Socket::Listener, FrameListener {
 public:
  explicit Peer(MessageLimits limits = {.bytes = 100'000, .inflated_bytes = 200'000},
                std::shared_ptr<RealLoop> home = std::make_shared<RealLoop>())
      : home_{std::move(home)}, reader_{home_->loop, *this, *this, limits, home_->input} {
    set_listener(*this);
    reader_.read_message();
  }

  /// Delivers the pieces, never two in one read, and returns the events that they caused.
  Events send(std::initializer_list<std::string_view> pieces) {
    for (const std::string_view piece : pieces) {
      arrived += piece;
      while (!arrived.empty() && !ended_) {
        deliver({});
        while (!awaits_input && !ended_) turn();
      }
    }
    return std::exchange(events_, {});
  }

  /// Returns how many events are waiting for send() to report them.
  std::size_t turn() {
    home_->loop.post([] {});  // So that the turn does not wait for I/O.
    home_->loop.turn();
    return event_count();
  }

  std::size_t event_count() const { return events_.size(); }
  void resume() { reader_.read_message(); }

  bool wants_more = true;
  int idle_count = 0;

 private:
  void on_readable() override { reader_.on_readable(); }
  void on_writable() override {}

  bool on_message(std::string_view message, bool is_text) override {
    events_.push_back((is_text ? "text " : "binary ") + std::string{message});
    return wants_more;
  }
  void on_pong() override { events_.emplace_back("got a pong"); }
  void on_evicted() override { events_.emplace_back("evicted"); }
  void on_hang_up() override { events_.emplace_back("hung up"); }
  void on_idle() override { ++idle_count; }
  void send_now(std::string_view bytes) override {
    events_.push_back("pong "s.append(bytes.substr(2)));
  }
  void on_input_end(std::string_view, Packet close_frame) override {
    ended_ = true;
    const auto status = status_of(close_frame);
    if (!status) return events_.push_back("close");
    events_.push_back(std::to_string(*status).append(" ").append(close_frame.bytes().substr(4)));
  }

  std::shared_ptr<RealLoop> home_;
  Events events_;
  bool ended_ = false;
  FrameReader reader_;
};

// Peers that share one loop, and so its parser pool and its input quota.
struct SharedLoop : ::testing::Test {
  Peer& add_peer(MessageLimits limits) { return peers.emplace_back(limits, home); }

  const std::shared_ptr<RealLoop> home = std::make_shared<RealLoop>();
  std::deque<Peer> peers;
};
using ParserPool = SharedLoop;

std::string event_for(std::string_view bytes, MessageLimits limits = {1000, 5000}) {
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

// Connections share parsers, so a parser must not be released while it holds any state.
TEST_F(ParserPool, APeerThatPausesAtAnyByteLeavesNothingToAnother) {
  const std::string stream = frame(kText, "") + frame(kFin | kPing, "between") +
                             frame(kContinuation, "\xC5") + frame(kContinuation, "") +
                             frame(kFin | kContinuation, "\xBC") + frame(kFin | kPing, "") +
                             frame(kFin | kBinary, noise(200)) + frame(kFin | kText, "");
  const Events expected{"pong between", "text ż", "pong ", "binary " + noise(200), "text "};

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

TEST_F(ParserPool, HalfACharacterEndsItsOwnConnectionAndNoOther) {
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

TEST_F(ParserPool, MorePeersThanThereArePooledParsersCanBeInMidMessage) {
  while (peers.size() < 200) add_peer({.bytes = 200});
  for (int round = 0; round < 2; ++round) {
    for (std::size_t i = 0; i < peers.size(); ++i) peers[i].send({frame(kText, std::to_string(i))});
    for (std::size_t i = 0; i < peers.size(); ++i) {
      ASSERT_EQ(peers[i].send({frame(kFin, "!")}), Events{"text " + std::to_string(i) + "!"});
    }
  }
}

// Valid input, and input that ends the connection, in runs of one or more frames.
std::vector<std::string> sample_frames() {
  const std::string half = "a\xF0\x9F";  // Of a four-byte character.
  std::string unmasked = frame(kFin | kText, "");
  unmasked[1] = '\0';
  return {frame(kFin | kText, "zażółć"),
          frame(kFin | kBinary, noise(130)),
          frame(kFin | kText, prose(3000)),  // Too long for some connections.
          frame(kText, half) + frame(kFin | kPing, "p") + frame(kFin | kContinuation, "\x8C\x80"),
          frame(kBinary, half) + frame(kFin | kContinuation, ""),
          frame(kFin | kDeflated | kText, deflated(prose(400))),
          frame(kFin | kDeflated | kText, deflated(prose(9000))),
          frame(kFin | kDeflated | kText, "\xFF\xFF"),
          frame(kFin | kPing, half),
          frame(kFin | kPong, half),
          frame(kText, half),  // Its continuation may never come.
          frame(kFin | kContinuation, ""),
          frame(kText, half) + frame(kFin | kContinuation, ""),
          frame(kFin | kText, half),
          frame(kFin | kText, "\xFF"),
          frame(kFin | kClose, ""),
          frame(kFin | kClose, "\x03\xE8" + half),
          frame(kPing, "fragmented"),
          frame(kFin | 3, "reserved opcode"),
          unmasked};
}

// Three connections send random frames in random pieces, take turns on one pool, and may stop in
// the middle of a frame. Each must read what it reads when it has a loop to itself, and a new
// connection must work after every piece.
TEST_F(ParserPool, NoBytesFromOneConnectionChangeWhatAnotherReads) {
  struct Sender {
    std::deque<std::pair<std::string, Events>> pieces;  // With the events that each causes alone.
    std::optional<Peer> peer;
  };
  const std::vector<std::string> samples = sample_frames();
  std::set<std::string> kinds_seen;

  for (unsigned seed = 1; seed <= 200; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    std::mt19937 random{seed};
    std::array<Sender, 3> senders;
    for (Sender& sender : senders) {
      const MessageLimits limits{random() % 2 == 0 ? 200U : 4000U, random() % 2 == 0 ? 0U : 4000U};
      std::string bytes;
      for (int count = 0; count < 4; ++count) bytes += samples[random() % samples.size()];
      for (Peer alone{limits}; !bytes.empty() && sender.pieces.size() < 12;) {
        const std::size_t longest = random() % 4 == 0 ? 4000 : 12;
        const std::string piece = bytes.substr(0, 1 + random() % longest);
        bytes.erase(0, piece.size());
        sender.pieces.emplace_back(piece, alone.send({piece}));
      }
      sender.peer.emplace(limits, home);
    }
    for (int step = 0; step < 24; ++step) {
      Sender& sender = senders[random() % senders.size()];
      if (sender.pieces.empty()) continue;
      const auto [piece, expected] = sender.pieces.front();
      sender.pieces.pop_front();
      ASSERT_EQ(sender.peer->send({piece}), expected);
      ASSERT_EQ((Peer{{.bytes = 300}, home}.send({frame(kFin | kText, prose(300))})),
                Events{"text " + prose(300)});
      for (const std::string& event : expected) kinds_seen.insert(event.substr(0, event.find(' ')));
    }
  }
  EXPECT_EQ(kinds_seen, (std::set<std::string>{"text", "binary", "pong", "got", "close", "1002",
                                               "1007", "1009"}));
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

// These reads happen outside a poll, which the reader treats like a busy loop.
TEST_F(SharedLoop, AShortMessageOvertakesCompressedOnesWhichGoOnePerTurn) {
  const MessageLimits limits{.bytes = 100'000, .inflated_bytes = 200'000};
  const std::string inflates_much =
      frame(kFin | kDeflated | kText, deflated(std::string(50'000, ' ')));
  for (int i = 0; i < 3; ++i) {
    add_peer(limits).deliver(inflates_much);
  }
  Peer other{limits, home};
  other.deliver(frame(kFin | kText, "short"));
  EXPECT_EQ(other.event_count(), 1);

  for (const Peer& peer : peers) {
    EXPECT_EQ(peer.event_count(), 0);
    other.turn();
    EXPECT_EQ(peer.event_count(), 1);
  }
}

TEST_F(SharedLoop, LongMessagesThatHaveArrivedTakeNoMemoryWhileTheyWait) {
  const std::string message = frame(kFin | kText, prose(60'000));
  for (int i = 0; i < 3; ++i) add_peer({.bytes = 100'000}).deliver(message);
  for (Peer& peer : peers) {
    EXPECT_EQ(peer.event_count(), 0);
    EXPECT_EQ(peer.turn(), 1);
    EXPECT_EQ(home->input.used(), 0);
    EXPECT_EQ(peer.send({}), Events{"text " + prose(60'000)});
  }
}

TEST_F(SharedLoop, UnfinishedMessagesShareAQuotaAndTheOldestIsEvicted) {
  home->input.set_limit(300'000);
  const std::string message = frame(kFin | kText, prose(60'000));
  const std::string start = message.substr(0, 50'000);
  for (int i = 0; i < 5; ++i) add_peer({.bytes = 100'000}).send({start});

  EXPECT_EQ(peers[0].send({}), Events{"evicted"});
  for (const std::size_t i : {1, 2, 3, 4}) {
    EXPECT_EQ(peers[i].send({message.substr(start.size())}), Events{"text " + prose(60'000)});
  }
  EXPECT_EQ(home->input.used(), 0);
}

TEST_F(SharedLoop, AnAllowedMessageThatIsLargerThanTheQuotaSurvivesOthers) {
  home->input.set_limit(30'000);
  const std::string message = frame(kFin | kText, prose(60'000));
  Peer slow{{.bytes = 100'000}, home};
  Peer other{{.bytes = 100'000}, home};

  slow.send({message.substr(0, 50'000)});
  other.send({message.substr(0, 100)});

  EXPECT_EQ(slow.send({message.substr(50'000)}), Events{"text " + prose(60'000)});
}

TEST(FrameReader, APingIsQueuedOnABusyLoop) {
  Peer peer;
  peer.deliver(frame(kFin | kPing, "a"));
  EXPECT_EQ(peer.event_count(), 0);
  EXPECT_EQ(peer.turn(), 1);
}

TEST(FrameReader, IsIdleOnlyBetweenMessagesAndOutsideAPause) {
  const std::string message = frame(kFin | kText, "whole");
  Peer peer;
  const auto idle_count_after = [&](std::string_view bytes) {
    peer.deliver(bytes);
    for (int i = 0; i < 3; ++i) peer.turn();
    return std::exchange(peer.idle_count, 0);
  };
  EXPECT_EQ(idle_count_after(message), 1);
  EXPECT_EQ(idle_count_after(message.substr(0, 1)), 0);
  EXPECT_EQ(idle_count_after(message.substr(1)), 1);

  peer.wants_more = false;
  EXPECT_EQ(idle_count_after(message), 0);
  peer.resume();
  peer.turn();
  EXPECT_EQ(peer.idle_count, 1);
}

TEST(FrameReader, PassesNothingOnDuringAPause) {
  Peer peer;
  peer.wants_more = false;
  peer.deliver(frame(kFin | kText, "a") + frame(kFin | kText, "b") + frame(kFin | kClose, ""));
  for (const std::size_t events : {1, 2, 3}) {
    for (int i = 0; i < 5; ++i) peer.turn();
    EXPECT_EQ(peer.event_count(), events);
    if (events < 3) peer.resume();
  }
  EXPECT_EQ(peer.send({}), (Events{"text a", "text b", "close"}));
}

TEST(FrameReader, HasOneLimitAsSentAndOneInflated) {
  constexpr unsigned whole = kFin | kDeflated | kText;
  EXPECT_EQ(event_for(frame(whole, stored(prose(994)))), "text " + prose(994));
  EXPECT_EQ(event_for(frame(whole, stored(prose(995)))), "1009 ");
  EXPECT_EQ(event_for(frame(whole, deflated(prose(5000)))), "text " + prose(5000));
  EXPECT_EQ(event_for(frame(whole, deflated(prose(5001)))),
            "1009 message too big after decompression");
  EXPECT_EQ(event_for(frame(kFin | kText, prose(20)), {1000, 10}), "text " + prose(20));
}

TEST(FrameReader, RefusesWhatInflatesToNothingOrToBadText) {
  EXPECT_EQ(event_for(frame(kFin | kDeflated | kText, "\xff\xff")), "1007 invalid compressed data");
  EXPECT_EQ(event_for(frame(kFin | kDeflated | kText, stored("\xC3"))), "1007 text is not UTF-8");
  EXPECT_EQ(event_for(frame(kFin | kText, "\xC3")), "1007 text is not UTF-8");
  EXPECT_EQ(event_for(frame(kFin | kDeflated | kBinary, stored("\xC3"))), "binary \xC3");
}

TEST(FrameReader, RefusesTheCompressionBitWhereItHasNoPlace) {
  const std::string begun = frame(kDeflated | kText, "");
  for (const std::string& refusal : {
           event_for(frame(kFin | kDeflated | kText, stored("a")), {.bytes = 1000}),
           event_for(frame(kFin | kDeflated | kPing, "")),
           event_for(frame(kFin | kDeflated | 0x20 | kText, stored("a"))),
           event_for(begun + frame(kFin | kDeflated | kContinuation, stored("a"))),
       }) {
    EXPECT_TRUE(refusal.starts_with("1002 ") && refusal.find("reserved") != std::string::npos)
        << refusal;
  }
  EXPECT_TRUE(event_for(begun + begun).starts_with("1002 "));
}

TEST(FrameReader, EchoesACloseStatusThatAClientMaySend) {
  const auto reply_to = [](std::uint16_t status) {
    const std::string code{static_cast<char>(status >> 8), static_cast<char>(status)};
    return event_for(frame(kFin | kClose, code + "bye"));
  };
  EXPECT_EQ(event_for(frame(kFin | kClose, "")), "close");
  for (const std::uint16_t status : {1000, 1003, 1007, 1013, 3000, 4999}) {
    EXPECT_EQ(reply_to(status), std::to_string(status) + ' ');
  }
  for (const std::uint16_t status : {0, 999, 1004, 1005, 1006, 1014, 1015, 2999, 5000}) {
    EXPECT_TRUE(reply_to(status).starts_with("1002 ")) << status;
  }
}

}  // namespace
}  // namespace gyre::testing
