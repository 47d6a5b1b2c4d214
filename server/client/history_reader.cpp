#include "server/client/history_reader.hpp"

#include <algorithm>
#include <utility>

#include "server/client/pacing.hpp"

namespace gyre {
namespace {

std::size_t bytes_read(const HistoryPage& page) {
  std::size_t bytes = page.gave_up_at_bytes.value_or(0);
  for (const SharedPublication& publication : page.publications) {
    bytes += publication->payload_bytes();
  }
  return bytes;
}

}  // namespace

Async<EngineResult<HistoryReader::Result>> HistoryReader::read(ChannelRef channel,
                                                               HistoryQuery query,
                                                               Purpose purpose) {
  const std::size_t max_bytes = query.max_bytes;
  for (SizeClass* size_class = &largest_free(purpose);;) {
    EngineResult<Permit> permit = Permit{};
    if (query.limit != 0) permit = co_await acquire(size_class->permits);
    if (!permit) co_return std::move(permit.error());

    query.max_bytes = std::min(size_class->max_bytes, max_bytes);
    auto reading = paced(loop_, Work::query, channels_.history(loop_, channel, query));
    EngineResult<HistoryPage> page = co_await reading;
    if (!page) co_return std::move(page.error());

    if (const std::size_t bytes = bytes_read(*page);
        bytes > query.max_bytes && query.max_bytes < max_bytes) {
      size_class = &smallest_that_fits(bytes, purpose);
      continue;
    }
    if (!page->publications.empty()) co_await MaybeYield{loop_, Work::query};
    co_return Result{std::move(*page), std::move(*permit)};
  }
}

Async<EngineResult<HistoryReader::Result>> HistoryReader::read_prefix(ChannelRef channel,
                                                                      HistoryQuery query,
                                                                      Minimum minimum,
                                                                      Purpose purpose) {
  for (;; query.limit = std::max(query.limit / 4, minimum.publications)) {
    const bool is_minimum = query.limit <= minimum.publications;
    if (is_minimum) query.max_bytes = minimum.max_bytes;
    auto reading = read(channel, query, purpose);
    auto result = co_await reading;
    if (!result || !result->page.gave_up_at_bytes || is_minimum) co_return result;
  }
}

HistoryReader::SizeClass& HistoryReader::smallest_that_fits(std::size_t bytes, Purpose purpose) {
  return *std::ranges::find_if(size_classes_, [&](const SizeClass& size_class) {
    return bytes <= size_class.max_bytes && size_class.serves(purpose);
  });
}

HistoryReader::SizeClass& HistoryReader::largest_free(Purpose purpose) {
  SizeClass* largest = &size_classes_.front();
  for (SizeClass& size_class : size_classes_) {
    if (size_class.permits.has_free() && size_class.serves(purpose)) largest = &size_class;
  }
  return *largest;
}

Async<EngineResult<Permit>> HistoryReader::acquire(Semaphore& permits) {
  auto acquiring = paced(loop_, Work::query, permits.acquire(loop_, kMaxWait));
  auto permit = co_await acquiring;
  if (!permit) co_return EngineError{"not read: other clients' reads kept it waiting for 30 s"};
  co_return std::move(*permit);
}

}  // namespace gyre
