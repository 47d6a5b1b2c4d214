#include "medium/medium.hpp"

#include <algorithm>
#include <thread>

#include <gtest/gtest.h>

namespace gyre {
namespace {

using namespace std::chrono_literals;
using Items = std::vector<int>;

constexpr int kGap = -1;

struct Host final : MediumHost<int> {
  explicit Host(MediumConfig config) : medium{config, *this} {}

  void request_poll() override { ++polls; }
  void set_timer(std::chrono::nanoseconds delay) override { timer = delay; }
  bool has_room() const override { return out.size() < room; }
  void await_room() override { awaits_room = true; }
  void broadcast(int item) override { out.push_back(item); }
  void broadcast_gap(bool /*ongoing*/) override { out.push_back(kGap); }

  void run() {
    for (; polls > 0; --polls) medium.poll();
  }

  void fire_timer() {
    if (std::exchange(timer, std::nullopt)) medium.on_timer();
  }

  void offer(const Items& items) {
    for (const int item : items) item == kGap ? medium.offer_gap() : void(medium.offer(item, 10));
  }

  std::atomic<int> polls = 0;
  std::optional<std::chrono::nanoseconds> timer;
  std::size_t room = std::numeric_limits<std::size_t>::max();
  bool awaits_room = false;
  Items out;
  Medium<int> medium;
};

TEST(Medium, KeepsTheOrderAndWakesItsConsumerOnce) {
  Host host{{}};
  host.offer({1, 2, kGap, 3});
  EXPECT_EQ(host.polls, 1);
  EXPECT_TRUE(host.out.empty());

  host.run();
  EXPECT_EQ(host.out, (Items{1, 2, kGap, 3}));
}

TEST(Medium, PastItsLimitDropsCountsAndLeavesOneGap) {
  Host host{{.max_queue_bytes = 20}};
  host.offer({1, 2, 3});
  EXPECT_EQ(host.medium.dropped(), 0);

  host.offer({4, 5, 6});
  host.run();
  EXPECT_EQ(host.out, (Items{1, 2, 3, kGap}));
  EXPECT_EQ(host.medium.dropped(), 3);
}

TEST(Medium, EachRunOfDropsHasItsOwnGap) {
  Host host{{.max_queue_bytes = 10}};
  host.offer({1, 2, 3});
  host.room = 1;
  host.run();
  host.offer({4, 5});
  host.room = 100;
  host.medium.poll();

  EXPECT_EQ(host.out, (Items{1, 2, kGap, 4, kGap}));
}

TEST(Medium, DrainsOnlyWhileThereIsRoom) {
  Host host{{}};
  host.room = 2;
  host.offer({1, 2, 3});
  host.run();

  EXPECT_EQ(host.out, (Items{1, 2}));
  EXPECT_TRUE(host.awaits_room);
}

TEST(Medium, OnePollDoesABoundedShareAndAsksForAnother) {
  Host host{{}};
  host.offer(Items(Medium<int>::kItemsPerPoll + 1, 7));
  host.polls = 0;
  host.medium.poll();

  EXPECT_EQ(host.out.size(), Medium<int>::kItemsPerPoll);
  EXPECT_EQ(host.polls, 1);
}

TEST(Medium, WithADelayBroadcastsTheNewestAndThenSetsNoTimer) {
  Host host{{.broadcast_delay = 50ms}};
  host.offer({1, 2});
  host.run();
  host.offer({3});
  EXPECT_EQ(host.timer, 50ms);
  EXPECT_TRUE(host.out.empty());

  host.fire_timer();
  host.run();
  EXPECT_EQ(host.out, Items{3});
  EXPECT_EQ(host.timer, std::nullopt);
}

TEST(Medium, WithADelayTheNewestAndTheGapSurviveTheLimit) {
  for (const auto& [in, out] : {std::pair{Items{1, kGap, 2, 3, 4, 5}, Items{kGap, 5}},
                                std::pair{Items{1, 2, 3, 4, kGap}, Items{4, kGap}}}) {
    Host host{{.max_queue_bytes = 10, .broadcast_delay = 50ms}};
    host.offer(in);
    host.run();
    host.fire_timer();

    EXPECT_EQ(host.out, out);
  }
}

TEST(Medium, AcrossThreadsEveryLossIsMarked) {
  constexpr int kCount = 20'000;
  Host host{{.max_queue_bytes = 100}};
  std::atomic<bool> done = false;
  std::jthread producer{[&] {
    for (int item = 1; item <= kCount; ++item) host.offer({item});
    done = true;
  }};
  for (; !done; std::this_thread::yield()) host.run();
  host.run();

  int previous = 0;
  for (const int item : host.out) {
    if (item != kGap && previous != kGap) {
      ASSERT_EQ(item, previous + 1);
    }
    previous = item;
  }
  EXPECT_TRUE(previous == kCount || previous == kGap);
  EXPECT_EQ(host.out.size() - std::ranges::count(host.out, kGap) + host.medium.dropped(), kCount);
}

TEST(Medium, AcrossThreadsADelayEndsOnTheNewest) {
  constexpr int kCount = 20'000;
  Host host{{.max_queue_bytes = 100, .broadcast_delay = 1ms}};
  std::jthread producer{[&] {
    for (int item = 1; item <= kCount; ++item) host.offer({item});
  }};
  while (host.out.empty() || host.out.back() != kCount) {
    host.run();
    host.fire_timer();
    std::this_thread::yield();
  }

  EXPECT_TRUE(std::ranges::is_sorted(host.out));
}

}  // namespace
}  // namespace gyre
