#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "config/sections/engine.hpp"
#include "server/engine/memory/broker.hpp"
#include "server/engine/remote.hpp"
#include "server/runtime/clock.hpp"

namespace gyre {

/// A broker and a record store for one node, in one file. A call that a disk has begun on cannot
/// be given up, so it has no deadline; while one is overdue, new calls fail at once.
class SqliteEngine : public RemoteEngine {
 public:
  struct Counts {
    std::uint64_t commits = 0;  ///< That wrote, as of the last call that has been answered.
    std::size_t waiting_bytes = 0;
  };

  virtual Counts counts() const = 0;
};

/// Borrows the clock and `memory`, which it starts and uses for what is not stored. The caller
/// limits that broker, and calls its expire().
std::unique_ptr<SqliteEngine> make_sqlite_engine(const config::Sqlite& config, const Clock& clock,
                                                 MemoryBroker& memory);

}  // namespace gyre
