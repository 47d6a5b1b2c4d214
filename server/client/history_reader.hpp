#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <optional>

#include "server/backend/semaphore.hpp"
#include "server/hub/channel_service.hpp"

namespace gyre {

/// Reads history for the clients of one loop, and bounds the bytes that those reads hold between
/// the call to the engine and the reply.
///
/// The size of a page is not known beforehand, so each read takes a permit from a size class. A
/// class of small pages has many permits, and a class of large pages has few. A read starts in the
/// largest class that has a free permit, or else waits for the smallest. If the page turns out too
/// large for its class, it is read again in one that fits.
///
/// Threads: that loop's. Ownership: borrows its arguments.
class HistoryReader {
 public:
  /// How long a read may wait for a permit.
  static constexpr std::chrono::seconds kMaxWait{30};

  struct Result {
    HistoryPage page;
    Permit permit;  ///< Hold it for as long as the page, or what has been made of it.
  };

  /// Making deltas takes many time slices, so only one large page at a time is read for that.
  enum class Purpose { reply, deltas };

  HistoryReader(Loop& loop, const ChannelService& channels) : loop_{loop}, channels_{channels} {}

  /// The query must have `max_bytes`. If the page has publications, the caller resumes in a slice
  /// for Work::query. The channel's name and options outlive the coroutine.
  Async<EngineResult<Result>> read(ChannelRef channel, HistoryQuery query,
                                   Purpose purpose = Purpose::reply);

  /// What read_prefix() reads even if it is over the query's `max_bytes`.
  struct Minimum {
    int publications;
    std::size_t max_bytes;
  };

  /// As read(), but if the engine gives up at `max_bytes`, it asks for fewer publications.
  Async<EngineResult<Result>> read_prefix(ChannelRef channel, HistoryQuery query, Minimum minimum,
                                          Purpose purpose);

  /// Gives a permit for a reply that holds the results of several reads until it is complete.
  Async<EngineResult<Permit>> admit_combined_reply() { return acquire(combined_replies_); }

  /// For one page of a map.
  Async<EngineResult<Permit>> admit_map_page() { return acquire(map_pages_); }

  // There are few permits for these two, because the engine answers other clients only after the
  // reads that are ahead of theirs. They are separate so that no reply waits for the replays.

  /// For reading many publications into the result of a recovery.
  Async<EngineResult<Permit>> admit_long_recovery() { return acquire(long_recoveries_); }
  /// For one page of a replay. Each client waits at most once, so the wait has no timeout.
  Async<Expected<Permit, Semaphore::Error>> admit_replay() {
    return replays_.acquire(loop_, std::nullopt);
  }

 private:
  static constexpr std::size_t kConcurrentLongReads = 8;
  static constexpr std::size_t kConcurrentMapPages = 32;
  static constexpr std::size_t kNoLimit = Semaphore::kNoLimit;
  static constexpr std::size_t kSmallBytes = std::size_t{64} << 10;
  static constexpr std::size_t kMediumBytes = std::size_t{1} << 20;
  static constexpr MemoryShare kBytesPerClass{128, 16 * memory_shares::kMiB};

  struct SizeClass {
    bool serves(Purpose purpose) const { return takes_deltas || purpose != Purpose::deltas; }

    std::size_t max_bytes;
    bool takes_deltas;
    Semaphore permits;
  };

  static std::size_t permits_for(std::size_t bytes) {
    return std::max<std::size_t>(kBytesPerClass.bytes() / bytes, 1);
  }
  SizeClass& smallest_that_fits(std::size_t bytes, Purpose purpose);
  SizeClass& largest_free(Purpose purpose);
  Async<EngineResult<Permit>> acquire(Semaphore& permits);

  Loop& loop_;
  const ChannelService& channels_;
  // Each wait belongs to a command, so the limits on commands in progress bound their number.
  std::array<SizeClass, 3> size_classes_{
      {{kSmallBytes, true, {permits_for(kSmallBytes), kNoLimit}},
       {kMediumBytes, false, {permits_for(kMediumBytes), kNoLimit}},
       {kNoLimit, true, {1, kNoLimit}}}};
  Semaphore combined_replies_{permits_for(kMediumBytes), kNoLimit};
  Semaphore long_recoveries_{kConcurrentLongReads, kNoLimit};
  Semaphore map_pages_{kConcurrentMapPages, kNoLimit};
  Semaphore replays_{kConcurrentLongReads, kNoLimit};
};

}  // namespace gyre
