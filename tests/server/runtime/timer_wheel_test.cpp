#include "server/runtime/timer_wheel.hpp"

#include <deque>
#include <functional>
#include <memory>
#include <random>

#include <gtest/gtest.h>

namespace gyre {
namespace {

using namespace std::chrono_literals;

constexpr TimePoint kStart{1h};

struct Alarm {
  void ring() {
    ++rings;
    if (const auto action = then) action();
  }

  int rings = 0;
  std::function<void()> then;
  Timer timer{Waker::to<&Alarm::ring>(*this)};
};

void fire_due(TimerWheel& wheel, TimePoint now) {
  for (IntrusiveList<Timer> due = wheel.advance(now); !due.empty();) due.front().fire();
}

TEST(TimerWheel, IsNeverEarlyAndAtMostAMillisecondLate) {
  for (const Duration delay : {Duration{1ms}, Duration{1500us}, Duration{64ms}, Duration{9000h}}) {
    TimerWheel wheel{kStart};
    Alarm alarm;
    wheel.schedule(alarm.timer, kStart + delay);

    fire_due(wheel, kStart + delay - 1ns);
    EXPECT_EQ(alarm.rings, 0);
    fire_due(wheel, kStart + delay + 1ms - 1ns);
    EXPECT_EQ(alarm.rings, 1);
    EXPECT_EQ(wheel.next_deadline(), std::nullopt);
  }
}

TEST(TimerWheel, ACallbackMayDestroyItsNeighbourAndItself) {
  TimerWheel wheel{kStart};
  auto first = std::make_unique<Alarm>();
  auto second = std::make_unique<Alarm>();
  first->then = [&] {
    second.reset();
    first.reset();
  };
  second->then = [] { FAIL() << "a destroyed timer fired"; };
  wheel.schedule(first->timer, kStart + 5ms);
  wheel.schedule(second->timer, kStart + 5ms);

  fire_due(wheel, kStart + 1s);

  EXPECT_EQ(first, nullptr);
}

TEST(TimerWheel, AgreesWithAListOfDeadlines) {
  std::mt19937 random{1};
  const auto some_delay = [&] { return 1ms * (1 + random() % (1U << (random() % 28))); };
  TimePoint now = kStart;
  TimerWheel wheel{now};
  std::deque<Alarm> alarms(50);
  std::vector<std::optional<TimePoint>> due(alarms.size());

  for (int step = 0; step < 5000; ++step) {
    const std::size_t chosen = random() % alarms.size();
    if (random() % 5 == 0) {
      alarms[chosen].timer.cancel();
      due[chosen].reset();
    } else {
      wheel.schedule(alarms[chosen].timer, due[chosen].emplace(now + some_delay()));
    }
    if (random() % 3 == 0) fire_due(wheel, now += some_delay());

    for (std::size_t i = 0; i < alarms.size(); ++i) {
      const bool is_due = due[i] && *due[i] <= now;
      ASSERT_EQ(std::exchange(alarms[i].rings, 0), is_due ? 1 : 0) << "at step " << step;
      if (is_due) due[i].reset();
      ASSERT_TRUE(!due[i] || wheel.next_deadline().value() <= *due[i]);
    }
  }
}

}  // namespace
}  // namespace gyre
