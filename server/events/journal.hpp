#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>

#include "server/events/courier.hpp"

namespace gyre::events {

/// The events of this node's connections, in order, until the backend has them. Past the bound new
/// ones are dropped, and an `events_lost` follows as soon as a batch has made room.
///
/// Threads: the loop's, except where marked. Ownership: borrows its arguments.
class Journal {
 public:
  /// How long an event waits for others to share its POST.
  static constexpr std::chrono::milliseconds kBatchDelay{100};

  Journal(Loop& loop, Webhook& webhook, Backlog& backlog, std::string node_id,
          std::size_t max_bytes);

  /// Gives the event its id and time. Any thread.
  std::string stamp(Event event);
  void add(std::string event);

  /// The node is stopping.
  void hurry();
  /// Nothing is left, or waiting is of no use.
  bool finished() const { return entries_.empty() || courier_.hopeless(); }
  /// Drops what is left. Returns the number of lost events that the backend has not been told of.
  std::uint64_t abandon();

 private:
  struct Entry {
    std::string text;
    TimePoint due;
    std::uint64_t lost = 0;  // Of an `events_lost`.
  };

  void push(Entry entry);
  void tell_of_loss();
  void send_when_due();
  void on_delivered();

  Loop& loop_;
  Backlog& backlog_;
  const std::string id_prefix_;
  const std::size_t max_bytes_;
  std::atomic<std::uint64_t> last_id_ = 0;

  std::deque<Entry> entries_;
  std::size_t bytes_ = 0;
  std::size_t sending_ = 0;  // The first so many are with the courier.
  std::uint64_t untold_ = 0;
  bool hurried_ = false;

  Courier courier_;
  Timer due_{Waker::to<&Journal::send_when_due>(*this)};
};

}  // namespace gyre::events
