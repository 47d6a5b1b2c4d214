#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "config/sections/engine.hpp"
#include "server/engine/memory/broker.hpp"
#include "server/engine/remote.hpp"
#include "server/runtime/clock.hpp"

namespace gyre {

/// A broker, a store of maps and a record store for one node, in one file. A write to the disk
/// cannot be cancelled, so calls have no deadline. Instead, new calls fail at once while an earlier
/// one is overdue.
class SqliteEngine : public RemoteEngine {
 public:
  struct Counts {
    std::uint64_t commits = 0;  ///< The transactions that wrote, up to the last answered call.
    std::size_t waiting_bytes = 0;
  };

  virtual Counts counts() const = 0;
};

/// Borrows the clock and `memory`. It starts that broker, and uses it for events that are not
/// stored. It also borrows `memory_maps`, for the maps whose keys expire. The caller sets the
/// memory limits of both, and calls their expire().
std::unique_ptr<SqliteEngine> make_sqlite_engine(const config::Sqlite& config, const Clock& clock,
                                                 MemoryBroker& memory, MapStore& memory_maps);

}  // namespace gyre
