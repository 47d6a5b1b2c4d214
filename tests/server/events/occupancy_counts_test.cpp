#include "server/events/occupancy_counts.hpp"

#include <cstddef>
#include <string>
#include <vector>

#include <gtest/gtest.h>

namespace gyre::events {
namespace {

using Words = std::vector<std::string>;

Words take_all(OccupancyCounts& counts) {
  Words words;
  for (const auto& [subject, arrived, held] : counts.take(2 * OccupancyCounts::kMaxWaiting)) {
    words.push_back(subject + (arrived ? " came" : "") + (held ? " here" : " gone"));
  }
  return words;
}

TEST(OccupancyCounts, KeepsOneChangeForASubjectAndStillReportsABriefOne) {
  OccupancyCounts counts;
  for (const char* subject : {"ann", "bob", "ann"}) counts.add(subject);
  ASSERT_TRUE(counts.remove("ann"));
  ASSERT_TRUE(counts.remove("bob"));
  EXPECT_EQ(take_all(counts), (Words{"ann came here", "bob came gone"}));

  ASSERT_TRUE(counts.remove("ann"));
  EXPECT_EQ(take_all(counts), Words{"ann gone"});
}

TEST(OccupancyCounts, ChangesThatArePutBackGoFirstAndShowTheCurrentState) {
  OccupancyCounts counts;
  counts.add("ann");
  const auto doubtful = counts.take(1);
  counts.add("bob");
  counts.put_back(doubtful);
  ASSERT_TRUE(counts.remove("ann"));

  EXPECT_EQ(take_all(counts), (Words{"ann came gone", "bob came here"}));
}

TEST(OccupancyCounts, StartingOverReportsEverySubjectAgainAFewAtATime) {
  OccupancyCounts counts;
  for (const char* subject : {"ann", "bob", "cat", "dan"}) counts.add(subject);
  take_all(counts);

  counts.start_over();
  EXPECT_EQ(counts.take(1).at(0).subject, "ann");
  ASSERT_TRUE(counts.has_changes());
  ASSERT_TRUE(counts.remove("cat"));
  EXPECT_EQ(take_all(counts), (Words{"cat gone", "bob here", "dan here"}));
  EXPECT_FALSE(counts.has_changes());
}

TEST(OccupancyCounts, PastItsBoundDropsBriefSubjectsButNoDepartureThatTheStoreNeeds) {
  OccupancyCounts counts;
  counts.add("known");
  counts.add("doubtful");
  (void)counts.take(1);
  counts.put_back(counts.take(1));
  for (std::size_t i = 1; i < OccupancyCounts::kMaxWaiting; ++i) {
    counts.add(std::to_string(i));
    ASSERT_TRUE(counts.remove(std::to_string(i)));
  }

  counts.add("visitor");
  EXPECT_FALSE(counts.remove("visitor"));
  EXPECT_TRUE(counts.remove("known"));
  EXPECT_TRUE(counts.remove("doubtful"));

  const Words changes = take_all(counts);
  EXPECT_EQ(changes.size(), OccupancyCounts::kMaxWaiting + 1);
  EXPECT_EQ(changes.front(), "doubtful came gone");
  EXPECT_EQ(changes.back(), "known gone");
}

}  // namespace
}  // namespace gyre::events
