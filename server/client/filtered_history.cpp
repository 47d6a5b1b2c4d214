#include "server/client/filtered_history.hpp"

#include <optional>
#include <utility>

#include "server/client/reply_size.hpp"

namespace gyre {

Async<EngineResult<HistoryReader::Result>> read_filtered_history(HistoryReader& reader,
                                                                 ChannelRef channel,
                                                                 HistoryQuery query,
                                                                 const TagFilters& filters,
                                                                 std::size_t max_reply_bytes) {
  constexpr int kPublicationsPerRead = 128;
  auto admitting = reader.admit_combined_reply();
  EngineResult<Permit> permit = co_await admitting;
  if (!permit) co_return std::move(permit.error());

  const int limit = std::exchange(query.limit, kPublicationsPerRead);
  std::optional<HistoryPage> result;  // It has the stream's position as of the first read.
  for (bool has_more = true; has_more;) {
    auto reading = reader.read(channel, query);
    auto read = co_await reading;
    if (!read) co_return read;
    if (read->page.gave_up_at_bytes) {
      if (query.limit == 1) co_return read;
      query.limit /= 2;
      continue;
    }
    if (result && !read->page.continues(result->top)) {
      co_return EngineError{"the stream got another epoch while it was being read"};
    }

    const Publications batch = std::exchange(read->page.publications, {});
    if (!result) result = std::move(read->page);
    Publications& kept = result->publications;
    has_more = std::ssize(batch) == query.limit;
    for (const SharedPublication& publication : batch) {
      if (publication->offset > result->top.offset || std::ssize(kept) == limit) break;
      if (filters.pass(*publication)) kept.push_back(publication);
    }
    has_more = has_more && std::ssize(kept) != limit && reply_bytes(kept) <= max_reply_bytes &&
               (query.reverse || batch.back()->offset < result->top.offset);
    if (has_more) query.since = {batch.back()->offset, result->top.epoch};
  }
  co_return HistoryReader::Result{std::move(*result), std::move(*permit)};
}

}  // namespace gyre
