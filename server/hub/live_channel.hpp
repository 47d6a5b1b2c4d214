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

/// A channel, for as long as it has a subscriber on this node.
///
/// Threads: a subscriber may use the constants, `confirmed` and `position_check`; the rest are the
/// hub's, under its lock.
struct LiveChannel {
  const std::string name;
  // As its first subscriber's options had it. A reload changes neither these nor the medium.
  const bool keeps_latest;
  const bool skips;  ///< It has a broadcast delay.
  /// Never used twice, even for the same name. Clients that agree to compaction see it.
  const std::int64_t id;

  std::atomic<bool> confirmed = false;  ///< The broker sends its events.
  SharedPositionCheck position_check;

  std::size_t subscribers = 0;  ///< Those counted in: not one still on its way, nor an onlooker.
  std::vector<Loop*> loops;
  std::uint64_t sequence = 0;
  std::shared_ptr<ChannelMedium> medium;
  std::shared_ptr<const Delivery> latest;  ///< With keep_latest_publication.
};

}  // namespace gyre
