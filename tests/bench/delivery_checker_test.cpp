#include "bench/load/delivery_checker.hpp"

#include <initializer_list>
#include <ostream>
#include <random>
#include <set>
#include <vector>

#include <gtest/gtest.h>

namespace gyre::load {

void PrintTo(const Faults& faults, std::ostream* out) {
  for (const auto& [name, member] : fault_counts) *out << name << '=' << faults.*member << ' ';
}

namespace {

/// Clients in one channel, to which one publisher has sent `messages`.
DeliveryChecker with_messages(std::uint32_t clients, int messages) {
  DeliveryChecker checker{{.clients = clients}};
  for (int i = 0; i < messages; ++i) checker.publish(0, 0, {});
  return checker;
}

void receive(DeliveryChecker& checker, std::uint32_t client,
             std::initializer_list<std::uint64_t> numbers) {
  for (const std::uint64_t number : numbers) checker.receive(client, number);
}

TEST(DeliveryChecker, MessageIsOutstandingUntilItsLastClientHasIt) {
  DeliveryChecker checker{{.clients = 2}};
  const Time scheduled{std::chrono::seconds{7}};
  const std::uint64_t number = checker.publish(0, 0, scheduled);

  EXPECT_EQ(checker.receive(1, number), scheduled);
  EXPECT_EQ(checker.outstanding(), 1U);
  EXPECT_EQ(checker.receive(0, number), scheduled);
  EXPECT_EQ(checker.outstanding(), 0U);
  EXPECT_EQ(checker.faults(), Faults{});
}

TEST(DeliveryChecker, CatchesLossAtTheStartInTheMiddleAndAtTheEnd) {
  DeliveryChecker checker = with_messages(1, 5);
  receive(checker, 0, {1, 3});
  EXPECT_EQ(checker.faults(), Faults{.lost = 3});
}

TEST(DeliveryChecker, OneClientsDuplicateDoesNotMakeUpForAnothersLoss) {
  DeliveryChecker checker = with_messages(2, 1);
  receive(checker, 0, {0, 0});
  EXPECT_EQ(checker.faults(), (Faults{.lost = 1, .duplicated = 1}));
}

TEST(DeliveryChecker, CatchesADuplicateOfAMessageThatItHasForgotten) {
  DeliveryChecker checker = with_messages(1, 2);
  receive(checker, 0, {0, 1});
  EXPECT_EQ(checker.receive(0, 0), std::nullopt);
  EXPECT_EQ(checker.faults(), Faults{.duplicated = 1});
}

TEST(DeliveryChecker, OvertakenMessageIsReorderedAndNotLost) {
  DeliveryChecker checker = with_messages(1, 3);
  receive(checker, 0, {0, 2, 1});
  EXPECT_EQ(checker.faults(), Faults{.reordered = 1});
}

TEST(DeliveryChecker, ChecksNoOrderBetweenPublishersOrBetweenChannels) {
  DeliveryChecker checker{{.channels = 2, .subscriptions = 2, .publishers = 2}};
  checker.publish(0, 0, {});
  checker.publish(0, 1, {});
  checker.publish(1, 0, {});
  receive(checker, 0, {2, 1, 0});
  EXPECT_EQ(checker.faults(), Faults{});
}

TEST(DeliveryChecker, MessageOfAnotherChannelOrNeverPublishedIsCorrupt) {
  // The first client is in channels 0 and 1, and the second in 2 and 0.
  DeliveryChecker checker{{.clients = 2, .channels = 3, .subscriptions = 2}};
  for (const std::uint32_t channel : {0, 1, 2}) checker.publish(channel, 0, {});
  receive(checker, 0, {2, 0, 1, 3});
  receive(checker, 1, {0, 2});
  EXPECT_EQ(checker.faults(), Faults{.corrupt = 2});
}

TEST(DeliveryChecker, DisconnectLosesWhatWasPendingAndHoldsNothingUp) {
  DeliveryChecker checker = with_messages(2, 4);
  receive(checker, 0, {0, 2});
  checker.disconnect(0);
  checker.publish(0, 0, {});
  receive(checker, 1, {0, 1, 2, 3, 4});
  EXPECT_EQ(checker.outstanding(), 0U);
  EXPECT_EQ(checker.faults(), (Faults{.lost = 2, .disconnects = 1}));
}

TEST(DeliveryChecker, RefusedMessageIsNotLost) {
  DeliveryChecker checker = with_messages(1, 3);
  checker.refuse(1);
  receive(checker, 0, {0, 2});
  EXPECT_EQ(checker.outstanding(), 0U);
  EXPECT_EQ(checker.faults(), Faults{.refused = 1});
}

TEST(DeliveryChecker, AgreesWithASetOnRandomDeliveries) {
  constexpr int messages = 30;
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random{seed};
    DeliveryChecker checker = with_messages(3, messages);
    std::vector<std::set<std::uint64_t>> seen(3);
    Faults expected{.lost = 3 * messages};
    for (int i = 0; i < 200; ++i) {
      const auto client = static_cast<std::uint32_t>(random() % 3);
      const std::uint64_t number = random() % messages;
      checker.receive(client, number);
      if (!seen[client].insert(number).second) {
        ++expected.duplicated;
        continue;
      }
      --expected.lost;
      if (number < *seen[client].rbegin()) ++expected.reordered;
    }
    ASSERT_EQ(checker.faults(), expected) << "seed " << seed;
  }
}

}  // namespace
}  // namespace gyre::load
