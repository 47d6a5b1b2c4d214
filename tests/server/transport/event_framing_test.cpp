#include "server/transport/event_framing.hpp"

#include <map>
#include <random>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "proto/server_sent_event.hpp"
#include "util/strings.hpp"

namespace gyre {
namespace {

struct TestFraming final : EventFraming {
  TestFraming() : EventFraming{true, Waker::to<&TestFraming::on_end>(*this)} {}

  void on_end() { ++ends; }

  /// The body of the chunk that the packet becomes.
  std::string body_of(const Packet& packet) const {
    std::string chunk;
    if (packet.is_large()) {
      const auto [body, end] = start_frame(chunk, packet);
      chunk.append(body).append(end);
    } else {
      append_frame(chunk, {&packet, 1});
    }
    if (chunk.empty()) return {};
    std::string_view rest = chunk;
    const auto size = parse_integer<std::size_t>(take_until("\r\n", rest), 16);
    EXPECT_EQ(rest.substr(size.value()), "\r\n");
    return std::string{rest.substr(0, *size)};
  }

  int ends = 0;
};

using Entries = std::map<std::string, proto::EventIdEntry>;  // By key.

std::string id_of(const Entries& entries) {
  std::vector<std::string> texts;
  bool all_final = true;
  for (const auto& [key, entry] : entries) {
    texts.push_back(proto::format_entry(entry));
    all_final &= entry.is_final;
  }
  return all_final ? std::string{proto::kEndEventId} : join(texts, proto::kEventIdSeparator);
}

// Random runs of publications go to streams of one to three channels, some of which join later.
TEST(EventFraming, EachIdCoversExactlyTheEventsUpToIt) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    std::mt19937 random{seed};
    TestFraming framing;
    Entries sent;

    for (bool has_ended = false; !has_ended;) {
      const std::string key = proto::event_id_key(std::to_string(random() % (1 + seed % 3)));
      const auto [place, is_new] = sent.try_emplace(key, proto::EventIdEntry{key, {0, "epoch"}});
      if (is_new) framing.ids().add(place->second);

      const bool is_large = random() % 30 == 0;
      const std::string data = is_large ? std::string(100'000, 'x') : "id: 1end\n\ntext";
      const auto count = static_cast<std::uint32_t>(is_large ? 1 : 1 + random() % 4);
      std::string shared;
      std::string expected;
      for (std::uint32_t i = 1; i <= count; ++i) {
        proto::EventIdEntry& entry = place->second;
        ++entry.position.offset;
        const bool is_final = i == count && random() % 8 == 0;
        entry.is_final |= is_final;
        const std::string own_id = proto::format_entry({key, entry.position, is_final});
        proto::append_event({.data = data, .id = own_id}, shared);
        proto::append_event({.data = data, .id = id_of(sent)}, expected);
      }
      has_ended = id_of(sent) == proto::kEndEventId;

      const std::string body = framing.body_of(Packet::messages(shared, count));
      const std::string with_id_first = "id: " + id_of(sent) + "\ndata: " + data + "\n\n";
      ASSERT_TRUE(body == expected || (is_large && body == with_id_first)) << body.substr(0, 300);
      ASSERT_EQ(framing.ends, has_ended ? 1 : 0);
    }
    EXPECT_EQ(framing.body_of(Packet::messages(proto::kEventStreamPing)), "");
  }
}

}  // namespace
}  // namespace gyre
