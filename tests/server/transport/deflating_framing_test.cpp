#include "server/transport/deflating_framing.hpp"

#include <zlib.h>

#include <atomic>
#include <latch>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "server/hub/delivery.hpp"
#include "server/transport/deflate.hpp"
#include "tests/server/transport/samples.hpp"

namespace {
std::atomic<int> compressions = 0;
}

extern "C" int __real_deflate(z_stream* stream, int flush);
extern "C" int __wrap_deflate(z_stream* stream, int flush) {
  ++compressions;
  return __real_deflate(stream, flush);
}

namespace gyre::testing {
namespace {

const DeflatingFraming kFraming{Opcode::text, "\n", {}};

std::string framed(const Framing& framing, const std::vector<Packet>& packets) {
  std::string out;
  framing.append_frame(out, packets);
  return out;
}

std::string plain_frame(std::string_view payload) {
  return std::string{whole_frame(Opcode::text, payload).bytes()};
}

std::string compressed_frame(std::string_view message) {
  std::string frame = plain_frame(*deflate_message(message, 1));
  frame.front() = '\xC1';
  return frame;
}

SharedParcel publication(std::string data) {
  ChannelEvent event;
  event.kind = ChannelEvent::Kind::publication;
  event.channel = "news";
  event.publication =
      std::make_shared<proto::Publication>(proto::Publication{.data = std::move(data)});
  return std::make_shared<Delivery>(std::move(event));
}

TEST(DeflatingFraming, CompressesAPublicationOrARunOnceForAThousandSubscribers) {
  for (const std::size_t length : {1, 16}) {
    const std::vector parcels(length, publication('"' + std::string(500, 'x') + '"'));
    DeliveryRun run{parcels, {.messages = 16, .bytes = 1 << 20}};
    ASSERT_EQ(run.packet({}).message_count(), length);
    const std::string expected = compressed_frame(run.packet({}).bytes());

    compressions = 0;
    for (int i = 0; i < 1000; ++i) ASSERT_EQ(framed(kFraming, {run.packet({})}), expected);
    EXPECT_EQ(compressions, 1);
  }
}

TEST(DeflatingFraming, TriesOnlyOnceWhatDoesNotShrink) {
  const Packet packet = Packet::messages(noise(500));
  compressions = 0;
  for (int i = 0; i < 10; ++i) EXPECT_EQ(framed(kFraming, {packet}), plain_frame(noise(500)));
  EXPECT_EQ(compressions, 1);
}

TEST(DeflatingFraming, KeepsTheOrderAndJoinsWhatStaysPlain) {
  std::vector<Packet> packets;
  for (const std::string& message :
       std::vector<std::string>{"a", "b", prose(200), prose(300), "c", noise(50)}) {
    packets.push_back(Packet::messages(message));
  }
  EXPECT_EQ(framed(kFraming, packets), plain_frame("a\nb") + compressed_frame(prose(200)) +
                                           compressed_frame(prose(300)) +
                                           plain_frame("c\n" + noise(50)));
}

TEST(DeflatingFraming, CompressesOnlyAboveTheMinimum) {
  const DeflatingFraming framing{Opcode::text, "\n", {.min_bytes = 200}};
  EXPECT_EQ(framed(framing, {Packet::messages(prose(200))}), plain_frame(prose(200)));
  EXPECT_EQ(framed(framing, {Packet::messages(prose(201))}), compressed_frame(prose(201)));
}

TEST(DeflatingFraming, LeavesThePacketAsItWasForPlainSubscribers) {
  const Packet packet = Packet::messages(prose(200));
  EXPECT_EQ(framed(kFraming, {packet}), compressed_frame(prose(200)));
  EXPECT_EQ(framed(WebSocketFraming{Opcode::text, "\n"}, {packet}), plain_frame(prose(200)));
}

TEST(DeflatingFraming, ThreadsThatRaceCompressAtMostOnceEach) {
  constexpr int kThreads = 4;
  constexpr int kPackets = 200;
  std::vector<Packet> packets;
  std::string expected;
  for (unsigned seed = 1; seed <= kPackets; ++seed) {
    packets.push_back(Packet::messages(prose(2000, seed)));
    expected += compressed_frame(packets.back().bytes());
  }

  compressions = 0;
  std::latch start{kThreads + 1};
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) {
    thread = std::jthread{[&, packets] {
      start.arrive_and_wait();
      for (int i = 0; i < 10; ++i) EXPECT_TRUE(framed(kFraming, packets) == expected);
    }};
  }
  packets.clear();  // So that one of the threads frees them.
  start.count_down();
  threads.clear();
  EXPECT_GE(compressions, kPackets);
  EXPECT_LE(compressions, kPackets * kThreads);
}

}  // namespace
}  // namespace gyre::testing
