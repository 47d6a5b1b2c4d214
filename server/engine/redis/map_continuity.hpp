#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "proto/messages.hpp"
#include "server/runtime/clock.hpp"

namespace gyre::redis {

/// Notices when the subscribers of an ephemeral map have missed something: a change was lost on its
/// way, or Redis has lost the map. Clients have no position in such a map, so the node follows the
/// one that it has in Redis.
///
/// This class does no I/O. Threads: one at a time.
class MapContinuity {
 public:
  /// A change that a read has shown must arrive within this time.
  static constexpr std::chrono::seconds kTimeToArrive{5};

  // These two return false if something is missing. Start with a new object after that.

  [[nodiscard]] bool on_change(const proto::StreamPosition& position) {
    if (last_.epoch.empty()) last_ = position;
    if (position.epoch != last_.epoch || position.offset > last_.offset + 1) return false;
    last_.offset = std::max(last_.offset, position.offset);
    return true;
  }

  [[nodiscard]] bool on_read(const proto::StreamPosition& top, TimePoint now) {
    if (last_.epoch.empty()) last_ = top;
    if (top.epoch != last_.epoch) return false;
    if (last_.offset < awaited_offset_) return now < awaited_until_;
    awaited_offset_ = top.offset;
    awaited_until_ = now + kTimeToArrive;
    return true;
  }

 private:
  proto::StreamPosition last_;
  std::uint64_t awaited_offset_ = 0;
  TimePoint awaited_until_;
};

}  // namespace gyre::redis
