#include "server/hub/fanout.hpp"

#include <list>
#include <map>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "tests/server/hub/hub_fixture.hpp"

namespace gyre::testing {
namespace {

// A slice lasts for three readings of the clock, so a fan-out to a crowd takes several turns.
class FanoutTest : public HubTest {
 protected:
  static constexpr std::size_t kCrowd = 200;

  struct Client {
    Client(FanoutTest& test, std::string_view channel, Subscriber::StartOptions start = {})
        : connection{test.loops[0], test.writer},
          member{test.hub, connection, {channel, test.options}, Dialect::json, std::move(start)} {}

    // The payloads that it has been sent, which are numbers.
    std::vector<int> received() const {
      constexpr std::string_view kKey = R"("data":)";
      std::vector<int> numbers;
      for (const Packet& packet : connection.packets) {
        const std::string text{packet.bytes()};
        for (auto at = text.find(kKey); at != std::string::npos; at = text.find(kKey, at + 1)) {
          numbers.push_back(std::stoi(text.substr(at + kKey.size(), 9)));
        }
      }
      return numbers;
    }

    Recorder connection;
    Member member;
  };

  FanoutTest() { loops.clock.advance_on_reading(kTimeSlice * 2 / 5); }

  void add_crowd(std::string_view channel) {
    for (std::size_t i = 0; i < kCrowd; ++i) {
      crowd.emplace_back(*this, channel);
    }
  }

  static std::vector<int> range(int from, int to) {
    std::vector<int> numbers(static_cast<std::size_t>(to - from));
    std::iota(numbers.begin(), numbers.end(), from);
    return numbers;
  }

