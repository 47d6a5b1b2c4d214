#pragma once

#include <atomic>
#include <cstdint>
#include <forward_list>
#include <memory>
#include <string>

#include "server/hub/delivery.hpp"
#include "server/hub/fanout.hpp"
#include "server/hub/shared_position_check.hpp"
#include "util/lazy.hpp"

namespace gyre {

class ChannelMedium;

/// A channel or a pattern, for as long as it has a subscriber on this node. A node may have one for
/// each user, so what only some channels need is allocated separately.
///
/// Threads: a subscriber may use the members before `subscribers`. The rest belong to the hub,
/// under its lock.
struct LiveChannel {
  /// For a channel that has offsets, a medium or keep_latest_publication, or is a shared poll.
  struct StreamState {
    /// The offset is zero if nothing was sent since the channel opened, or since a gap.
    proto::StreamPosition last_dispatched;
    std::shared_ptr<ChannelMedium> medium;
    std::shared_ptr<const Delivery> latest;
    bool is_shared_poll = false;
  };

  const std::string name;
  /// An id is never reused, even for the same name. With compaction, clients get it in place of the
  /// name.
  const std::int64_t id;

  /// The broker is known to send its events while these two are equal. Each gap advances the first,
  /// because the broker may have lost the subscription itself.
  std::atomic<std::uint32_t> generation = 1;
  std::atomic<std::uint32_t> confirmed_generation = 0;

  // These three and the medium follow the options of the first subscriber, even after a reload.
  const std::unique_ptr<SharedPositionCheck> position_check;  ///< With shared_position_sync.
  const bool keeps_latest = false;
  const bool skips_publications = false;  ///< A broadcast delay sends only the newest.

  const bool is_pattern = false;
  const bool is_map = false;

  std::uint32_t subscribers = 0;  ///< Excludes pending subscriptions and admin tails.
  std::uint64_t sequence = 0;
  std::forward_list<Fanout> fanouts;  ///< One for each loop that has subscribers.
  Lazy<StreamState> stream;
};

}  // namespace gyre
