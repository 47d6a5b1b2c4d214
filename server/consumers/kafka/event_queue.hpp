#pragma once

#include <memory>

#include "server/consumers/kafka/client.hpp"
#include "server/runtime/alarm.hpp"

namespace gyre::consumers::kafka {

/// One of librdkafka's queues, for which a coroutine can wait without blocking its loop.
///
/// Threads: the loop's. Ownership: destroy it together with the waiting coroutine, or after it.
class EventQueue {
 public:
  EventQueue(Loop& loop, OwnedQueue queue);
  EventQueue(const EventQueue&) = delete;
  EventQueue& operator=(const EventQueue&) = delete;
  ~EventQueue();

  /// Returns null if the queue is empty. A record is an event too.
  Event take() { return Event{rd_kafka_queue_poll(queue_.get(), 0)}; }
  bool is_empty() const { return rd_kafka_queue_length(queue_.get()) == 0; }

  /// Call this right after take() has returned null. It ends when the queue is no longer empty, on
  /// wake(), or after a second.
  [[nodiscard]] Alarm::Sleep wait();
  void wake() { alarm_->wake(); }

 private:
  static void on_not_empty(rd_kafka_t* kafka, void* self);

  Loop& loop_;
  const std::shared_ptr<Alarm> alarm_;
  const OwnedQueue queue_;
};

}  // namespace gyre::consumers::kafka
