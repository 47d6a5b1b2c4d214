#pragma once

#include <istream>
#include <optional>
#include <string>

namespace gyre::sqlite {

/// SQLite reads a write-ahead log up to its first bad frame, and takes that for a write that a
/// crash cut off. This says what is wrong with a log of which it would so drop a finished commit.
/// Damage to the last commit, and a log cut short, look just like a crash and are not found.
///
/// Nobody may be writing the log.
std::optional<std::string> find_log_damage(std::istream& log);

}  // namespace gyre::sqlite
