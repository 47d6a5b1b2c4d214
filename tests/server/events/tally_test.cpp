#include "server/events/tally.hpp"

#include <cstddef>
#include <string>
#include <vector>

#include <gtest/gtest.h>

namespace gyre::events {
namespace {

using Words = std::vector<std::string>;

Words take_all(Tally& tally) {
  Words words;
  for (const auto& [subject, arrived, held] : tally.take(2 * Tally::kMaxWaiting)) {
    words.push_back(subject + (arrived ? " came" : "") + (held ? " here" : " gone"));
  }
  return words;
}

TEST(Tally, KeepsOneChangeForASubjectAndStillTellsOfAVisit) {
  Tally tally;
  for (const char* subject : {"ann", "bob", "ann"}) tally.add(subject);
  ASSERT_TRUE(tally.remove("ann"));
  ASSERT_TRUE(tally.remove("bob"));
  EXPECT_EQ(take_all(tally), (Words{"ann came here", "bob came gone"}));

  ASSERT_TRUE(tally.remove("ann"));
  EXPECT_EQ(take_all(tally), Words{"ann gone"});
}

TEST(Tally, ChangesThatArePutBackGoFirstAndSayHowThingsAreNow) {
  Tally tally;
  tally.add("ann");
  const auto doubtful = tally.take(1);
  tally.add("bob");
  tally.put_back(doubtful);
  ASSERT_TRUE(tally.remove("ann"));

  EXPECT_EQ(take_all(tally), (Words{"ann came gone", "bob came here"}));
}

TEST(Tally, StartingOverReportsEverySubjectAgainAFewAtATime) {
  Tally tally;
  for (const char* subject : {"ann", "bob", "cat", "dan"}) tally.add(subject);
  take_all(tally);

  tally.start_over();
  EXPECT_EQ(tally.take(1).at(0).subject, "ann");
  ASSERT_TRUE(tally.has_changes());
  ASSERT_TRUE(tally.remove("cat"));
  EXPECT_EQ(take_all(tally), (Words{"cat gone", "bob here", "dan here"}));
  EXPECT_FALSE(tally.has_changes());
}

TEST(Tally, PastItsBoundDropsVisitsButNoDepartureThatTheStoreNeeds) {
  Tally tally;
  tally.add("known");
  tally.add("doubtful");
  (void)tally.take(1);
  tally.put_back(tally.take(1));
  for (std::size_t i = 1; i < Tally::kMaxWaiting; ++i) {
    tally.add(std::to_string(i));
    ASSERT_TRUE(tally.remove(std::to_string(i)));
  }

  tally.add("visitor");
  EXPECT_FALSE(tally.remove("visitor"));
  EXPECT_TRUE(tally.remove("known"));
  EXPECT_TRUE(tally.remove("doubtful"));

  const Words changes = take_all(tally);
  EXPECT_EQ(changes.size(), Tally::kMaxWaiting + 1);
  EXPECT_EQ(changes.front(), "doubtful came gone");
  EXPECT_EQ(changes.back(), "known gone");
}

}  // namespace
}  // namespace gyre::events
