#include "server/runtime/loop.hpp"

#include <deque>
#include <string>
#include <thread>

#include <gtest/gtest.h>

#include "server/runtime/async.hpp"
#include "server/runtime/loop_threads.hpp"
#include "tests/support/manual_loops.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;

// Adds its name to a trace at each write.
class Output final : private Sink, private Framing, public LoopWriter {
 public:
  Output(Loop& loop, std::string& trace, char name)
      : LoopWriter{loop, kConfig, *this, *this}, trace_{trace}, name_{name} {}

  void enqueue() { writer().enqueue(Packet::messages("x")); }

  std::atomic<int> writes = 0;

 private:
  static inline const WriterConfig kConfig;

  std::optional<std::size_t> write(std::string_view bytes) override {
    trace_ += name_;
    ++writes;
    writes.notify_all();
    return bytes.size();
  }
  void await_writable() override {}
  void append_frame(std::string& out, std::span<const Packet> /*packets*/) const override {
    out += '.';
  }
  void on_writer_event(WriterEvent /*event*/) override {}

  std::string& trace_;
  char name_;
};

struct LoopTest : ::testing::Test, ParcelReceiver {
  void send(Loop& to, std::size_t bytes = 1) {
    Wakeups wakeups;
    to.send(std::make_shared<Parcel>(Parcel{bytes}), *this, wakeups);
  }

  void receive(std::span<const SharedParcel> parcels) override {
    if (!loop.is_current()) return;
    if (crowd.empty()) trace += std::to_string(parcels.size());
    const FlushPass::BulkScope bulk{loop.flushes(), true};
    for (Output& output : crowd) output.enqueue();
  }

  void mark() { trace += 'd'; }

  // Every parcel then goes to this many outputs.
  void fan_out_to(std::size_t count) {
    while (crowd.size() < count) crowd.emplace_back(loop, trace, '.');
  }

  ManualLoops loops{2};
  Loop& loop = loops[0];
  const Loop::Scope scope{loop};
  std::string trace;
  std::deque<Output> crowd;
};

TEST_F(LoopTest, MailKeepsItsOrderAndWhatWasDeferredComesAfterIt) {
  Timer deferred{Waker::to<&LoopTest::mark>(static_cast<LoopTest&>(*this))};
  send(loop);
  send(loop);
  loop.defer(deferred);
  loop.post([this] { trace += 't'; });
  send(loop);

  loop.turn();

  EXPECT_EQ(trace, "2t1d");
}

TEST_F(LoopTest, OneFullMailboxPausesPublishersOnEveryLoop) {
  send(loops[1], Loop::kHighWatermark);
  EXPECT_TRUE(loop.can_publish());
  send(loops[1]);
  EXPECT_FALSE(loop.can_publish());

  loop.when_can_publish([this] { trace += 'a'; });
  loop.when_can_publish([this] { trace += 'b'; });
  loop.post([this] { trace += 't'; });
  loop.turn();
  EXPECT_EQ(trace, "t");

  loops.settle();
  EXPECT_EQ(trace, "tab");
}

TEST_F(LoopTest, ALoneWriterOvertakesTheRestOfALargeFanOut) {
  fan_out_to(3 * FlushPass::kMaxWritersPerSlice);
  Output lone{loop, trace, '!'};
  send(loop);
  loop.turn();
  lone.enqueue();
  loops.settle();

  EXPECT_EQ(trace.find('!'), FlushPass::kMaxWritersPerSlice);
  EXPECT_EQ(trace.size(), crowd.size() + 1);
}

TEST_F(LoopTest, ALargeFlushWaitsForPublicationsThatKeepComingButNotForEver) {
  fan_out_to(FlushPass::kMaxWritersPerSlice);
  int polls = 0;
  loops.on_poll = [&] {
    ++polls;
    send(loop);
  };

  loop.turn();

  EXPECT_EQ(polls, 1 + 8);
  EXPECT_EQ(trace.size(), crowd.size());
}

Async<int> twice(Future<int> future, std::shared_ptr<void> /*local*/ = {}) {
  co_return 2 * co_await future;
}

TEST_F(LoopTest, AResultThatIsReadyCostsNoWait) {
  Future<int> future{loop};
  future.completion()(4);

  EXPECT_EQ(twice(std::move(future)).await_resume(), 8);
}

TEST_F(LoopTest, ALateResultComesThroughTheMailbox) {
  Future<int> future{loop};
  const Completion<int> complete = future.completion();
  Async<int> result = twice(std::move(future));

  std::thread{complete, 4}.join();
  EXPECT_TRUE(result.running());
  loop.turn();
  ASSERT_FALSE(result.running());
  EXPECT_EQ(result.await_resume(), 8);
}

TEST_F(LoopTest, DestroyingACoroutineFreesItsLocalsAndDropsItsResult) {
  Future<int> future{loop};
  const Completion<int> complete = future.completion();
  const auto local = std::make_shared<int>();
  Async<int> result = twice(std::move(future), local);

  complete(4);
  result = {};
  loop.turn();

  EXPECT_EQ(local.use_count(), 1);
}

TEST(LoopThreads, NoWakeUpIsLostBetweenLoops) {
  const SystemClock clock;
  LoopThreads threads{clock, 3};
  threads.start();

  std::atomic<int> hops = 0;
  std::function<void(std::size_t, int, const Task&)> hop = [&](auto at, int left,
                                                               const Task& done) {
    if (left == 0) return done();
    ++hops;
    threads.loops()[at % 3].post([&, at, left, done] { hop(at + 1, left - 1, done); });
  };
  EXPECT_TRUE(threads.run_on_each(
      [&](Loop& loop, const Task& done) { hop(loop.index(), 1000, done); }, clock.now() + 5min));
  threads.stop();

  EXPECT_EQ(hops, 3000);
}

TEST(LoopThreads, AnEnqueueFromAnotherThreadWakesTheLoop) {
  const SystemClock clock;
  LoopThreads threads{clock, 1};
  std::string trace;
  Output output{threads.loops()[0], trace, '.'};
  threads.start();

  for (int writes = 0; writes < 200; ++writes) {
    output.enqueue();
    output.writes.wait(writes);
  }
  threads.stop();

  EXPECT_EQ(trace.size(), 200);
}

TEST(LoopThreads, WaitingForEachGivesUpAtItsDeadline) {
  const SystemClock clock;
  LoopThreads threads{clock, 1};
  Task never_called;
  threads.start();

  EXPECT_FALSE(threads.run_on_each([&](Loop&, const Task& done) { never_called = done; },
                                   clock.now() + 10ms));
  threads.stop();
}

}  // namespace
}  // namespace gyre::testing
