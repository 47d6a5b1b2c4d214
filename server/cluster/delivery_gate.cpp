#include "server/cluster/delivery_gate.hpp"

#include <utility>

namespace gyre::cluster {

void DeliveryGate::on_event(ChannelEvent event, Wakeups& wakeups) {
  if (!holding_ && is_open()) return listener_->on_event(std::move(event), wakeups);

  const std::lock_guard lock{mutex_};
  // A gap carries no data, so it is held only when that is needed to keep it behind other events.
  if (!holding_ && (is_open() || event.kind == ChannelEvent::Kind::gap)) {
    return listener_->on_event(std::move(event), wakeups);
  }
  holding_ = true;
  hold(std::move(event));
}

void DeliveryGate::hold(ChannelEvent event) {
  held_bytes_ += sizeof(ChannelEvent) + event.channel.size() + event.pattern.size();
  if (event.publication) held_bytes_ += event.publication->content_bytes();
  if (event.previous) held_bytes_ += event.previous->content_bytes();
  if (event.client) held_bytes_ += event.client->content_bytes();
  if (held_bytes_ <= max_held_bytes()) {
    if (event.publication && !event.publication->key.empty()) held_maps_.insert(event.channel);
    held_.push_back(std::move(event));
  } else if (event.pattern.empty()) {
    overflowed_channels_.insert(std::move(event.channel));
  } else {
    overflowed_patterns_.insert(std::move(event.pattern));
  }
}

// Changes that are held by now may be the last of an earlier subscription, which lost those that
// followed. They would overwrite the newer state that the subscriber loads, so it must load again.
void DeliveryGate::subscribe(std::string_view channel, EngineCompletion<Done> done) {
  next().subscribe(channel, [this, name = std::string{channel},
                             done = std::move(done)](EngineResult<Done> result) {
    if (holding_) {
      const std::lock_guard lock{mutex_};
      if (held_maps_.contains(name)) overflowed_channels_.insert(name);
    }
    done(std::move(result));
  });
}

// This does not reduce `held_bytes_`, so a channel that has lost an event has no later one held.
bool DeliveryGate::release_oldest() {
  Wakeups wakeups;
  const std::lock_guard lock{mutex_};
  if (held_.empty()) return false;
  listener_->on_event(std::move(held_.front()), wakeups);
  held_.pop_front();
  return true;
}

void DeliveryGate::open_until(TimePoint deadline) {
  Wakeups wakeups;
  const std::lock_guard lock{mutex_};
  for (ChannelEvent& event : std::exchange(held_, {})) {
    listener_->on_event(std::move(event), wakeups);
  }
  for (const std::string& channel : std::exchange(overflowed_channels_, {})) {
    listener_->on_event({.kind = ChannelEvent::Kind::gap, .channel = channel}, wakeups);
  }
  for (const std::string& pattern : std::exchange(overflowed_patterns_, {})) {
    listener_->on_event({.kind = ChannelEvent::Kind::gap, .pattern = pattern}, wakeups);
  }
  held_maps_.clear();
  held_bytes_ = 0;
  deadline_ = deadline;
  holding_ = false;
}

}  // namespace gyre::cluster
