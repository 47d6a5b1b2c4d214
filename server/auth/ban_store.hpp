#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

#include "server/auth/ban_file.hpp"
#include "server/runtime/alarm.hpp"
#include "server/runtime/worker_thread.hpp"

namespace gyre {

/// Keeps a copy of the node's bans in a BanFile, and notices what other processes add to that file.
///
/// All disk access is on a thread of its own. Bans that arrive during one write go together in the
/// next. After a failed write the node's whole list is merged into the file again, so an unwritable
/// file causes no backlog in memory.
///
/// Threads: its loop's. Ownership: borrows the loop and the bans.
class BanStore {
 public:
  /// How often the file is read and pruned, and a failed write is tried again.
  static constexpr std::chrono::seconds kPollInterval{1};
  static constexpr std::chrono::seconds kFlushTimeout{8};
  /// If more bans than this wait for the disk, the whole list is merged instead.
  static constexpr std::size_t kMaxUnwritten = 65'536;

  using Listener = std::function<void(const std::vector<Ban>&)>;

  BanStore(Loop& loop, const Bans& bans, std::filesystem::path path);

  /// Call it once, before anything else. It gives `listener` the file's entries, and later each
  /// entry that is written to the file. It fails if the file exists and cannot be used.
  Async<EngineResult<Done>> load(Listener listener);

  /// Queues a changed ban to be written.
  void save(Ban ban);

  /// Succeeds once all that has been given to save() is on the disk. Ends within kFlushTimeout.
  Future<EngineResult<Done>> flush();

  /// As flush(), but for shutdown: it has no timeout, and ignores the write's result.
  Async<> drain();

 private:
  struct Waiter {
    std::uint64_t round = 0;  // The first round of writing that includes all its bans.
    TimePoint deadline;
    EngineCompletion<Done> done;
  };

  Async<> run();
  Async<EngineResult<Done>> write_changes();
  Future<EngineResult<Done>> write(std::vector<Ban> bans);
  Async<EngineResult<std::size_t>> read_page();
  Async<bool> poll();
  void complete_first_waiter(const EngineResult<Done>& result);
  void time_out_waiters();

  Loop& loop_;
  const Bans& bans_;
  Listener listener_;

  std::vector<Ban> unwritten_;
  std::optional<Ban::Target> rewrite_after_;  // The file may lack the entries that follow it.
  std::uint64_t round_ = 0;                   // The last round of writing that has begun.
  std::deque<Waiter> waiters_;
  bool writes_fail_ = false;
  bool reads_fail_ = false;

  BanFile file_;  // Only the worker calls it.
  WorkerThread worker_;
  Timer timeout_{Waker::to<&BanStore::time_out_waiters>(*this)};
  Alarm alarm_{loop_};
  Async<> running_;
};

}  // namespace gyre
