#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string_view>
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
  std::uint64_t disconnects = 0;  // Clients that the server closed or unsubscribed.
  std::uint64_t refused = 0;      // Messages that the server did not accept.
  std::uint64_t unsent = 0;       // Messages that were still waiting for a publisher at the end.

  bool operator==(const Faults&) const = default;
};

/// Every count of Faults, with its name in the reports.
inline constexpr auto fault_counts =
    std::to_array<std::pair<std::string_view, std::uint64_t Faults::*>>({
        {"lost", &Faults::lost},
        {"duplicated", &Faults::duplicated},
        {"reordered", &Faults::reordered},
        {"corrupt", &Faults::corrupt},
        {"disconnects", &Faults::disconnects},
        {"refused", &Faults::refused},
        {"unsent", &Faults::unsent},
    });

/// Tracks which clients still wait for each message, and checks each delivery.
///
/// The order that it checks: a client gets the messages that one publisher sent to one channel in
/// the order in which they were sent. Any other two messages may come in either order.
///
/// A message is forgotten once it and all before it have reached everyone.
class DeliveryChecker {
 public:
  /// The most messages that it remembers.
  static constexpr std::size_t capacity = 4'000'000;

  explicit DeliveryChecker(const Load& load);

  /// The channel of a client's `nth` subscription.
  std::uint32_t channel_of(std::uint32_t client, std::uint32_t nth) const;

  /// Records a message and returns its number. Numbers start at 0.
  std::uint64_t publish(std::uint32_t channel, std::uint32_t publisher, Time scheduled);
  /// The server did not accept it, so no client waits for it.
  void refuse(std::uint64_t number);

  /// Returns when the message was scheduled, if the client was still waiting for it.
  std::optional<Time> receive(std::uint32_t client, std::uint64_t number) {
    Message& message = at(number);
    const std::size_t stream = stream_of(client, message);
    // Nearly always it is the next of its stream, and other clients still wait for it.
    if (number >= oldest_ && number < published_ && stream != no_stream && message.awaited_by > 1 &&
        message.sequence == expected_[stream]) {
      ++expected_[stream];
      --message.awaited_by;
    } else if (!check_delivery(stream, number)) {
      return std::nullopt;
    }
    return message.scheduled;
  }
  void receive_damaged() { ++faults_.corrupt; }
  /// Counts what the client was waiting for as lost, and expects nothing more of it.
  void disconnect(std::uint32_t client);

  std::uint64_t published() const { return published_; }
  bool full() const { return published_ - oldest_ >= capacity; }
  /// How many messages have yet to reach all their subscribers.
  std::size_t outstanding() const { return outstanding_; }
  /// Deliveries that are still awaited count as lost.
  Faults faults() const;

 private:
  struct Message {
    Time scheduled;
    std::uint32_t channel;
    std::uint32_t publisher;
    std::uint32_t sequence;    // Among those of its publisher to its channel.
    std::uint32_t awaited_by;  // How many clients have yet to get it.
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

  /// Returns an unrelated message unless `number` is in [oldest_, published_).
  Message& at(std::uint64_t number) { return ring_[number & ring_mask_]; }
  void grow_ring();
  /// The general case of receive(). Returns whether the client was waiting for the message.
  bool check_delivery(std::size_t stream, std::uint64_t number);

  using Gaps = std::map<std::pair<std::size_t, std::uint32_t>, std::uint32_t>;
  Gaps::iterator find_gap(std::size_t stream, std::uint32_t sequence);
  bool fill_gap(std::size_t stream, std::uint32_t sequence);
  void stop_awaiting(Message& message, std::uint32_t clients);
  void forget_finished();

  Load load_;
  std::vector<std::uint32_t> first_channel_;      // By client.
  std::vector<std::uint32_t> subscriber_counts_;  // By channel.
  std::vector<std::uint32_t> sent_;               // By channel and publisher.
  std::vector<std::uint32_t> expected_;           // By stream: one past the highest sequence seen.
  // Ranges of sequences that a stream has skipped: from the stream and a range's end to its start.
  Gaps gaps_;

  std::vector<Message> ring_ = std::vector<Message>(1);  // Its size is a power of two.
  std::uint64_t ring_mask_ = 0;
  std::uint64_t oldest_ = 0;
  std::uint64_t published_ = 0;
  std::size_t outstanding_ = 0;
  Faults faults_;
};

}  // namespace gyre::load
