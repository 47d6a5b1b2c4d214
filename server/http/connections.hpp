#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "server/net/connection_budget.hpp"
#include "server/net/socket.hpp"
#include "server/runtime/loop.hpp"

namespace gyre {

class Connections;

/// Whatever speaks on a socket: HTTP at first, then perhaps a transport.
///
/// Threads: its loop's. Ownership: Connections has it from adopt() until destroy_later().
class Connection {
 public:
  Connection(Connections& owner, Loop& loop) : owner_{owner}, loop_{loop} {}
  virtual ~Connection() = default;

  /// The node is stopping: finish what is under way, within a bounded time, and destroy_later.
  virtual void shut_down() = 0;
  /// Whether it carries a client's session, and is thus for a drain to shut down.
  virtual bool is_client() const { return false; }

 protected:
  Connections& connections() const { return owner_; }
  Loop& home() const { return loop_; }

  /// Has this destroyed in a time slice for closes, so that no caller is left holding it. Behind a
  /// crowd that takes many turns, in which its socket and timers may still call. Idempotent.
  void destroy_later();
  bool destroy_pending() const { return end_.pending(); }

 private:
  friend class Connections;

  /// Whether it has steps of its own in the queue for Work::close, which its destruction follows.
  virtual bool is_tearing_down() const { return false; }
  void destroy();

  Connections& owner_;
  Loop& loop_;
  std::size_t index_ = 0;
  Timer end_{Waker::to<&Connection::destroy>(*this)};
};

/// Owns the node's connections, each on its loop.
///
/// Threads: the loop that a call concerns.
class Connections {
 public:
  /// How long a peer gets to read our last words and hang up.
  static constexpr std::chrono::seconds kLingerTimeout{5};
  /// The same, for a peer that is still sending: it may not look until it has sent all.
  static constexpr std::chrono::seconds kMaxLingerTime{30};

  explicit Connections(std::size_t loop_count) : budget_{loop_count}, locals_(loop_count) {}

  /// After shut_down(), the newcomer is shut down at once; so is a client after drain().
  void adopt(std::unique_ptr<Connection> connection);

  ConnectionBudget& budget() { return budget_; }

  /// Closes a socket that has no read pending, without a reset that would make the peer lose what
  /// it has not read yet: input is discarded until the peer hangs up too.
  void linger(Loop& loop, std::unique_ptr<Socket> socket);

  /// Shuts the clients down at an even pace, which gets through all that there are now in `period`.
  /// One of the loops calls `done` when none is left. Any thread, once.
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

  struct alignas(64) Local {
    void swap_places(std::size_t one, std::size_t other);
    void begin_drain(Loop& loop, TimePoint start, Duration period, double phase, Task done);
    void dismiss_due();

    std::vector<std::unique_ptr<Connection>> all;
    std::size_t undismissed = 0;  // The clients that a drain has yet to reach are first in `all`.
    std::optional<Drain> drain;
    Timer next_dismissal{Waker::to<&Local::dismiss_due>(*this)};
    bool stopping = false;
    Task on_empty;
  };

  void destroy(Connection& connection);

  ConnectionBudget budget_;
  std::vector<Local> locals_;
};

}  // namespace gyre
