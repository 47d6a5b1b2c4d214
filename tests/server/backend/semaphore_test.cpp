#include "server/backend/semaphore.hpp"

#include <deque>

#include <gtest/gtest.h>

#include "server/runtime/loop_threads.hpp"
#include "tests/support/manual_loops.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;
using Wait = Async<Expected<Permit, Semaphore::Error>>;

struct SemaphoreTest : ::testing::Test {
  Wait acquire() { return semaphore.acquire(loop, 1s); }

  bool queue_is_empty() {
    const Wait first = acquire();
    return first.running() && acquire().running();
  }

  ManualLoops loops;
  Loop& loop = loops[0];
  const Loop::Scope scope{loop};
  Semaphore semaphore{1, 2};
  Permit held = *acquire().await_resume();
};

TEST_F(SemaphoreTest, TheQueueIsServedInOrderAndHasABound) {
  Wait first = acquire();
  const Wait second = acquire();
  EXPECT_EQ(acquire().await_resume().error(), Semaphore::Error::queue_full);

  held.reset();
  loops.settle();
  ASSERT_FALSE(first.running());
  EXPECT_TRUE(second.running());
  first = {};
  loops.settle();
  EXPECT_FALSE(second.running());
}

TEST_F(SemaphoreTest, TheQueueHasABoundInBytes) {
  Wait large = semaphore.acquire(loop, 1s, Semaphore::kMaxWaitingBytes.bytes());
  EXPECT_EQ(acquire().await_resume().error(), Semaphore::Error::queue_full);

  large = {};
  EXPECT_TRUE(acquire().running());
}

TEST_F(SemaphoreTest, ANewcomerDoesNotOvertakeACallThatIsBeingWoken) {
  const Wait first = acquire();
  held.reset();
  const Wait newcomer = acquire();
  loops.settle();

  EXPECT_FALSE(first.running());
  EXPECT_TRUE(newcomer.running());
}

TEST_F(SemaphoreTest, APermitThatComesAtTheDeadlineIsKept) {
  Wait wait = acquire();
  loops.clock.advance(1s);
  held.reset();
  loops.settle();

  ASSERT_FALSE(wait.running());
  const auto permit = wait.await_resume();
  EXPECT_TRUE(permit);
  EXPECT_TRUE(queue_is_empty());
}

TEST_F(SemaphoreTest, AWaitEndsAtItsTimeout) {
  Wait wait = acquire();
  loops.clock.advance(999ms);
  loops.settle();
  EXPECT_TRUE(wait.running());

  loops.clock.advance(1ms);
  loops.settle();
  ASSERT_FALSE(wait.running());
  EXPECT_EQ(wait.await_resume().error(), Semaphore::Error::timed_out);
  EXPECT_TRUE(queue_is_empty());
}

TEST_F(SemaphoreTest, LeavingAtAnyMomentPassesThePermitOn) {
  for (const bool is_served : {false, true}) {
    Wait leaver = acquire();
    Wait next = acquire();
    if (!is_served) leaver = {};
    held.reset();
    leaver = {};
    loops.settle();

    ASSERT_FALSE(next.running()) << "served before it left: " << is_served;
    held = *next.await_resume();
  }
}

struct Workers {
  Async<> work(Loop& loop) {
    for (int round = 0; round < 100; ++round) {
      const auto permit = co_await semaphore.acquire(loop, 5min);
      if (!permit || ++inside > 3) failed = true;
      co_await after_mailbox(loop);
      --inside;
    }
    co_return Done{};
  }

  Async<> run(Loop& loop, Task done) {
    std::deque<Async<>> workers;
    while (workers.size() < 5) workers.push_back(work(loop));
    for (Async<>& worker : workers) co_await worker;
    done();
    co_return Done{};
  }

  Semaphore semaphore{3, 100};
  std::atomic<int> inside = 0;
  std::atomic<bool> failed = false;
};

TEST(Semaphore, AcrossLoopsNoMorePermitsAreHeldThanExistAndNoneIsLost) {
  const SystemClock clock;
  LoopThreads threads{clock, 3};
  Workers workers;
  std::vector<Async<>> runs(3);
  threads.start();

  EXPECT_TRUE(threads.run_on_each(
      [&](Loop& loop, const Task& done) { runs[loop.index()] = workers.run(loop, done); },
      clock.now() + 5min));
  threads.stop();

  EXPECT_FALSE(workers.failed);
}

}  // namespace
}  // namespace gyre::testing
