#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "bench/load/clock.hpp"
#include "bench/load/plan.hpp"

namespace gyre::load {

/// What went wrong in a run. The first four count deliveries.
struct Faults {
  std::uint64_t lost = 0;
  std::uint64_t duplicated = 0;
  std::uint64_t reordered = 0;
  std::uint64_t corrupt = 0;      // Altered, never published, or for another client's channel.
  std::uint64_t disconnects = 0;  // Clients.
  std::uint64_t refused = 0;      // Messages that the server did not accept.
  std::uint64_t unsent = 0;       // Messages that it never got round to.

  Faults& operator+=(const Faults& other);
  bool operator==(const Faults&) const = default;
};

/// Knows which client is owed which message, and judges each delivery.
///
/// The order that it checks: a client gets the messages that one publisher sent to one channel in
/// the order in which they were sent. It holds nothing against any other pair of messages.
///
/// A message is forgotten once it and all before it have reached everyone.
class Ledger {
 public:
  /// The most messages that it remembers.
  static constexpr std::size_t capacity = 4'000'000;

  explicit Ledger(const Load& load);

  /// The channel of a client's `nth` subscription.
  std::uint32_t channel_of(std::uint32_t client, std::uint32_t nth) const;

  /// Enters a message and returns its number. They count from 0.
  std::uint64_t publish(std::uint32_t channel, std::uint32_t publisher, Time scheduled);
  /// The server did not accept it, so nobody is owed it.
  void refuse(std::uint64_t number);

  /// Returns when the message was scheduled, if the client was still owed it.
  std::optional<Time> receive(std::uint32_t client, std::uint64_t number) {
    Message& message = at(number);
    const std::size_t stream = stream_of(client, message);
    // Nearly always it is the next of its stream, and other clients still wait for it.
    if (number >= oldest_ && number < published_ && stream != no_stream && message.owed > 1 &&
        message.sequence == expected_[stream]) {
      ++expected_[stream];
      --message.owed;
    } else if (!judge(stream, number)) {
      return std::nullopt;
    }
    return message.scheduled;
  }
  void receive_damaged() { ++faults_.corrupt; }
  /// What the client was owed is lost. It is owed nothing more.
  void disconnect(std::uint32_t client);

  std::uint64_t published() const { return published_; }
  bool full() const { return published_ - oldest_ >= capacity; }
  /// How many messages someone is still owed.
  std::size_t outstanding() const { return outstanding_; }
  /// Whatever is still owed counts as lost.
  Faults faults() const;

 private:
  struct Message {
    Time scheduled;
    std::uint32_t channel;
    std::uint32_t publisher;
    std::uint32_t sequence;  // Among those of its publisher to its channel.
    std::uint32_t owed;      // To how many clients.
  };

  /// What one publisher sends to one subscription is a stream. This is its index in `expected_`.
  std::size_t stream_of(std::uint32_t client, const Message& message) const {
    const std::uint32_t first = first_channel_[client];
    const std::uint32_t nth =
        message.channel + (message.channel < first ? load_.channels : 0) - first;
    if (nth >= load_.subscriptions) return no_stream;
    return (std::size_t{client} * load_.subscriptions + nth) * load_.publishers + message.publisher;
  }
  static constexpr std::size_t no_stream = std::numeric_limits<std::size_t>::max();

  /// Some other message, unless `number` is from oldest_ up to published_.
  Message& at(std::uint64_t number) { return ring_[number & ring_mask_]; }
  void grow_ring();
  /// Enters any delivery. Returns whether it was owed.
  bool judge(std::size_t stream, std::uint64_t number);

  using Gaps = std::map<std::pair<std::size_t, std::uint32_t>, std::uint32_t>;
  Gaps::iterator find_gap(std::size_t stream, std::uint32_t sequence);
  bool fill_gap(std::size_t stream, std::uint32_t sequence);
  void discharge(Message& message, std::uint32_t clients);
  void forget_finished();

  Load load_;
  std::vector<std::uint32_t> first_channel_;  // By client.
  std::vector<std::uint32_t> audience_;       // By channel.
  std::vector<std::uint32_t> sent_;           // By channel and publisher.
  std::vector<std::uint32_t> expected_;       // By stream: one past the highest sequence seen.
  Gaps gaps_;  // From a stream and the end of a run of sequences that it skipped, to their start.

  std::vector<Message> ring_ = std::vector<Message>(1);  // Its size is a power of two.
  std::uint64_t ring_mask_ = 0;
  std::uint64_t oldest_ = 0;
  std::uint64_t published_ = 0;
  std::size_t outstanding_ = 0;
  Faults faults_;
};

}  // namespace gyre::load
