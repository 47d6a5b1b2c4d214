#include "server/session/recovery.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "proto/filter.hpp"

namespace gyre {

HistoryQuery Recovery::query() const {
  if (mode == config::RecoveryMode::stream) return {.limit = limit, .since = since};
  return {.limit = filter != nullptr ? limit : 1, .reverse = true, .compare_with = since};
}

std::optional<Publications> Recovery::missed(const HistoryPage& page) const {
  const proto::StreamPosition& top = page.top;
  const Publications& read = page.publications;
  const auto wanted = [this](const SharedPublication& publication) {
    return filter == nullptr || proto::matches(*filter, *publication->tags);
  };

  if (page.may_be_incomplete || page.gave_up_at_bytes) return std::nullopt;
  if (mode == config::RecoveryMode::cache) {
    if (since.offset > 0 && since.offset == top.offset && page.continues(since))
      return Publications{};
    const auto newest = std::ranges::find_if(read, wanted);
    if (newest == read.end()) return std::nullopt;
    return Publications{*newest};
  }

  if (!since.epoch.empty() && !page.continues(since)) return std::nullopt;
  if (since.offset > top.offset || read.size() != top.offset - since.offset) return std::nullopt;
  Publications publications;
  std::ranges::copy_if(read, std::back_inserter(publications), wanted);
  return publications;
}

std::string_view Recovery::why_failed(const HistoryPage& page) const {
  const proto::StreamPosition& top = page.top;
  const Publications& read = page.publications;
  if (page.gave_up_at_bytes) return "it missed far more than channel.max_publication_size";
  if (page.may_be_incomplete) {
    return "a node has not followed to Redis's new master, and may have published through the old "
           "one";
  }
  if (mode == config::RecoveryMode::cache) {
    return read.empty() ? "history holds no publication"
                        : "no publication that was read matches the tag filter";
  }
  if (!since.epoch.empty() && !page.continues(since)) return "the stream has another epoch now";
  if (since.offset > top.offset) return "the client's offset is past the top of the stream";
  if (limit >= 0 && std::cmp_greater(top.offset - since.offset, limit)) {
    return "it missed more publications than client.recovery_max_publication_limit";
  }
  return "history no longer holds all that it missed: see history_size, history_ttl and "
         "channel.history_memory_limit";
}

Async<bool> chain_deltas(Loop& loop, Dialect dialect, Publications& publications,
                         std::size_t max_bytes) {
  SharedPublication base;
  std::size_t bytes = 0;
  for (SharedPublication& publication : publications) {
    co_await MaybeYield{loop, Work::query};
    const auto delta = base ? useful_delta(*base->data, *publication->data) : std::nullopt;
    base = std::exchange(publication, for_delta_subscriber(dialect, *publication, delta));
    if (!publication) co_return false;
    bytes += publication->data->size();
    if (bytes > max_bytes) break;
  }
  co_return true;
}

}  // namespace gyre
