#include "proto/event_id.hpp"

#include <random>
#include <string>

#include <gtest/gtest.h>

namespace gyre::proto {
namespace {

// Clients keep ids across an upgrade, so this text must always be read the same.
TEST(EventId, HasTheFormatOfVersionOne) {
  const EventIdEntry entry{event_id_key("answer:7"), {17, "5f0c81d7a2be"}};

  EXPECT_EQ(format_entry(entry), "1rcEFf7B1.5f0c81d7a2be.17cemQ");
  EXPECT_EQ(parse_entry("1rcEFf7B1.5f0c81d7a2be.17cemQ"), entry);
}

TEST(EventId, EveryKindOfEntryIsReadBack) {
  for (const StreamPosition& position : {StreamPosition{}, {0, "a"}, kUnknownPosition}) {
    for (const bool is_final : {false, true}) {
      const EventIdEntry entry{event_id_key("a"), position, is_final};
      const std::string text = format_entry(entry);

      EXPECT_EQ(parse_entry(text), entry);
      EXPECT_EQ(key_of_entry(text), entry.key);
      EXPECT_EQ(is_final_entry(text), is_final);
    }
  }
  EXPECT_EQ(parse_entry(kEndEventId), std::nullopt);
}

TEST(EventId, NoDamagedEntryIsAccepted) {
  const std::string intact = format_entry({event_id_key("a"), {1234, "epoch"}});
  for (unsigned seed = 0; seed < 2000; ++seed) {
    std::mt19937 random{seed};
    std::string damaged = intact;
    const std::size_t at = random() % damaged.size();
    const std::size_t removed = random() % 4 == 0 ? std::string::npos : random() % 3;
    damaged.replace(at, removed, random() % 3, static_cast<char>(random()));

    EXPECT_EQ(parse_entry(damaged).has_value(), damaged == intact) << "seed " << seed;
  }
}

}  // namespace
}  // namespace gyre::proto
