#include "server/runtime/work_queue.hpp"

#include <deque>
#include <functional>
#include <string>

#include <gtest/gtest.h>

#include "server/runtime/async.hpp"
#include "tests/support/manual_loops.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;

struct TurnBudgetTest : ::testing::Test {
  struct Job {
    void run() { action(); }

    std::function<void()> action;
    Timer timer{Waker::to<&Job::run>(*this)};
  };

  // Four steps fill a slice.
  void take_step(char name) {
    trace += name;
    loops.clock.advance(kTimeSlice / 4);
  }

  Timer& job(char name) {
    Job& made = jobs.emplace_back();
    made.action = [this, name] { take_step(name); };
    return made.timer;
  }

  Async<> take_steps(Work kind, char name, int count) {
    for (int i = 0; i < count; ++i) {
      co_await MaybeYield{loop, kind};
      take_step(name);
    }
    co_return Done{};
  }

  // What happens until the loop is idle, with a bar after each turn.
  std::string run_turns() {
    do {
      loop.turn();
      trace += '|';
    } while (!loop.idle());
    return trace;
  }

  ManualLoops loops;
  Loop& loop = loops[0];
  const Loop::Scope scope{loop};
  std::deque<Job> jobs;
  std::string trace;
};

TEST_F(TurnBudgetTest, TheKindsOfWorkTakeTurnsOfOneSliceEach) {
  for (const char name : std::string{"abcdef"}) loop.enqueue(Work::connect, job(name));
  for (const char name : std::string{"123456789"}) loop.enqueue(Work::close, job(name));

  EXPECT_EQ(run_turns(), "abcd|1234|ef5678|9|");
}

TEST_F(TurnBudgetTest, TimersThatAreDueTogetherShareSlicesAndCanStillBeCancelled) {
  for (const char name : std::string{"abcdefg"}) loop.schedule(job(name), 1ms);
  loops.clock.advance(1ms);
  loop.turn();
  jobs[5].timer.cancel();

  EXPECT_EQ(run_turns(), "abcdeg|");
}

TEST_F(TurnBudgetTest, WhatWasDeferredKeepsItsOrderAcrossSlices) {
  for (const char name : std::string{"abcdefghijklmn"}) loop.defer(job(name));
  loop.turn();
  loop.defer(job('o'));
  trace += '|';

  EXPECT_EQ(run_turns(), "abcdefghijkl|mno|");
}

TEST_F(TurnBudgetTest, PausedPublishersAreReleasedASliceAtATime) {
  for (const char name : std::string{"abcdef"})
    loop.when_can_publish([this, name] { take_step(name); });

  EXPECT_EQ(run_turns(), "abcd|ef|");
}

TEST_F(TurnBudgetTest, LongCoroutinesOfOneKindTakeTurns) {
  const Async<> first = take_steps(Work::api, 'a', 9);
  const Async<> second = take_steps(Work::api, 'b', 2);

  EXPECT_EQ(run_turns(), "aaaa|bbaa|aaa|");
}

TEST_F(TurnBudgetTest, ADestroyedCoroutineLeavesItsQueue) {
  Async<> steps = take_steps(Work::query, 'a', 9);
  loop.turn();
  steps = {};

  EXPECT_TRUE(loop.idle());
  EXPECT_EQ(trace, "aaaa");
}

}  // namespace
}  // namespace gyre::testing
