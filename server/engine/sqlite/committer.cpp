#include "server/engine/sqlite/committer.hpp"

#include <sched.h>

#include "server/engine/sqlite/series.hpp"
#include "server/runtime/log.hpp"

namespace gyre::sqlite {
namespace {

using namespace std::chrono_literals;

// The approximate memory of a call, besides its strings.
constexpr std::size_t kCallBytes = 512;

constexpr std::string_view kCannotWrite = "history cannot be written to disk";

std::string cannot_write(std::string_view cause) {
  return std::string{kCannotWrite}.append(": ").append(cause);
}

// If this thread shares a core with a loop, the loop then finishes its turn before this thread
// wakes, so the calls of that turn share a commit. A failure here only costs speed.
void never_preempt() {
  const sched_param priority{};
  ::sched_setscheduler(0, SCHED_BATCH, &priority);
}

}  // namespace

Committer::~Committer() {
  {
    const std::lock_guard lock{mutex_};
    closing_ = true;
  }
  queue_changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void Committer::open(std::string path, const BrokerListener& listener,
                     EngineCompletion<Done> done) {
  thread_ = std::thread{[this, &listener, file = std::move(path), opened = std::move(done)] {
    std::optional<Store> store;
    try {
      store.emplace(file, clock_, listener);
    } catch (const Error& error) {
      return opened(EngineError{error.what()});
    }
    {
      const std::lock_guard lock{mutex_};
      open_ = true;
    }
    using enum series::Cause;
    for (const auto cause : {line_full, stalled, write_failed}) series::failed_calls.show(cause);
    opened(Done{});
    run(*store);
  }};
}

void Committer::drain(Completion<Done> done) {
  auto work = [](Store& /*store*/) { return Done{}; };
  auto finish = [drained = std::move(done)](const EngineResult<Done>& /*result*/,
                                            Wakeups& /*wakeups*/) { drained(Done{}); };
  auto call =
      std::make_unique<TypedCall<Done, decltype(work), decltype(finish)>>(work, std::move(finish));
  if (std::unique_lock lock{mutex_}; open_) {
    queue_.push_back(std::move(call));  // Even if the queue is full.
    lock.unlock();
    return queue_changed_.notify_one();
  }
  Wakeups wakeups;
  call->finish(wakeups);
}

std::optional<std::string> Committer::unhealthy_reason() const {
  const std::lock_guard lock{mutex_};
  if (failure_) return cannot_write(*failure_);
  return unavailable();
}

SqliteEngine::Counts Committer::counts() const {
  const std::lock_guard lock{mutex_};
  return counts_;
}

void Committer::enqueue(std::unique_ptr<Call> call, std::size_t bytes) {
  call->bytes = bytes + kCallBytes;
  std::unique_lock lock{mutex_};
  std::optional<std::string> error = unavailable();
  const bool full = !error && counts_.waiting_bytes >= max_waiting_bytes();
  if (full) error = "too many bytes are waiting for the disk already";
  if (!error) {
    counts_.waiting_bytes += call->bytes;
    series::waiting_bytes.at().set(counts_.waiting_bytes);
    queue_.push_back(std::move(call));
    lock.unlock();
    return queue_changed_.notify_one();
  }
  lock.unlock();
  series::failed_calls.at(full ? series::Cause::line_full : series::Cause::stalled).add();
  Wakeups wakeups;
  call->fail(*error);
  call->finish(wakeups);
}

// The caller holds the lock.
std::optional<std::string> Committer::unavailable() const {
  if (!open_) return "the file is not open";
  if (busy_since_ && clock_.now() - *busy_since_ > kStallTime) {
    return "the disk has not answered for 5 s";
  }
  return std::nullopt;
}

// The rest runs on the committer's thread.

void Committer::run(Store& store) {
  never_preempt();
  TimePoint next_maintenance = std::chrono::steady_clock::now();
  while (const std::optional<CallBatch> batch = take_batch(next_maintenance)) {
    if (!batch->empty()) commit(store, *batch);
    if (const TimePoint now = std::chrono::steady_clock::now(); now >= next_maintenance) {
      next_maintenance = maintain(store) ? now : now + 1s;
    }
  }
}

// Returns an empty batch at the deadline, and nothing once the queue is closed and empty.
std::optional<Committer::CallBatch> Committer::take_batch(TimePoint deadline) {
  std::unique_lock lock{mutex_};
  busy_since_.reset();
  queue_changed_.wait_until(lock, deadline, [this] { return closing_ || !queue_.empty(); });
  if (closing_ && queue_.empty()) {
    open_ = false;
    return std::nullopt;
  }
  busy_since_ = clock_.now();

  CallBatch batch;
  std::size_t bytes = 0;
  while (!queue_.empty() && batch.size() < kMaxBatchCalls && bytes < kMaxBatchBytes) {
    bytes += queue_.front()->bytes;
    batch.push_back(std::move(queue_.front()));
    queue_.pop_front();
  }
  counts_.waiting_bytes -= bytes;
  series::waiting_bytes.at().set(counts_.waiting_bytes);
  return batch;
}

void Committer::commit(Store& store, const CallBatch& batch) {
  const std::uint64_t commits = store.commits();
  const Store::Failure failure = store.write([&] {
    for (const auto& call : batch) call->run(store);
  });
  if (failure) {
    set_failure(failure);
    // What the calls saw was rolled back. Run each again read-only, and fail those that must write.
    for (const auto& call : batch) {
      if (!store.read([&] { call->run(store); })) continue;
      call->fail(cannot_write(*failure));
      series::failed_calls.at(series::Cause::write_failed).add();
    }
  }
  if (store.commits() > commits) series::calls_per_commit.at().observe(batch.size());
  {
    const std::lock_guard lock{mutex_};
    counts_.commits = store.commits();
  }
  Wakeups wakeups;
  for (const auto& call : batch) call->finish(wakeups);
}

// Does one bounded step of maintenance. Returns true if the next should follow at once.
bool Committer::maintain(Store& store) {
  bool more = false;
  Store::Failure failure = store.sweep(more);
  if (!more && !failure && failure_) failure = store.test_write();
  if (!more) set_failure(failure);
  return more;
}

void Committer::set_failure(const Store::Failure& failure) {
  if (failure && !failure_) log::error(kCannotWrite, {{"error", *failure}});
  if (!failure && failure_) log::info("history can be written to disk again");
  const std::lock_guard lock{mutex_};
  failure_ = failure;
}

}  // namespace gyre::sqlite
