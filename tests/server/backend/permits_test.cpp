#include "server/backend/permits.hpp"

#include <deque>

#include <gtest/gtest.h>

#include "server/runtime/loop_threads.hpp"
#include "tests/support/manual_clock.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;
using Wait = Async<Expected<Permit, Permits::Denial>>;

// A real loop, turned by hand and on the test's time.
struct PermitsTest : ::testing::Test {
  void settle() {
    for (int turn = 0; turn < 4; ++turn) {
      loop.post({});
      loop.turn();
    }
  }

  Wait acquire() { return permits.acquire(loop, 1s); }

  ManualClock clock;
  LoopThreads threads{clock, 1};
  Loop& loop = threads.loops()[0];
  const Loop::Scope scope{loop};
  Permits permits{1, 2};
  Permit held = *acquire().await_resume();
};

TEST_F(PermitsTest, TheLineIsServedInOrderAndHasABound) {
  Wait first = acquire();
  const Wait second = acquire();
  EXPECT_EQ(acquire().await_resume().error(), Permits::Denial::line_full);

  held.reset();
  settle();
  ASSERT_FALSE(first.running());
  EXPECT_TRUE(second.running());
  first = {};
  settle();
  EXPECT_FALSE(second.running());
}

TEST_F(PermitsTest, TheLineHasABoundInBytes) {
  Wait large = permits.acquire(loop, 1s, Permits::kMaxWaitingBytes.bytes());
  EXPECT_EQ(acquire().await_resume().error(), Permits::Denial::line_full);

  large = {};
  EXPECT_TRUE(acquire().running());
}

TEST_F(PermitsTest, ANewcomerDoesNotOvertakeACallThatIsBeingWoken) {
  const Wait first = acquire();
  held.reset();
  const Wait newcomer = acquire();
  settle();

  EXPECT_FALSE(first.running());
  EXPECT_TRUE(newcomer.running());
}

TEST_F(PermitsTest, APermitThatComesAtTheDeadlineIsKept) {
  Wait wait = acquire();
  clock.advance(1s);
  held.reset();
  settle();

  ASSERT_FALSE(wait.running());
  EXPECT_TRUE(wait.await_resume());
  EXPECT_EQ(permits.waiting(), 0);
}

TEST_F(PermitsTest, AWaitEndsAtItsTimeout) {
  Wait wait = acquire();
  clock.advance(999ms);
  settle();
  EXPECT_TRUE(wait.running());

  clock.advance(1ms);
  settle();
  ASSERT_FALSE(wait.running());
  EXPECT_EQ(wait.await_resume().error(), Permits::Denial::timed_out);
  EXPECT_EQ(permits.waiting(), 0);
}

TEST_F(PermitsTest, LeavingAtAnyMomentPassesThePermitOn) {
  for (const bool is_served : {false, true}) {
    Wait leaver = acquire();
    Wait next = acquire();
    if (!is_served) leaver = {};
    held.reset();
    leaver = {};
    settle();

    ASSERT_FALSE(next.running()) << "served before it left: " << is_served;
    held = *next.await_resume();
  }
}

struct Crowd {
  Async<> work(Loop& loop) {
    for (int round = 0; round < 100; ++round) {
      const auto permit = co_await permits.acquire(loop, 5min);
      if (!permit || ++inside > 3) failed = true;
      co_await after_mail(loop);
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

  Permits permits{3, 100};
  std::atomic<int> inside = 0;
  std::atomic<bool> failed = false;
};

TEST(Permits, AcrossLoopsNoMoreAreOutThanExistAndNoneIsLost) {
  const SystemClock clock;
  LoopThreads threads{clock, 3};
  Crowd crowd;
  std::vector<Async<>> runs(3);
  threads.start();

  EXPECT_TRUE(threads.run_on_each(
      [&](Loop& loop, const Task& done) { runs[loop.index()] = crowd.run(loop, done); },
      clock.now() + 5min));
  threads.stop();

  EXPECT_FALSE(crowd.failed);
}

}  // namespace
}  // namespace gyre::testing
