#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "server/auth/bans.hpp"
#include "server/engine/engine.hpp"

namespace gyre {

/// Where the bans are kept: at `configured` unless that is empty, else in the service's state
/// directory, else in the working one. Throws if `configured` is in a directory that is missing,
/// such as a volume that is not mounted.
///
/// If the engine stores the bans, the working directory is left alone and there may be no file:
/// servers of other clusters may run there, and a common file would carry bans between them.
std::optional<std::filesystem::path> choose_ban_file(const std::string& configured,
                                                     bool engine_stores_bans);

/// The file of bans: an SQLite database, whose format is in ban_file.cpp.
///
/// Several processes may use one file. It is open and locked only during a call, and a write merges
/// with what is there. Every call waits for the disk. An error names the file and the cause, and
/// leaves the file as it was.
///
/// Threads: one at a time, and never a loop's. Ownership: borrows the clock.
class BanFile {
 public:
  static constexpr std::int64_t kMaxBytes = std::int64_t{1} << 30;
  /// The most entries that one call reads or prunes.
  static constexpr std::size_t kPageSize = 1024;

  BanFile(std::filesystem::path path, const Clock& clock, std::int64_t max_bytes = kMaxBytes)
      : path_{std::move(path)}, clock_{clock}, max_bytes_{max_bytes} {}

  /// Looks through the whole file for damage. A file that does not exist has none.
  EngineResult<Done> check() const;

  /// The next entries that any process has written since the last call. Empty if there are none.
  EngineResult<std::vector<Ban>> read_new();

  /// Merges all of `bans` into the file, or none. Success means that they are on the disk.
  /// Creates the file if there is none.
  EngineResult<Done> write(std::span<const Ban> bans) const;

  /// Deletes expired entries. While the file is more than half full, it also deletes the lifted
  /// bans that would expire first. Returns whether it deleted any.
  EngineResult<bool> prune() const;

 private:
  const std::filesystem::path path_;
  const Clock& clock_;
  const std::int64_t max_bytes_;
  std::int64_t last_read_id_ = 0;
};

}  // namespace gyre
