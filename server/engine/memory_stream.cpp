#include "server/engine/memory_stream.hpp"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <utility>

namespace gyre {
namespace {

TimePoint after(TimePoint now, std::chrono::seconds ttl) { return now + capped_ttl(ttl); }

}  // namespace

MemoryStream::MemoryStream() { top_.epoch = new_epoch(); }

SharedPublication MemoryStream::newest() const {
  return publications_.empty() ? nullptr : publications_.back();
}

void MemoryStream::append(std::shared_ptr<proto::Publication> publication,
                          const PublishOptions& options, TimePoint now) {
  make_room(options.retention.size);
  version_.advance(publication->version, options.version_epoch);
  publication->offset = ++top_.offset;
  // Whoever subscribed before the stream existed learns its epoch from this one.
  if (top_.offset == 1) publication->epoch = top_.epoch;
  publications_.push_back(std::move(publication));

  publications_end_ = after(now, options.retention.ttl);
  keep_alive(options.retention.meta_ttl, now);
}

std::vector<SharedPublication> MemoryStream::read(const HistoryQuery& query, TimePoint now) {
  keep_alive(query.meta_ttl, now);

  const std::uint64_t trimmed = top_.offset - publications_.size();
  const OffsetRange range = select_offsets(query, top_, trimmed);
  const auto first = publications_.begin() + static_cast<std::ptrdiff_t>(range.after - trimmed);
  const auto last = first + static_cast<std::ptrdiff_t>(range.size());
  if (query.reverse) return {std::make_reverse_iterator(last), std::make_reverse_iterator(first)};
  return {first, last};
}

MemoryStream::Publications MemoryStream::take_publications() {
  publications_end_ = {};
  Publications taken;
  taken.swap(publications_);
  return taken;
}

// Most channels never fill their history, so the buffer grows with use. At full size a push
// overwrites the oldest.
void MemoryStream::make_room(std::size_t history_size) {
  const std::size_t capacity = publications_.capacity();
  if (capacity > history_size) {
    publications_.rset_capacity(history_size);
  } else if (capacity < history_size && publications_.full()) {
    publications_.set_capacity(std::clamp<std::size_t>(2 * capacity, 1, history_size));
  }
}

void MemoryStream::keep_alive(std::chrono::seconds meta_ttl, TimePoint now) {
  ends_ = std::max(after(now, meta_ttl_or_default(meta_ttl)), publications_end_);
}

}  // namespace gyre
