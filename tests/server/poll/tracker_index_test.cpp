#include "server/poll/tracker_index.hpp"

#include <array>
#include <vector>

#include <gtest/gtest.h>

namespace gyre {
namespace {

TEST(TrackerIndex, ReportsAKeyOnceWithItsLowestVersionAndFreesItsMemory) {
  const MemoryShare share{1, 10'000};
  MemoryUse memory{share};
  TrackerIndex index{memory, {}};
  std::array<Tracker, 3> trackers;
  trackers[0].version = 5;
  trackers[1].version = 2;
  trackers[2].version = 9;
  for (Tracker& tracker : trackers) {
    tracker.key = index.find_or_add("a");
    index.add(tracker);
    index.claim_version(tracker);
  }
  ASSERT_EQ(index.queued(), 1);
  EXPECT_EQ(index.take_report().lowest_version, 2);
  EXPECT_FALSE(memory.has_room(share.bytes() - TrackerIndex::max_bytes_for("a")));

  index.remove(trackers[0]);
  const auto left = index.trackers_of("a");
  EXPECT_EQ(std::vector(left.begin(), left.end()), (std::vector{&trackers[2], &trackers[1]}));
  EXPECT_EQ(index.queued(), 0);

  index.remove(trackers[2]);
  index.remove(trackers[1]);
  EXPECT_FALSE(index.take_report().is_tracked);
  EXPECT_TRUE(memory.has_room(share.bytes() - 1));
}

}  // namespace
}  // namespace gyre
