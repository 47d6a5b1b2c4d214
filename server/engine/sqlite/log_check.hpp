#pragma once

#include <istream>
#include <optional>
#include <string>

namespace gyre::sqlite {

/// SQLite reads a write-ahead log up to its first bad frame, and assumes that a crash cut it off
/// there. This function describes the damage if SQLite would thereby drop a finished commit. Damage
/// to the last commit, or a truncated log, looks just like a crash and is not detected.
///
/// Nobody may write the log during the call.
std::optional<std::string> find_log_damage(std::istream& log);

}  // namespace gyre::sqlite
