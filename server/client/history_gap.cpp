#include "server/client/history_gap.hpp"

#include <algorithm>
#include <utility>

#include "proto/event_id.hpp"

namespace gyre {

std::optional<HistoryGap> find_gap(const HistoryPage& page, const proto::StreamPosition& since,
                                   int limit) {
  const std::uint64_t top = page.top.offset;
  if (since == proto::kUnknownPosition) {
    return HistoryGap{"the event id is damaged, or lacks the channel", top};
  }
  // After a failover or a restore, the new epoch may hold publications that the client has had.
  if (!since.epoch.empty() && !page.continues(since)) {
    return HistoryGap{"the stream has another epoch now", top};
  }
  if (since.offset > top) {
    return HistoryGap{"the client's offset is past the top of the stream", top};
  }

  const auto& read = page.publications;
  const std::uint64_t resume_after =
      read.empty() ? top : std::max(since.offset, read.front()->offset - 1);
  if (limit >= 0 && std::cmp_greater(top - since.offset, limit)) {
    return HistoryGap{"it missed more publications than client.recovery_max_publication_limit",
                      std::max(top - static_cast<std::uint64_t>(limit), resume_after)};
  }
  if (const auto reason = check_usable(page)) return HistoryGap{*reason, resume_after};
  if (resume_after == since.offset) return std::nullopt;
  return HistoryGap{
      "history no longer holds all that it missed: see history_size, history_ttl and "
      "channel.history_memory_limit",
      resume_after};
}

std::optional<std::string_view> check_usable(const HistoryPage& page) {
  if (page.gave_up_at_bytes) return "it missed far more than channel.max_publication_size";
  if (!page.may_be_incomplete) return std::nullopt;
  return "a node has not followed to Redis's new master, and may have published through the old "
         "one";
}

}  // namespace gyre
