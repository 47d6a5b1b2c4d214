#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "server/engine/sqlite/database.hpp"
#include "server/engine/stream_rules.hpp"

namespace gyre::sqlite {

/// What the tables need to know about the current transaction.
struct Transaction {
  void require_writable() const {
    if (!writable) throw Error{"the file cannot be written"};
  }

  /// When a TTL that starts now ends.
  std::int64_t after(std::chrono::milliseconds ttl) const {
    return now_ms +
           std::min<std::chrono::milliseconds>(ttl, capped_ttl(std::chrono::seconds::max()))
               .count();
  }

  bool writable = false;
  /// The time for TTLs: Unix time at start-up, plus the steady time since. So deadlines survive a
  /// restart, and setting the clock of a running node does not move them.
  std::int64_t now_ms = 0;
  /// The system clock's Unix time, for comparing with dates that come from outside.
  std::int64_t date_seconds = 0;
};

}  // namespace gyre::sqlite
