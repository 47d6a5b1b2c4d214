#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <vector>

#include "server/consumers/postgres/connector.hpp"

namespace gyre::consumers::postgres {

/// Lends a bounded number of connections, in the order in which they are asked for. It opens them
/// on demand.
///
/// Threads: the loop's. Ownership: borrows the connector, and outlives its leases.
class Pool {
 public:
  /// Gives the connection back when it is destroyed, or closes it if it is not idle.
  class Lease {
   public:
    explicit Lease(Pool& pool) : pool_{&pool} { --pool.free_; }
    Lease(Lease&& other) noexcept;
    Lease& operator=(Lease&&) = delete;
    ~Lease();

    Connection& connection() const { return *connection_; }

   private:
    friend class Pool;

    Pool* pool_;
    std::unique_ptr<Connection> connection_;
  };

  Pool(Loop& loop, Connector& connector, std::size_t size)
      : loop_{loop}, connector_{connector}, free_{size} {}

  /// The wait ends because every holder's own waits have deadlines.
  Async<SourceResult<Lease>> acquire();

  bool has_waiters() const { return !waiters_.empty(); }

 private:
  class Waiter;

  void wake_first_waiter();

  Loop& loop_;
  Connector& connector_;
  std::size_t free_;
  std::vector<std::unique_ptr<Connection>> idle_;
  std::list<Alarm*> waiters_;
};

}  // namespace gyre::consumers::postgres
