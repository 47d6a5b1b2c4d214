#include "server/engine/memory/stream.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <utility>

#include "util/strings.hpp"

namespace gyre {
namespace {

constexpr int kEpochBase = 36;

TimePoint after(TimePoint now, std::chrono::seconds ttl) { return now + capped_ttl(ttl); }

}  // namespace

std::string format_epoch(std::uint64_t number) {
  std::array<char, 13> text{};
  return {text.begin(), std::to_chars(text.begin(), text.end(), number, kEpochBase).ptr};
}

std::optional<std::uint64_t> parse_epoch(std::string_view epoch) {
  return parse_integer<std::uint64_t>(epoch, kEpochBase);
}

SharedPublication MemoryStream::newest() const {
  return publications_.empty() ? nullptr : publications_.back();
}

void MemoryStream::append(std::shared_ptr<proto::Publication> publication,
                          const PublishOptions& options, TimePoint now) {
  fit_buffer(options.retention.size);
  version_.advance(publication->version, options.version_epoch);
  ++top_.offset;
  place_in_stream(*publication, top_);
  publications_.push_back(std::move(publication));

  publications_expire_at_ = after(now, options.retention.ttl);
  keep_alive(options.retention.meta_ttl, now);
}

void MemoryStream::read(const HistoryQuery& query, HistoryPage& page) const {
  const std::uint64_t trimmed = top_.offset - publications_.size();
  const OffsetRange range = select_offsets(query, page, trimmed);
  const auto first = publications_.begin() + static_cast<std::ptrdiff_t>(range.after - trimmed);
  page.publications.assign(first, first + static_cast<std::ptrdiff_t>(range.size()));
  if (query.reverse) std::ranges::reverse(page.publications);
}

MemoryStream::Publications MemoryStream::take_publications() {
  publications_expire_at_ = {};
  Publications taken;
  taken.swap(publications_);
  return taken;
}

SharedPublication MemoryStream::take_oldest() {
  SharedPublication oldest = std::move(publications_.front());
  publications_.pop_front();
  if (publications_.size() < publications_.capacity() / 4) {
    publications_.set_capacity(2 * publications_.size());
  }
  return oldest;
}

// Most channels never fill their history, so the buffer grows with use.
void MemoryStream::fit_buffer(std::size_t history_size) {
  const std::size_t capacity = publications_.capacity();
  if (capacity > history_size) {
    publications_.rset_capacity(history_size);
  } else if (capacity < history_size && publications_.full()) {
    publications_.set_capacity(std::clamp<std::size_t>(2 * capacity, 1, history_size));
  }
}

void MemoryStream::keep_alive(std::chrono::seconds meta_ttl, TimePoint now) {
  const auto ttl = top_.offset == 0 ? empty_stream_ttl(meta_ttl) : meta_ttl_or_default(meta_ttl);
  expires_at_ = std::max(after(now, ttl), publications_expire_at_);
}

}  // namespace gyre
