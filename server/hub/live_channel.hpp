#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "server/hub/delivery.hpp"
#include "server/hub/shared_position_check.hpp"
#include "server/runtime/loop.hpp"

namespace gyre {

class ChannelMedium;
class GapNotifier;

/// A channel, for as long as it has a subscriber on this node.
///
/// Threads: a subscriber may use the members before `subscribers`. The rest belong to the hub,
/// under its lock.
struct LiveChannel {
  const std::string name;
  // These two and the medium follow the first subscriber's options. A reload does not change them.
  const bool keeps_latest;
  const bool skips_publications;  ///< A broadcast delay sends only the newest.
  /// An id is never reused, even for the same name. With compaction, clients get it in place of the
  /// name.
  const std::int64_t id;
  GapNotifier& gap_notifier;

  /// The broker is known to send its events while these two are equal. Each gap advances the first,
  /// because the broker may have lost the subscription itself.
  std::atomic<std::uint32_t> generation = 1;
  std::atomic<std::uint32_t> confirmed_generation = 0;
  SharedPositionCheck position_check;

  std::size_t subscribers = 0;  ///< Completed subscriptions. Excludes pending ones and admin tails.
  std::vector<Loop*> loops;
  std::uint64_t sequence = 0;
  /// The offset is zero if nothing was sent since the channel opened, or since a gap.
  proto::StreamPosition last_dispatched;
  std::shared_ptr<ChannelMedium> medium;
  std::shared_ptr<const Delivery> latest;  ///< With keep_latest_publication.
};

}  // namespace gyre
