#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>

#include "server/backend/semaphore.hpp"
#include "server/hub/channel_service.hpp"

namespace gyre {

/// Reads history for the clients of one loop, and bounds the bytes that those reads hold between
/// the call to the engine and the reply.
///
/// The size of a page is not known beforehand, so reads go in lanes: many at once that may be
/// small, fewer that may be larger. A read starts in the largest lane that is free, or else waits
/// for the smallest. If the page is too large for its lane, it is read again in one that fits.
///
/// Threads: that loop's. Ownership: borrows its arguments.
class HistoryReads {
 public:
  /// How long a read may wait for a place in a lane.
  static constexpr std::chrono::seconds kMaxWait{30};

  struct Read {
    HistoryPage page;
    Permit permit;  ///< Hold it for as long as the page, or what has been made of it.
  };

  /// Making deltas takes many time slices, so only one large page at a time is read for that.
  enum class Purpose { reply, deltas };

  HistoryReads(Loop& loop, const ChannelService& channels) : loop_{loop}, channels_{channels} {}

  /// The query must have `max_bytes`. If there are publications, it ends in a slice for
  /// Work::query. The channel's name and options outlive the coroutine.
  Async<EngineResult<Read>> read(ChannelRef channel, HistoryQuery query,
                                 Purpose purpose = Purpose::reply);

  /// For a reply that is put together from several reads, and holds their results meanwhile.
  Async<EngineResult<Permit>> admit_long_reply() { return acquire(long_replies_); }

 private:
  static constexpr std::size_t kNoLimit = Semaphore::kNoLimit;
  static constexpr std::size_t kSmallBytes = std::size_t{64} << 10;
  static constexpr std::size_t kMediumBytes = std::size_t{1} << 20;
  static constexpr MemoryShare kLaneBytes{128, 16 * memory_shares::kMiB};

  struct Lane {
    std::size_t max_bytes;
    bool takes_deltas;
    Semaphore permits;
  };

  static std::size_t places_for(std::size_t bytes) {
    return std::max<std::size_t>(kLaneBytes.bytes() / bytes, 1);
  }
  Lane& lane_for(std::size_t bytes, Purpose purpose);
  Lane& first_lane(Purpose purpose);
  Async<EngineResult<Permit>> acquire(Semaphore& permits);

  Loop& loop_;
  const ChannelService& channels_;
  // Each wait belongs to a command, so the limits on commands in progress bound their number.
  std::array<Lane, 3> lanes_{{{kSmallBytes, true, {places_for(kSmallBytes), kNoLimit}},
                              {kMediumBytes, false, {places_for(kMediumBytes), kNoLimit}},
                              {kNoLimit, true, {1, kNoLimit}}}};
  Semaphore long_replies_{places_for(kMediumBytes), kNoLimit};
};

}  // namespace gyre
