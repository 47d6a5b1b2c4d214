#pragma once

#include <cstddef>
#include <cstdint>

#include "bench/load/clock.hpp"

namespace gyre::load {

class Watcher {
 public:
  /// `events` are epoll's.
  virtual void on_ready(std::uint32_t events) = 0;

 protected:
  ~Watcher() = default;
};

/// A level-triggered epoll set. Borrows its watchers until their descriptors are closed.
class Poller final : Watcher {
 public:
  /// The most events in one poll(): few, so that a message is not kept waiting past its time.
  static constexpr std::size_t max_events = 64;

  Poller();
  Poller(const Poller&) = delete;
  Poller& operator=(const Poller&) = delete;
  ~Poller();

  void add(int descriptor, Watcher& watcher, std::uint32_t events);
  void change(int descriptor, Watcher& watcher, std::uint32_t events);
  /// Makes poll() serve the other's events too.
  void add(Poller& inner);

  /// Serves the events that are ready. Returns how many.
  std::size_t poll() { return serve(0); }
  /// The same, after waiting for one until `deadline` at the latest.
  std::size_t poll_until(Time deadline);

 private:
  void on_ready(std::uint32_t /*events*/) override { poll(); }
  std::size_t serve(int timeout_ms);
  void control(int operation, int descriptor, Watcher* watcher, std::uint32_t events);

  int epoll_;
  // A timeout on each wait would set the hardware's timer each time, which in a virtual machine
  // costs more than a read. This timerfd is set only when the deadline changes.
  int timer_;
  Time deadline_;
};

}  // namespace gyre::load
