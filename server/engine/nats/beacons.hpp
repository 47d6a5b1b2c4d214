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

/// Finds losses between NATS servers, which break no node's link. Every node publishes numbered
/// beacons to all, and a number that is missing shows that its other messages may be missing too.
/// Each says how long ago the one before it was sent, which dates the end of the loss. No I/O.
///
/// Threads: one.
class Beacons {
 public:
  /// The time that a beacon may take to arrive. One that is missing, and seems to have been sent no
  /// later than this after a gap was announced, is part of that gap.
  static constexpr std::chrono::milliseconds kTransitTime{500};
  /// Past this many nodes, the one that has been silent for longest is forgotten.
  static constexpr std::size_t kMaxNodes = 4096;

  explicit Beacons(std::string node_id) : node_id_{std::move(node_id)} {}

  /// It is the same until one has been confirmed.
  std::uint64_t next_number() const { return confirmed_ + 1; }
  std::string encode_next(TimePoint now) const;
  void on_beacon_confirmed(std::uint64_t number, TimePoint sent_at);
  void on_publication_confirmed(TimePoint now) { last_publication_ = {confirmed_, now}; }

  /// The link works, for the first time or after an announced gap, through the server of this id.
  void on_link_up(std::string_view server_id, TimePoint now);
  /// The link has moved to this server and lost nothing.
  void on_moved(std::string_view server_id) { server_id_ = server_id; }

  /// The id of the beacon's node, if messages of that node have been lost and nobody knows yet.
  std::optional<std::string_view> find_loss(std::string_view beacon, TimePoint now);

 private:
  /// When something happened, and the number of the last beacon by then.
  struct Stamp {
    std::uint64_t number = 0;
    TimePoint time;
  };

  void forget_quietest();

  const std::string node_id_;
  std::string server_id_;
  std::uint64_t confirmed_ = 0;
  TimePoint confirmed_sent_at_;
  std::optional<Stamp> last_publication_;
  ByName<Stamp> peers_;                    // The last beacon heard from each.
  std::optional<TimePoint> announced_at_;  // When the last gap was, or the start.
};

}  // namespace gyre::nats
