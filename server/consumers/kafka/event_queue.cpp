#include "server/consumers/kafka/event_queue.hpp"

#include <utility>

namespace gyre::consumers::kafka {

EventQueue::EventQueue(Loop& loop, OwnedQueue queue)
    : loop_{loop}, alarm_{std::make_shared<Alarm>(loop)}, queue_{std::move(queue)} {
  rd_kafka_queue_cb_event_enable(queue_.get(), on_not_empty, this);
}

// librdkafka holds the queue's lock during the callback, so none is running after this.
EventQueue::~EventQueue() { rd_kafka_queue_cb_event_enable(queue_.get(), nullptr, nullptr); }

Alarm::Sleep EventQueue::wait() {
  return alarm_->sleep_until(loop_.now() + std::chrono::seconds{1});
}

// This runs on one of librdkafka's threads.
void EventQueue::on_not_empty(rd_kafka_t* /*kafka*/, void* self) {
  const auto& queue = *static_cast<const EventQueue*>(self);
  queue.loop_.post([weak = std::weak_ptr{queue.alarm_}] {
    if (const auto alarm = weak.lock()) alarm->wake();
  });
}

}  // namespace gyre::consumers::kafka
