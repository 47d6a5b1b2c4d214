#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace gyre::sqlite {

struct BackupRequest {
  std::string source;
  std::string destination;
  /// Asked often during the copy. Once it returns true, the backup fails.
  std::function<bool()> is_cancelled = [] { return false; };
  /// The backup fails rather than leave less than this free on the source's disk.
  std::uintmax_t reserved_bytes = std::uintmax_t{64} << 20;
};

/// Copies a history file, as of its last commit, to a new file that only its owner can read. The
/// copy gets its name once it is checked and flushed, and a failure leaves nothing behind.
///
/// A node that has the file open goes on writing, but cannot reuse its log until the copy is made.
///
/// It blocks, and throws an Error meant for the operator. Call it from a process that is no node.
void back_up(const BackupRequest& request);

}  // namespace gyre::sqlite
