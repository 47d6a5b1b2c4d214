#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "server/engine/engine.hpp"
#include "server/engine/sqlite/sqlite_engine.hpp"
#include "server/engine/sqlite/store.hpp"
#include "server/runtime/memory_shares.hpp"

namespace gyre::sqlite {

/// The only thread that touches the disk, and its queue of calls. Calls that arrive during one
/// commit share the next (group commit). No call is answered until its transaction is durable, so a
/// read never returns what a crash could undo.
///
/// Threads: any. Ownership: borrows the clock. The destructor finishes the queued calls.
class Committer {
 public:
  static std::size_t max_waiting_bytes() { return memory_shares::kBacklog.bytes(); }
  /// A transaction takes no more calls once it has this many, or this many bytes.
  static constexpr std::size_t kMaxBatchCalls = 1024;
  static constexpr std::size_t kMaxBatchBytes = std::size_t{4} << 20;
  /// While a transaction has been running for longer than this, new calls are refused.
  static constexpr std::chrono::seconds kStallTime{5};

  explicit Committer(const Clock& clock) : clock_{clock} {}
  ~Committer();

  /// Call this once, first. Borrows `listener`, to ask which channels have subscribers.
  void open(std::string path, const BrokerListener& listener, EngineCompletion<Done> done);

  /// Runs `work(store)`, which returns a T and may be run again after a rollback. Then calls
  /// `finish(result, wakeups)` under no lock. Calls finish in the order of submission, except that
  /// a refused call finishes at once. `bytes` is the memory that the two functions hold.
  template <class T, class Work, class Finish>
  void submit(std::size_t bytes, Work work, Finish finish) {
    enqueue(std::make_unique<TypedCall<T, Work, Finish>>(std::move(work), std::move(finish)),
            bytes);
  }

  /// Completes when all earlier calls have completed.
  void drain(Completion<Done> done);

  std::optional<std::string> unhealthy_reason() const;
  SqliteEngine::Counts counts() const;

 private:
  struct Call {
    virtual ~Call() = default;
    virtual void run(Store& store) = 0;
    virtual void fail(const std::string& why) = 0;
    virtual void finish(Wakeups& wakeups) = 0;

    std::size_t bytes = 0;
  };

  template <class T, class Work, class Finish>
  class TypedCall final : public Call {
   public:
    TypedCall(Work work, Finish finish) : work_{std::move(work)}, finish_{std::move(finish)} {}

    void run(Store& store) override { result_ = work_(store); }
    void fail(const std::string& why) override { result_ = EngineError{why}; }
    void finish(Wakeups& wakeups) override { finish_(std::move(result_), wakeups); }

   private:
    Work work_;
    Finish finish_;
    EngineResult<T> result_ = EngineError{};
  };

  using CallBatch = std::vector<std::unique_ptr<Call>>;

  void enqueue(std::unique_ptr<Call> call, std::size_t bytes);
  std::optional<std::string> unavailable() const;

  void run(Store& store);
  std::optional<CallBatch> take_batch(TimePoint deadline);
  void commit(Store& store, const CallBatch& batch);
  bool maintain(Store& store);
  void set_failure(const Store::Failure& failure);

  const Clock& clock_;

  mutable std::mutex mutex_;
  std::condition_variable queue_changed_;
  std::deque<std::unique_ptr<Call>> queue_;
  SqliteEngine::Counts counts_;
  std::optional<TimePoint> busy_since_;
  // Set until a test write succeeds. Only the committer's thread writes it.
  Store::Failure failure_;
  bool open_ = false;
  bool closing_ = false;

  std::thread thread_;
};

}  // namespace gyre::sqlite