  std::list<Client> crowd;
};

TEST_F(FanoutTest, ASmallChannelOvertakesALargeOne) {
  add_crowd("large");
  const Client alone{*this, "small"};

  publish("large");
  publish("small");
  loops[0].turn();

  EXPECT_EQ(alone.received(), std::vector{1});
  EXPECT_TRUE(crowd.back().received().empty());
  loops.settle();
  for (const Client& client : crowd) EXPECT_EQ(client.received(), std::vector{1});
}

TEST_F(FanoutTest, ChannelsThatAreBehindFormRunsThoughTheirPublicationsAlternate) {
  add_crowd("a");
  add_crowd("b");

  for (int i = 0; i < 32; ++i) {
    publish("a");
    publish("b");
  }
  loops.settle();

  // The first had begun to go out by itself.
  EXPECT_EQ(counts(crowd.front().connection), (std::vector<std::uint32_t>{1, 16, 15}));
  EXPECT_EQ(counts(crowd.back().connection), (std::vector<std::uint32_t>{16, 16}));
}

TEST_F(FanoutTest, ABusyMapSendsItsFirstChangeAtOnceAndLaterOnesTogether) {
  loops.clock.advance_on_reading({});
  options.subscription_type = config::SubscriptionType::map;
  add_crowd("map");
  const Duration pause = Fanout::kPausePerSubscriber * kCrowd;

  for (int i = 0; i < 4; ++i) {
    publish("map", std::to_string(i));
    loops.pass(pause / 5);
  }
  EXPECT_EQ(crowd.back().received(), std::vector{0});
  {
    const Loop::Scope scope{loops[0]};
    ASSERT_TRUE(hub.has_backlog(loops[0]));
    crowd.front().member.catch_up();
  }
  loops.settle();
  EXPECT_EQ(crowd.front().received(), range(0, 4));

  loops.pass(pause);
  for (const Client& client : crowd) {
    EXPECT_EQ(counts(client.connection), (std::vector<std::uint32_t>{1, 3}));
  }
  loops.pass(pause);
  EXPECT_FALSE(hub.has_backlog(loops[0]));
}

TEST_F(FanoutTest, JoinsAndLeavesTravelInRunsToThoseWhoWantThem) {
  const Client curious{*this, "room", {.join_leave = true}};
  const Client indifferent{*this, "room"};

  for (int i = 0; i < 10; ++i) {
    broker.publish_join_or_leave(ChannelEvent::Kind::join, "room", {.user = "u"});
    broker.publish_join_or_leave(ChannelEvent::Kind::leave, "room", {.user = "u"});
  }
  publish("room");
  loops.settle();

  EXPECT_EQ(counts(curious.connection), (std::vector<std::uint32_t>{16, 4, 1}));
  EXPECT_EQ(counts(indifferent.connection), std::vector<std::uint32_t>{1});
}

TEST_F(FanoutTest, ACongestedChannelHoldsUpOnlyItsOwnPublishers) {
  add_crowd("*");  // Without allow_wildcards, this is no pattern.
  const Client alone{*this, "small"};
  const std::string quarter(FanoutBacklog::kCongestedBytes / 4, '1');

  for (int i = 0; i < 3; ++i) publish("*", quarter);
  loops[0].turn();
  EXPECT_FALSE(hub.must_wait(loops[1], "*"));
  publish("*", quarter);
  loops[0].turn();
  EXPECT_TRUE(hub.must_wait(loops[1], "*"));
  EXPECT_FALSE(hub.must_wait(loops[1], "small"));

  const Loop::Scope scope{loops[1]};
  const Future<Done> first = hub.room(loops[1], "*");
  const Future<Done> second = hub.room(loops[1], "*");
  loops[1].turn();
  EXPECT_FALSE(first.await_ready());
  loops.settle();
  EXPECT_TRUE(first.await_ready() && second.await_ready());
  EXPECT_FALSE(hub.must_wait(loops[1], "*"));
}

TEST_F(FanoutTest, ACongestedPatternHoldsUpThePublishersOfItsChannels) {
  options.allow_wildcards = true;
  add_crowd("large.*");

  const std::string half(FanoutBacklog::kCongestedBytes / 2, '1');
  for (const char* channel : {"large.a", "large.b"})
    publish(channel, half, {.reaches_patterns = true});
  loops[0].turn();
  EXPECT_TRUE(hub.must_wait(loops[1], "large.c"));
  EXPECT_FALSE(hub.must_wait(loops[1], "larger"));

  const Loop::Scope scope{loops[1]};
  const Future<Done> room = hub.room(loops[1], "large.c");
  loops[1].turn();
  EXPECT_FALSE(room.await_ready());
  loops.settle();
  EXPECT_TRUE(room.await_ready());
}

TEST_F(FanoutTest, APublisherGetsItsTurnInAChannelThatOtherNodesKeepCongested) {
  add_crowd("large");
  const std::string eighth(FanoutBacklog::kCongestedBytes / 8, '1');
  for (int i = 0; i < 40; ++i) publish("large", eighth);
  loops[0].turn();

  const Loop::Scope scope{loops[0]};
  const Future<Done> room = hub.room(loops[0], "large");
  while (!room.await_ready()) loops[0].turn();

  EXPECT_TRUE(hub.must_wait(loops[0], "large"));
}

TEST_F(FanoutTest, BacklogsThatHoldTooMuchHoldUpAllPublishersUntilTheirSubscribersLeave) {
  add_crowd("large");
  const std::string half(FanoutContext::kMaxBacklogBytes / 2, '1');

  publish("large", half);
  publish("large", half);
  loops[0].turn();
  ASSERT_EQ(loops[0].mailbox_bytes(), 0);
  EXPECT_TRUE(hub.must_wait(loops[1], "small"));

  crowd.clear();
  EXPECT_FALSE(hub.must_wait(loops[1], "large"));
}

TEST_F(FanoutTest, EachSubscriberGetsAllSinceItCameOnceAndInOrderWhoeverComesGoesOrCatchesUp) {
  for (unsigned seed = 0; seed < 10; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    std::mt19937 random{seed};
    const auto any_client = [&] {
      return std::next(crowd.begin(), static_cast<std::ptrdiff_t>(random() % crowd.size()));
    };
    std::map<const Client*, int> first_owed;
    int published = 0;
    add_crowd("a");

    for (int step = 0; step < 100; ++step) {
      for (auto left = random() % 4; left > 0; --left) publish("a", std::to_string(published++));
      first_owed[&crowd.emplace_back(*this, "a")] = published;
      crowd.erase(any_client());
      loops[0].turn();

      const Loop::Scope scope{loops[0]};
      Client& asker = *any_client();
      asker.member.catch_up();
      asker.connection.writer().flush();
      ASSERT_EQ(asker.received(), range(first_owed[&asker], published));
    }
    loops.settle();

    for (const Client& client : crowd) {
      ASSERT_EQ(client.received(), range(first_owed[&client], published));
    }
    crowd.clear();
  }
}

}  // namespace
}  // namespace gyre::testing
