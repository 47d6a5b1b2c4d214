#include "server/events/journal.hpp"

#include <algorithm>
#include <utility>

namespace gyre::events {

Journal::Journal(Loop& loop, Webhook& webhook, Backlog& backlog, std::string node_id,
                 std::size_t max_bytes)
    : loop_{loop},
      backlog_{backlog},
      id_prefix_{std::move(node_id) + '-'},
      max_bytes_{max_bytes},
      courier_{loop, webhook, [this] { on_delivered(); }} {}

std::string Journal::stamp(Event event) {
  const std::string id = id_prefix_ + std::to_string(++last_id_);
  event.id = id;
  event.time_ms = loop_.clock().unix_millis();
  return encode(event);
}

void Journal::add(std::string event) {
  if (bytes_ + event.size() <= max_bytes_) {
    event.shrink_to_fit();
    push({std::move(event), loop_.now() + kBatchDelay});
  } else {
    ++untold_;
    lost_events.at().add();
    if (entries_.empty()) tell_of_loss();
  }
  if (!due_.pending()) send_when_due();
}

void Journal::push(Entry entry) {
  bytes_ += entry.text.size();
  entries_.push_back(std::move(entry));
  backlog_.set(Backlog::Queue::node, entries_.size());
}

void Journal::tell_of_loss() {
  const std::uint64_t count = std::exchange(untold_, 0);
  push({stamp({.type = kEventsLost, .reason = kOverflow, .count = count}), loop_.now(), count});
}

void Journal::send_when_due() {
  if (entries_.empty() || courier_.busy()) return;
  const TimePoint due = entries_.front().due;
  if (!hurried_ && bytes_ < Batch::kMaxBytes && loop_.now() < due) return loop_.schedule(due_, due);

  Batch batch;
  while (batch.size() < entries_.size() && batch.add(entries_[batch.size()].text)) {
  }
  sending_ = batch.size();
  courier_.send(std::move(batch));
}

void Journal::on_delivered() {
  for (; sending_ > 0; --sending_) {
    bytes_ -= entries_.front().text.size();
    entries_.pop_front();
  }
  backlog_.set(Backlog::Queue::node, entries_.size());
  if (untold_ > 0) tell_of_loss();
  send_when_due();
}

void Journal::hurry() {
  hurried_ = true;
  courier_.hurry();
  send_when_due();
}

std::uint64_t Journal::abandon() {
  courier_.abandon();
  for (const Entry& entry : entries_) untold_ += std::max<std::uint64_t>(entry.lost, 1);
  entries_.clear();
  backlog_.set(Backlog::Queue::node, 0);
  bytes_ = sending_ = 0;
  return std::exchange(untold_, 0);
}

}  // namespace gyre::events
