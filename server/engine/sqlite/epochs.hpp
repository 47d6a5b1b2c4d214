#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "server/engine/sqlite/database.hpp"

namespace gyre::sqlite {

/// Gives each stream a new epoch at every start of the node, and remembers up to which offset the
/// earlier ones still hold.
///
/// Nothing tells an older copy of the file from the newest: a snapshot of a running node looks like
/// a crash. So every start is taken for a possible fork of history. The time from one start to the
/// next is a run, and has a random tag. A stream's epoch is the one it was created with, followed
/// in every later run by that run's tag. An epoch thus names one sequence of publications for ever,
/// and a file that lacks a run, or the end of one, does not vouch for the offsets that it lacks.
///
/// A stream's first epoch is the run's tag and a number that encodes its id, and ids only rise. So
/// an epoch shows whether it began after every stream with publications that has been forgotten.
///
/// Every call may throw an Error. Threads: one at a time. Ownership: borrows the database.
class Epochs {
 public:
  /// An epoch of an older run is no longer recognized.
  static constexpr std::int64_t kMaxRuns = 100'000;
  /// For each stream. Past it the oldest two are merged, which keeps the lower of their offsets.
  static constexpr std::int64_t kMaxBoundaries = 64;

  explicit Epochs(Database& database);

  /// The number of this run. Those before the first that was recorded are 0.
  std::int64_t run() const { return run_; }
  /// Until a transaction with this is committed, the run's epochs do not outlast the process.
  void record_run();

  struct NewStream {
    std::int64_t id = 0;
    std::string epoch;
  };
  NewStream add_stream(std::string_view channel);
  /// Call it when a stream that was published to stops being served.
  void on_publications_forgotten(std::int64_t stream);
  /// Whether this file gave out `epoch` for the channel, and still has every stream that was
  /// published to since.
  bool has_lost_nothing_since(std::string_view channel, std::string_view epoch);

  /// The epoch that a stream has in this run.
  std::string current(std::string_view first_epoch, std::int64_t first_run) const;

  /// Call it before this run's first publication to a stream of an earlier run, which has `top`.
  void add_boundary(std::int64_t stream, std::uint64_t top);
  void forget(std::int64_t stream);

  /// The last offset that `epoch` shares with the stream as it is now, if it is one of its epochs.
  std::optional<std::uint64_t> last_shared_offset(std::string_view epoch, std::int64_t stream,
                                                  std::string_view first_epoch, std::uint64_t top);

 private:
  const std::int64_t run_;
  const std::string tag_;
  std::int64_t last_stream_;

  Statement add_run_;
  Statement delete_runs_;
  Statement find_run_;
  Statement set_last_stream_;
  Statement set_last_forgotten_;
  Statement find_intact_run_;
  Statement add_boundary_;
  Statement next_boundary_;
  Statement count_boundaries_;
  Statement lower_boundary_;
  Statement delete_boundaries_;
};

}  // namespace gyre::sqlite
