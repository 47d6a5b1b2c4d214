#include "server/events/connection_event_queue.hpp"

#include <algorithm>
#include <utility>

namespace gyre::events {

ConnectionEventQueue::ConnectionEventQueue(Loop& loop, Webhook& webhook, BacklogGauge& backlog,
                                           std::string node_id, std::size_t max_bytes)
    : loop_{loop},
      backlog_{backlog},
      id_prefix_{std::move(node_id) + '-'},
      max_bytes_{max_bytes},
      sender_{loop, webhook, [this] { on_delivered(); }} {}

std::string ConnectionEventQueue::encode_with_id(Event event) {
  const std::string id = id_prefix_ + std::to_string(++last_id_);
  event.id = id;
  event.time_ms = loop_.clock().unix_millis();
  return encode(event);
}

void ConnectionEventQueue::add(std::string event) {
  if (bytes_ + event.size() <= max_bytes_) {
    event.shrink_to_fit();
    push({std::move(event), loop_.now() + kBatchDelay});
  } else {
    ++unreported_losses_;
    lost_events.at().add();
    if (entries_.empty()) report_losses();
  }
  if (!due_.pending()) send_when_due();
}

void ConnectionEventQueue::push(Entry entry) {
  bytes_ += entry.text.size();
  entries_.push_back(std::move(entry));
  backlog_.set(BacklogGauge::Queue::node, entries_.size());
}

void ConnectionEventQueue::report_losses() {
  const std::uint64_t count = std::exchange(unreported_losses_, 0);
  push({encode_with_id({.type = kEventsLost, .reason = kOverflow, .count = count}), loop_.now(),
        count});
}

void ConnectionEventQueue::send_when_due() {
  if (entries_.empty() || sender_.busy()) return;
  const TimePoint due = entries_.front().due;
  if (!shutting_down_ && bytes_ < EventBatch::kMaxBytes && loop_.now() < due)
    return loop_.schedule(due_, due);

  EventBatch batch;
  while (batch.size() < entries_.size() && batch.add(entries_[batch.size()].text)) {
  }
  sending_ = batch.size();
  sender_.send(std::move(batch));
}

void ConnectionEventQueue::on_delivered() {
  for (; sending_ > 0; --sending_) {
    bytes_ -= entries_.front().text.size();
    entries_.pop_front();
  }
  backlog_.set(BacklogGauge::Queue::node, entries_.size());
  if (unreported_losses_ > 0) report_losses();
  send_when_due();
}

void ConnectionEventQueue::begin_shutdown() {
  shutting_down_ = true;
  sender_.begin_shutdown();
  send_when_due();
}

std::uint64_t ConnectionEventQueue::abandon() {
  sender_.abandon();
  for (const Entry& entry : entries_) unreported_losses_ += std::max<std::uint64_t>(entry.lost, 1);
  entries_.clear();
  backlog_.set(BacklogGauge::Queue::node, 0);
  bytes_ = sending_ = 0;
  return std::exchange(unreported_losses_, 0);
}

}  // namespace gyre::events
