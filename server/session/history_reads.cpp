#include "server/session/history_reads.hpp"

#include <algorithm>
#include <utility>

#include "server/session/pacing.hpp"

namespace gyre {
namespace {

std::size_t bytes_read(const HistoryPage& page) {
  std::size_t bytes = page.gave_up_at_bytes.value_or(0);
  for (const SharedPublication& publication : page.publications)
    bytes += publication->payload_bytes();
  return bytes;
}

}  // namespace

Async<EngineResult<HistoryReads::Read>> HistoryReads::read(ChannelRef channel, HistoryQuery query,
                                                           Purpose purpose) {
  const std::size_t max_bytes = query.max_bytes;
  for (Lane* lane = &first_lane(purpose);;) {
    EngineResult<Permit> permit = Permit{};
    if (query.limit != 0) permit = co_await acquire(lane->permits);
    if (!permit) co_return std::move(permit.error());

    query.max_bytes = std::min(lane->max_bytes, max_bytes);
    auto reading = paced(loop_, Work::query, channels_.history(loop_, channel, query));
    EngineResult<HistoryPage> page = co_await reading;
    if (!page) co_return std::move(page.error());

    if (const std::size_t bytes = bytes_read(*page);
        bytes > query.max_bytes && query.max_bytes < max_bytes) {
      lane = &lane_for(bytes, purpose);
      continue;
    }
    if (!page->publications.empty()) co_await MaybeYield{loop_, Work::query};
    co_return Read{std::move(*page), std::move(*permit)};
  }
}

HistoryReads::Lane& HistoryReads::lane_for(std::size_t bytes, Purpose purpose) {
  return *std::ranges::find_if(lanes_, [&](const Lane& lane) {
    return bytes <= lane.max_bytes && (lane.takes_deltas || purpose != Purpose::deltas);
  });
}

HistoryReads::Lane& HistoryReads::first_lane(Purpose purpose) {
  Lane* largest = &lanes_.front();
  for (Lane& lane : lanes_) {
    if (lane.permits.has_free() && (lane.takes_deltas || purpose != Purpose::deltas))
      largest = &lane;
  }
  return *largest;
}

Async<EngineResult<Permit>> HistoryReads::acquire(Semaphore& permits) {
  auto acquiring = paced(loop_, Work::query, permits.acquire(loop_, kMaxWait));
  auto permit = co_await acquiring;
  if (!permit) co_return EngineError{"not read: other clients' reads kept it waiting for 30 s"};
  co_return std::move(*permit);
}

}  // namespace gyre
