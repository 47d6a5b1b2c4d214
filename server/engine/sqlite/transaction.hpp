#pragma once

#include <cstdint>

#include "server/engine/sqlite/database.hpp"

namespace gyre::sqlite {

/// What the tables know of the transaction that they are used in.
struct Transaction {
  void require_writable() const {
    if (!writable) throw Error{"the file cannot be written"};
  }

  bool writable = false;
  /// For lifetimes: Unix time as it was at start-up, plus the time that has passed since. So
  /// deadlines carry over a restart, and setting the clock of a running node moves none.
  std::int64_t now_ms = 0;
  /// For dates that come from outside: Unix time by the clock as it is now.
  std::int64_t date_seconds = 0;
};

}  // namespace gyre::sqlite
