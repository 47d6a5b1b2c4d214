#include "bench/load/ledger.hpp"

namespace gyre::load {

Faults& Faults::operator+=(const Faults& other) {
  lost += other.lost;
  duplicated += other.duplicated;
  reordered += other.reordered;
  corrupt += other.corrupt;
  disconnects += other.disconnects;
  refused += other.refused;
  unsent += other.unsent;
  return *this;
}

Ledger::Ledger(const Load& load)
    : load_{load},
      audience_(load.channels),
      sent_(std::size_t{load.channels} * load.publishers),
      expected_(std::size_t{load.clients} * load.subscriptions * load.publishers) {
  for (std::uint32_t client = 0; client < load.clients; ++client) {
    first_channel_.push_back(channel_of(client, 0));
    for (std::uint32_t nth = 0; nth < load.subscriptions; ++nth) {
      ++audience_[channel_of(client, nth)];
    }
  }
}

std::uint32_t Ledger::channel_of(std::uint32_t client, std::uint32_t nth) const {
  return (client * load_.subscriptions + nth) % load_.channels;
}

std::uint64_t Ledger::publish(std::uint32_t channel, std::uint32_t publisher, Time scheduled) {
  const std::uint64_t number = published();
  messages_.push_back({.scheduled = scheduled,
                       .channel = channel,
                       .publisher = publisher,
                       .sequence = sent_[std::size_t{channel} * load_.publishers + publisher]++,
                       .owed = audience_[channel]});
  if (audience_[channel] > 0) ++outstanding_;
  forget_finished();
  return number;
}

void Ledger::refuse(std::uint64_t number) {
  ++faults_.refused;
  if (number < oldest_) return;
  Message& message = messages_[number - oldest_];
  if (message.owed > 0) discharge(message, message.owed);
  forget_finished();
}

std::optional<Time> Ledger::receive(std::uint32_t client, std::uint64_t number) {
  const auto count = [](std::uint64_t& fault) {
    ++fault;
    return std::nullopt;
  };
  if (number < oldest_) return count(faults_.duplicated);
  if (number >= published()) return count(faults_.corrupt);
  Message& message = messages_[number - oldest_];
  const std::optional<std::size_t> stream = stream_of(client, message);
  if (!stream) return count(faults_.corrupt);
  if (message.owed == 0) return count(faults_.duplicated);

  std::uint32_t& expected = expected_[*stream];
  if (message.sequence >= expected) {
    if (message.sequence > expected) gaps_[{*stream, message.sequence}] = expected;
    expected = message.sequence + 1;
  } else if (fill_gap(*stream, message.sequence)) {
    ++faults_.reordered;
  } else {
    return count(faults_.duplicated);
  }

  const Time scheduled = message.scheduled;
  discharge(message, 1);
  if (message.owed == 0) forget_finished();
  return scheduled;
}

void Ledger::disconnect(std::uint32_t client) {
  ++faults_.disconnects;
  for (std::uint32_t nth = 0; nth < load_.subscriptions; ++nth) {
    --audience_[channel_of(client, nth)];
  }
  for (Message& message : messages_) {
    const std::optional<std::size_t> stream = stream_of(client, message);
    if (!stream || message.owed == 0) continue;
    const bool passed = message.sequence < expected_[*stream];
    if (passed && find_gap(*stream, message.sequence) == gaps_.end()) continue;
    ++faults_.lost;
    discharge(message, 1);
  }
  forget_finished();
}

Faults Ledger::faults() const {
  Faults faults = faults_;
  for (const Message& message : messages_) faults.lost += message.owed;
  return faults;
}

std::optional<std::size_t> Ledger::stream_of(std::uint32_t client, const Message& message) const {
  const std::uint32_t first = first_channel_[client];
  const std::uint32_t nth =
      message.channel + (message.channel < first ? load_.channels : 0) - first;
  if (nth >= load_.subscriptions) return std::nullopt;
  return (std::size_t{client} * load_.subscriptions + nth) * load_.publishers + message.publisher;
}

Ledger::Gaps::iterator Ledger::find_gap(std::size_t stream, std::uint32_t sequence) {
  const auto gap = gaps_.upper_bound({stream, sequence});
  const bool inside = gap != gaps_.end() && gap->first.first == stream && gap->second <= sequence;
  return inside ? gap : gaps_.end();
}

bool Ledger::fill_gap(std::size_t stream, std::uint32_t sequence) {
  const auto gap = find_gap(stream, sequence);
  if (gap == gaps_.end()) return false;
  if (gap->second < sequence) gaps_[{stream, sequence}] = gap->second;
  gap->second = sequence + 1;
  if (gap->second == gap->first.second) gaps_.erase(gap);
  return true;
}

void Ledger::discharge(Message& message, std::uint32_t clients) {
  message.owed -= clients;
  if (message.owed == 0) --outstanding_;
}

void Ledger::forget_finished() {
  for (; !messages_.empty() && messages_.front().owed == 0; ++oldest_) messages_.pop_front();
}

}  // namespace gyre::load
