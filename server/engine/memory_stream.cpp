#include "server/engine/memory_stream.hpp"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <utility>

namespace gyre {
namespace {

TimePoint after(TimePoint now, std::chrono::seconds ttl) { return now + capped_ttl(ttl); }

std::size_t weight_of(const proto::Publication& publication) {
  constexpr std::size_t kOverhead = 80;  // Its counts, its place in the buffer, the allocator's.
  constexpr std::size_t kTagOverhead = 112;  // A node of the map.
  const std::size_t spare = publication.data.capacity() - publication.data.size();
  return sizeof publication + kOverhead + spare + kTagOverhead * publication.tags.size() +
         publication.content_bytes();
}

}  // namespace

MemoryStream::MemoryStream() { top_.epoch = new_epoch(); }

SharedPublication MemoryStream::newest() const {
  return publications_.empty() ? nullptr : publications_.back();
}

void MemoryStream::append(std::shared_ptr<proto::Publication> publication,
                          const PublishOptions& options, TimePoint now) {
  make_room(options.retention.size);
  version_.advance(publication->version, options.version_epoch);
  ++top_.offset;
  place_in_stream(*publication, top_);
  bytes_ += weight_of(*publication);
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
  bytes_ = 0;
  Publications taken;
  taken.swap(publications_);
  return taken;
}

SharedPublication MemoryStream::take_oldest() {
  SharedPublication oldest = std::move(publications_.front());
  publications_.pop_front();
  bytes_ -= weight_of(*oldest);
  if (publications_.size() < publications_.capacity() / 4) {
    publications_.set_capacity(2 * publications_.size());
  }
  return oldest;
}

// Most channels never fill their history, so the buffer grows with use.
void MemoryStream::make_room(std::size_t history_size) {
  while (publications_.size() >= history_size) take_oldest();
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
