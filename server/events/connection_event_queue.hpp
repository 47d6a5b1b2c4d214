#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>

#include "server/events/webhook_sender.hpp"

namespace gyre::events {

/// Holds the events of this node's connections, in order, until the backend has accepted them. When
/// it is full new events are dropped, and an `events_lost` is queued as soon as there is room.
///
/// Threads: the loop's, except where marked. Ownership: borrows its arguments.
class ConnectionEventQueue {
 public:
  /// How long an event waits for others to share its POST.
  static constexpr std::chrono::milliseconds kBatchDelay{100};

  ConnectionEventQueue(Loop& loop, Webhook& webhook, BacklogGauge& backlog, std::string node_id,
                       std::size_t max_bytes);

  /// Gives the event its id and time, and returns its JSON. Any thread.
  std::string encode_with_id(Event event);
  void add(std::string event);

  /// From now on, events are sent without the batching delay.
  void begin_shutdown();
  /// Whether the queue is empty, or its sender has given up.
  bool finished() const { return entries_.empty() || sender_.has_given_up(); }
  /// Drops what is left. Returns the number of lost events that the backend has not been told of.
  std::uint64_t abandon();

 private:
  struct Entry {
    std::string text;
    TimePoint due;
    std::uint64_t lost = 0;  // The count, if this is an `events_lost`.
  };

  void push(Entry entry);
  void report_losses();
  void send_when_due();
  void on_delivered();

  Loop& loop_;
  BacklogGauge& backlog_;
  const std::string id_prefix_;
  const std::size_t max_bytes_;
  std::atomic<std::uint64_t> last_id_ = 0;

  std::deque<Entry> entries_;
  std::size_t bytes_ = 0;
  std::size_t sending_ = 0;  // How many of the first entries are being sent.
  std::uint64_t unreported_losses_ = 0;
  bool shutting_down_ = false;

  WebhookSender sender_;
  Timer due_{Waker::to<&ConnectionEventQueue::send_when_due>(*this)};
};

}  // namespace gyre::events
