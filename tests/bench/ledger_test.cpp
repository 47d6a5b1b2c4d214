#include "bench/load/ledger.hpp"

#include <initializer_list>
#include <ostream>
#include <random>
#include <set>
#include <vector>

#include <gtest/gtest.h>

namespace gyre::load {

void PrintTo(const Faults& faults, std::ostream* out) {
  *out << faults.lost << " lost, " << faults.duplicated << " duplicated, " << faults.reordered
       << " reordered, " << faults.corrupt << " corrupt, " << faults.disconnects << " disconnects, "
       << faults.refused << " refused";
}

namespace {

/// Clients in one channel, to which one publisher has sent `messages`.
Ledger with_messages(std::uint32_t clients, int messages) {
  Ledger ledger{{.clients = clients}};
  for (int i = 0; i < messages; ++i) ledger.publish(0, 0, {});
  return ledger;
}

void receive(Ledger& ledger, std::uint32_t client, std::initializer_list<std::uint64_t> numbers) {
  for (const std::uint64_t number : numbers) ledger.receive(client, number);
}

TEST(Ledger, MessageIsOutstandingUntilItsLastClientHasIt) {
  Ledger ledger{{.clients = 2}};
  const Time scheduled{std::chrono::seconds{7}};
  const std::uint64_t number = ledger.publish(0, 0, scheduled);

  EXPECT_EQ(ledger.receive(1, number), scheduled);
  EXPECT_EQ(ledger.outstanding(), 1U);
  EXPECT_EQ(ledger.receive(0, number), scheduled);
  EXPECT_EQ(ledger.outstanding(), 0U);
  EXPECT_EQ(ledger.faults(), Faults{});
}

TEST(Ledger, CatchesLossAtTheStartInTheMiddleAndAtTheEnd) {
  Ledger ledger = with_messages(1, 5);
  receive(ledger, 0, {1, 3});
  EXPECT_EQ(ledger.faults(), Faults{.lost = 3});
}

TEST(Ledger, OneClientsDuplicateDoesNotMakeUpForAnothersLoss) {
  Ledger ledger = with_messages(2, 1);
  receive(ledger, 0, {0, 0});
  EXPECT_EQ(ledger.faults(), (Faults{.lost = 1, .duplicated = 1}));
}

TEST(Ledger, CatchesADuplicateOfAMessageThatItHasForgotten) {
  Ledger ledger = with_messages(1, 2);
  receive(ledger, 0, {0, 1});
  EXPECT_EQ(ledger.receive(0, 0), std::nullopt);
  EXPECT_EQ(ledger.faults(), Faults{.duplicated = 1});
}

TEST(Ledger, OvertakenMessageIsReorderedAndNotLost) {
  Ledger ledger = with_messages(1, 3);
  receive(ledger, 0, {0, 2, 1});
  EXPECT_EQ(ledger.faults(), Faults{.reordered = 1});
}

TEST(Ledger, ChecksNoOrderBetweenPublishersOrBetweenChannels) {
  Ledger ledger{{.channels = 2, .subscriptions = 2, .publishers = 2}};
  ledger.publish(0, 0, {});
  ledger.publish(0, 1, {});
  ledger.publish(1, 0, {});
  receive(ledger, 0, {2, 1, 0});
  EXPECT_EQ(ledger.faults(), Faults{});
}

TEST(Ledger, MessageOfAnotherChannelOrNeverPublishedIsCorrupt) {
  Ledger ledger{{.clients = 2, .channels = 3, .subscriptions = 2}};  // In 0 and 1; in 2 and 0.
  for (const std::uint32_t channel : {0, 1, 2}) ledger.publish(channel, 0, {});
  receive(ledger, 0, {2, 0, 1, 3});
  receive(ledger, 1, {0, 2});
  EXPECT_EQ(ledger.faults(), Faults{.corrupt = 2});
}

TEST(Ledger, DisconnectLosesWhatWasOwedAndHoldsNothingUp) {
  Ledger ledger = with_messages(2, 4);
  receive(ledger, 0, {0, 2});
  ledger.disconnect(0);
  ledger.publish(0, 0, {});
  receive(ledger, 1, {0, 1, 2, 3, 4});
  EXPECT_EQ(ledger.outstanding(), 0U);
  EXPECT_EQ(ledger.faults(), (Faults{.lost = 2, .disconnects = 1}));
}

TEST(Ledger, RefusedMessageIsNotLost) {
  Ledger ledger = with_messages(1, 3);
  ledger.refuse(1);
  receive(ledger, 0, {0, 2});
  EXPECT_EQ(ledger.outstanding(), 0U);
  EXPECT_EQ(ledger.faults(), Faults{.refused = 1});
}

TEST(Ledger, AgreesWithASetOnRandomDeliveries) {
  constexpr int messages = 30;
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random{seed};
    Ledger ledger = with_messages(3, messages);
    std::vector<std::set<std::uint64_t>> seen(3);
    Faults expected{.lost = 3 * messages};
    for (int i = 0; i < 200; ++i) {
      const auto client = static_cast<std::uint32_t>(random() % 3);
      const std::uint64_t number = random() % messages;
      ledger.receive(client, number);
      if (!seen[client].insert(number).second) {
        ++expected.duplicated;
        continue;
      }
      --expected.lost;
      if (number < *seen[client].rbegin()) ++expected.reordered;
    }
    ASSERT_EQ(ledger.faults(), expected) << "seed " << seed;
  }
}

}  // namespace
}  // namespace gyre::load
