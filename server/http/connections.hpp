#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "server/net/connection_budget.hpp"
#include "server/net/socket.hpp"
#include "server/runtime/lazy_timer.hpp"
#include "server/runtime/loop.hpp"

namespace gyre {

class Connections;

/// The protocol handler that owns an accepted socket: HTTP at first, and then perhaps a transport.
///
/// Threads: its loop's. Ownership: Connections owns it, from adopt() until it is destroyed.
class Connection {
 public:
  Connection(Connections& owner, Loop& loop) : owner_{owner}, loop_{loop} {}
  virtual ~Connection() = default;

  /// The node is stopping. Finish the work in progress within a bounded time, and then call
  /// destroy_later().
  virtual void shut_down() = 0;
  /// Whether it carries a client's session. A drain shuts down only those.
  virtual bool is_client() const { return false; }

 protected:
  Connections& connections() const { return owner_; }
  Loop& home() const { return loop_; }

  /// Queues the destruction in Work::close, so that the object is not destroyed under its caller.
  /// On a busy loop that can take many turns, during which its socket and timers may still call it.
  /// Idempotent.
  void destroy_later();
  bool destroy_pending() const { return destroy_job_.pending(); }

 private:
  friend class Connections;

  /// Whether it still has clean-up steps queued in Work::close. It is destroyed after those.
  virtual bool is_tearing_down() const { return false; }
  void destroy();

  Connections& owner_;
  Loop& loop_;
  std::size_t index_ = 0;
  LazyTimer destroy_job_;
};

/// Owns the node's connections, each on its loop.
///
/// Threads: a call must run on the loop that it concerns, except where marked.
class Connections {
 public:
  /// How long a peer gets to read our last bytes and close its end.
  static constexpr std::chrono::seconds kLingerTimeout{5};
  /// The limit for a peer that keeps sending, which may not read until it has sent everything.
  static constexpr std::chrono::seconds kMaxLingerTime{30};

  explicit Connections(std::size_t loop_count) : budget_{loop_count}, per_loop_(loop_count) {}

  /// After shut_down(), a new connection is shut down at once. After drain(), a new client is.
  void adopt(std::unique_ptr<Connection> connection);

  ConnectionBudget& budget() { return budget_; }

  /// Closes a socket gracefully: input is discarded until the peer closes too. A plain close could
  /// reset the connection, and the peer would lose what it has not read.
  void linger(Loop& loop, std::unique_ptr<Socket> socket);

  /// Shuts down the current clients at an even pace, spread over `period`. One of the loops calls
  /// `done` when none is left. May be called once, from any thread.
  void drain(LoopGroup& loops, Duration period, Task done);

  /// Shuts the loop's connections down, and calls `done` when the last is gone.
  void shut_down(Loop& loop, Task done);

 private:
  friend class Connection;

  struct Drain {
    Loop& loop;
    TimePoint next;
    Duration step;
    Task done;
  };

  struct alignas(64) PerLoop {
    void swap_positions(std::size_t one, std::size_t other);
    void begin_drain(Loop& loop, TimePoint start, Duration period, double phase, Task done);
    void shut_down_due_clients();

    std::vector<std::unique_ptr<Connection>> all;
    // The clients that have not been shut down yet. They come first in `all`.
    std::size_t active_clients = 0;
    std::optional<Drain> drain;
    Timer drain_timer{Waker::to<&PerLoop::shut_down_due_clients>(*this)};
    bool stopping = false;
    Task on_empty;
  };

  void destroy(Connection& connection);

  ConnectionBudget budget_;
  std::vector<PerLoop> per_loop_;
};

}  // namespace gyre
