#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "server/engine/sqlite/database.hpp"
#include "server/runtime/random.hpp"

namespace gyre::sqlite {

/// Gives each stream a new epoch at every start of the node, and remembers up to which offset its
/// earlier epochs are still valid.
///
/// An older copy of the file cannot be told from the newest, because a snapshot of a running node
/// looks like a crash. So every start is treated as a possible fork of history. The time from one
/// start to the next is a run, and has a random tag. A stream's epoch is the one that it was
/// created with, followed in every later run by that run's tag. An epoch therefore always names the
/// same sequence of publications. A file that lacks a run, or the end of one, rejects the offsets
/// that it lacks.
///
/// A stream's first epoch is the run's tag and a number that encodes its id, and ids only increase.
/// So an epoch shows whether it began after every non-empty stream that has been dropped.
///
/// The changes of a map count as a stream here, and take their ids from the same series.
///
/// Every call may throw an Error. Threads: one at a time. Ownership: borrows the database.
class Epochs {
 public:
  /// Epochs from more than this many runs ago are no longer recognized.
  static constexpr std::int64_t kMaxRuns = 100'000;
  /// A boundary is a stream's top offset before a run's first publication to it. When a stream has
  /// more than this many, the oldest two are merged, keeping the lower offset.
  static constexpr std::int64_t kMaxBoundaries = 64;

  explicit Epochs(Database& database) : database_{database} {}

  /// The number of this run. Runs before the first recorded one have the number 0.
  std::int64_t run() const { return run_; }
  /// Until a transaction with this call is committed, the run's epochs do not survive a restart.
  void record_run();

  struct NewStream {
    std::int64_t id = 0;
    std::string epoch;
  };
  NewStream add_stream(std::string_view channel);
  /// Call this when a stream that was published to is dropped.
  void on_stream_dropped(std::int64_t stream);
  /// Whether this file issued `epoch` for the channel, and has dropped no later non-empty stream.
  bool has_lost_nothing_since(std::string_view channel, std::string_view epoch);

  /// The epoch that a stream has in this run.
  std::string current(std::string_view first_epoch, std::int64_t first_run) const;

  /// Call this, with its top offset, before this run first publishes to an earlier run's stream.
  void add_boundary(std::int64_t stream, std::uint64_t top);
  void delete_boundaries(std::int64_t stream);

  /// If `epoch` is one of the stream's epochs, returns the last offset that is still valid in it.
  std::optional<std::uint64_t> last_shared_offset(std::string_view epoch, std::int64_t stream,
                                                  std::string_view first_epoch, std::uint64_t top);

 private:
  static constexpr std::size_t kTagLength = 8;

  Database& database_;
  const std::int64_t run_ = database_.integer("SELECT coalesce(max(id), 0) + 1 FROM runs");
  const std::string tag_ = random_letters(kTagLength);
  std::int64_t last_stream_ = database_.integer(
      "SELECT max((SELECT coalesce(max(id), 0) FROM streams), "
      "(SELECT coalesce(max(last_stream), 0) FROM runs))");

  Statement add_run_{database_,
                     "INSERT INTO runs SELECT ?, ?, ?, coalesce(max(last_forgotten), 0) FROM runs"};
  Statement delete_runs_{database_, "DELETE FROM runs WHERE id <= ?"};
  Statement find_run_{database_, "SELECT id FROM runs WHERE tag = ?"};
  Statement set_last_stream_{database_, "UPDATE runs SET last_stream = ? WHERE id = ?"};
  Statement set_last_forgotten_{
      database_, "UPDATE runs SET last_forgotten = max(last_forgotten, ?) WHERE id = ?"};
  Statement find_intact_run_{database_,
                             "SELECT id FROM runs WHERE tag = ?1 AND ?2 <= last_stream "
                             "AND ?2 > (SELECT last_forgotten FROM runs ORDER BY id DESC LIMIT 1)"};
  Statement add_boundary_{database_, "INSERT INTO boundaries VALUES (?, ?, ?)"};
  Statement next_boundary_{
      database_, "SELECT top FROM boundaries WHERE stream = ? AND run > ? ORDER BY run LIMIT 1"};
  Statement count_boundaries_{
      database_, "SELECT count(*), min(run), min(top) FROM boundaries WHERE stream = ?"};
  Statement lower_boundary_{database_,
                            "UPDATE boundaries SET top = ?2 WHERE stream = ?1 "
                            "AND run = (SELECT min(run) FROM boundaries WHERE stream = ?1)"};
  Statement delete_boundaries_{database_, "DELETE FROM boundaries WHERE stream = ? AND run <= ?"};
};

}  // namespace gyre::sqlite
