#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "server/runtime/clock.hpp"
#include "util/sharded.hpp"

namespace gyre::nats {

/// Detects messages that were lost between NATS servers, which no node's connection would show.
/// Every node publishes numbered beacons to all. A missing number means that the node's other
/// messages may be missing too. Each beacon also says how long ago the previous one was sent, which
/// dates the end of the loss.
///
/// This class does no I/O. Threads: one.
class LossDetector {
 public:
  /// How long a beacon may take to arrive. A missing beacon that was sent no later than this after
  /// a gap was announced is covered by that gap.
  static constexpr std::chrono::milliseconds kTransitTime{500};
  /// Beyond this many nodes, the one that has been silent longest is forgotten.
  static constexpr std::size_t kMaxNodes = 4096;

  explicit LossDetector(std::string node_id) : node_id_{std::move(node_id)} {}

  /// The number stays the same until a beacon with it has been confirmed.
  std::uint64_t next_number() const { return confirmed_ + 1; }
  std::string encode_next(TimePoint now) const;
  void on_beacon_confirmed(std::uint64_t number, TimePoint sent_at);
  void on_publication_confirmed(TimePoint now) { last_publication_ = {confirmed_, now}; }

  /// The client is connected to this server, for the first time or after an announced gap.
  void on_connected(std::string_view server_id, TimePoint now);
  /// The client has moved to this server without losing messages.
  void on_moved(std::string_view server_id) { server_id_ = server_id; }

  /// Returns the id of the beacon's node if its messages have been lost and no gap covers that yet.
  std::optional<std::string_view> find_loss(std::string_view beacon, TimePoint now);

 private:
  /// A time, and the number of the last beacon at that time.
  struct NumberedTime {
    std::uint64_t number = 0;
    TimePoint time;
  };

  const std::string node_id_;
  std::string server_id_;
  std::uint64_t confirmed_ = 0;
  TimePoint confirmed_sent_at_;
  std::optional<NumberedTime> last_publication_;
  ByName<NumberedTime> peers_;             // The last beacon from each node.
  std::optional<TimePoint> announced_at_;  // When the last gap was announced, or the start.
};

}  // namespace gyre::nats
