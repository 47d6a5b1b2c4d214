#include "bench/load/delivery_checker.hpp"

namespace gyre::load {

DeliveryChecker::DeliveryChecker(const Load& load)
    : load_{load},
      subscriber_counts_(load.channels),
      sent_(std::size_t{load.channels} * load.publishers),
      expected_(std::size_t{load.clients} * load.subscriptions * load.publishers) {
  for (std::uint32_t client = 0; client < load.clients; ++client) {
    first_channel_.push_back(channel_of(client, 0));
    for (std::uint32_t nth = 0; nth < load.subscriptions; ++nth) {
      ++subscriber_counts_[channel_of(client, nth)];
    }
  }
}

std::uint32_t DeliveryChecker::channel_of(std::uint32_t client, std::uint32_t nth) const {
  return (client * load_.subscriptions + nth) % load_.channels;
}

std::uint64_t DeliveryChecker::publish(std::uint32_t channel, std::uint32_t publisher,
                                       Time scheduled) {
  if (published_ - oldest_ == ring_.size()) grow_ring();
  const std::uint64_t number = published_++;
  at(number) = {.scheduled = scheduled,
                .channel = channel,
                .publisher = publisher,
                .sequence = sent_[std::size_t{channel} * load_.publishers + publisher]++,
                .awaited_by = subscriber_counts_[channel]};
  if (subscriber_counts_[channel] > 0) ++outstanding_;
  forget_finished();
  return number;
}

void DeliveryChecker::refuse(std::uint64_t number) {
  ++faults_.refused;
  if (number < oldest_) return;
  Message& message = at(number);
  if (message.awaited_by > 0) stop_awaiting(message, message.awaited_by);
  forget_finished();
}

bool DeliveryChecker::check_delivery(std::size_t stream, std::uint64_t number) {
  const auto count = [](std::uint64_t& fault) {
    ++fault;
    return false;
  };
  if (number < oldest_) return count(faults_.duplicated);
  if (number >= published_ || stream == no_stream) return count(faults_.corrupt);
  Message& message = at(number);
  if (message.awaited_by == 0) return count(faults_.duplicated);

  std::uint32_t& expected = expected_[stream];
  if (message.sequence >= expected) {
    if (message.sequence > expected) gaps_[{stream, message.sequence}] = expected;
    expected = message.sequence + 1;
  } else if (fill_gap(stream, message.sequence)) {
    ++faults_.reordered;
  } else {
    return count(faults_.duplicated);
  }

  stop_awaiting(message, 1);
  forget_finished();
  return true;
}

void DeliveryChecker::disconnect(std::uint32_t client) {
  ++faults_.disconnects;
  for (std::uint32_t nth = 0; nth < load_.subscriptions; ++nth) {
    --subscriber_counts_[channel_of(client, nth)];
  }
  for (std::uint64_t number = oldest_; number < published_; ++number) {
    Message& message = at(number);
    const std::size_t stream = stream_of(client, message);
    if (stream == no_stream || message.awaited_by == 0) continue;
    const bool passed = message.sequence < expected_[stream];
    if (passed && find_gap(stream, message.sequence) == gaps_.end()) continue;
    ++faults_.lost;
    stop_awaiting(message, 1);
  }
  forget_finished();
}

Faults DeliveryChecker::faults() const {
  Faults faults = faults_;
  for (const Message& message : ring_) faults.lost += message.awaited_by;
  return faults;
}

void DeliveryChecker::grow_ring() {
  std::vector<Message> wider(2 * ring_.size());
  for (std::uint64_t number = oldest_; number < published_; ++number) {
    wider[number % wider.size()] = at(number);
  }
  ring_ = std::move(wider);
  ring_mask_ = ring_.size() - 1;
}

DeliveryChecker::Gaps::iterator DeliveryChecker::find_gap(std::size_t stream,
                                                          std::uint32_t sequence) {
  const auto gap = gaps_.upper_bound({stream, sequence});
  const bool inside = gap != gaps_.end() && gap->first.first == stream && gap->second <= sequence;
  return inside ? gap : gaps_.end();
}

bool DeliveryChecker::fill_gap(std::size_t stream, std::uint32_t sequence) {
  const auto gap = find_gap(stream, sequence);
  if (gap == gaps_.end()) return false;
  if (gap->second < sequence) gaps_[{stream, sequence}] = gap->second;
  gap->second = sequence + 1;
  if (gap->second == gap->first.second) gaps_.erase(gap);
  return true;
}

void DeliveryChecker::stop_awaiting(Message& message, std::uint32_t clients) {
  message.awaited_by -= clients;
  if (message.awaited_by == 0) --outstanding_;
}

void DeliveryChecker::forget_finished() {
  while (oldest_ < published_ && at(oldest_).awaited_by == 0) ++oldest_;
}

}  // namespace gyre::load
