#pragma once

#include <cstdint>

#include "server/runtime/timer_wheel.hpp"

namespace gyre {

/// An edge-triggered epoll set for one loop's accepted sockets, and a queue of those that are
/// ready. The reactor has Asio wait for the set's own descriptor.
///
/// Asio could watch each socket itself. But it would keep about 400 bytes for each, and it does not
/// remember that a socket is empty, so every read that finds input is followed by one that finds
/// none.
///
/// Threads: that loop's.
class SocketPoller {
 public:
  /// The job of one socket, which fires after each of its events.
  class Entry : public Timer {
   public:
    using Timer::Timer;

    /// The epoll events that have been reported. The owner clears those that it has used up.
    std::uint32_t events = 0;
  };

  /// Throws std::system_error.
  SocketPoller();
  SocketPoller(const SocketPoller&) = delete;
  SocketPoller& operator=(const SocketPoller&) = delete;
  ~SocketPoller();

  int descriptor() const { return epoll_; }

  /// Watches for input and for a hang-up, and borrows `entry` until remove(). If it fails, it
  /// returns false and sets errno.
  [[nodiscard]] bool add(int socket, Entry& entry) const;
  /// Also watches for room to write, and reports it again if there is some now.
  void watch_output(int socket, Entry& entry) const;
  /// Call it before closing the socket. Closing is not enough, because a program such as `ss` may
  /// hold the socket open for a moment.
  void remove(int socket) const;

  /// Queues `entry`, unless it is waiting already, here or in one of the loop's queues.
  void make_ready(Entry& entry) {
    if (!entry.pending()) ready_.push_back(entry);
  }

  /// Queues a batch of the sockets that have new events, without blocking. Returns their number.
  int fetch();
  bool has_ready() const { return !ready_.empty(); }
  /// Requires has_ready().
  void fire_next() { ready_.front().fire(); }

 private:
  bool control(int operation, int socket, Entry& entry, std::uint32_t more_events) const;

  const int epoll_;
  IntrusiveList<Timer> ready_;
};

}  // namespace gyre
