#include "server/engine/stream_rules.hpp"

namespace gyre {

void place_in_stream(proto::Publication& publication, const proto::StreamPosition& position) {
  publication.offset = position.offset;
  if (position.offset == 1) publication.epoch = position.epoch;
}

bool StreamVersion::supersedes(std::uint64_t version, std::string_view version_epoch) const {
  const bool comparable = version_epoch.empty() || version_epoch == epoch;
  return version != 0 && comparable && version <= number;
}

void StreamVersion::advance(std::uint64_t version, std::string_view version_epoch) {
  if (version == 0) return;
  number = version;
  epoch = version_epoch;
}

OffsetRange select_offsets(const HistoryQuery& query, const HistoryPage& page,
                           std::uint64_t trimmed) {
  const proto::StreamPosition& top = page.top;
  OffsetRange range{trimmed, top.offset};
  if (const auto& since = query.since) {
    const OffsetRange none{trimmed, trimmed};
    if (!since->epoch.empty() && !page.continues(*since)) return none;
    if (query.reverse) {
      if (since->offset == 0 || since->offset - 1 > top.offset) return none;
      range.through = std::max(since->offset - 1, trimmed);
    } else {
      range.after = std::clamp(since->offset, trimmed, top.offset);
    }
  }

  if (query.limit < 0) return range;
  const std::uint64_t count = std::min(range.size(), static_cast<std::uint64_t>(query.limit));
  if (query.reverse) return {range.through - count, range.through};
  return {range.after, range.after + count};
}

}  // namespace gyre
