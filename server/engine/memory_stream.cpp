#include "server/engine/memory_stream.hpp"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "server/runtime/random.hpp"

namespace gyre {
namespace {

constexpr std::size_t kEpochLength = 8;
constexpr std::chrono::seconds kDefaultMetaTtl = std::chrono::days{30};

// A TimePoint overflows after 292 years, which a configured "forever" can reach.
TimePoint after(TimePoint now, std::chrono::seconds ttl) {
  return now + std::min<std::chrono::seconds>(ttl, std::chrono::years{100});
}

}  // namespace

MemoryStream::MemoryStream() { top_.epoch = random_letters(kEpochLength); }

SharedPublication MemoryStream::newest() const {
  return publications_.empty() ? nullptr : publications_.back();
}

bool MemoryStream::supersedes(std::uint64_t version, std::string_view version_epoch) const {
  const bool comparable = version_epoch.empty() || version_epoch == version_epoch_;
  return version != 0 && comparable && version <= version_;
}

void MemoryStream::append(std::shared_ptr<proto::Publication> publication,
                          const PublishOptions& options, TimePoint now) {
  make_room(options.retention.size);
  if (publication->version != 0) {
    version_ = publication->version;
    version_epoch_ = options.version_epoch;
  }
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
  // How many of those kept have this offset or a lower one.
  const auto kept_through = [&](std::uint64_t offset) {
    return static_cast<std::ptrdiff_t>(std::clamp(offset, trimmed, top_.offset) - trimmed);
  };

  std::ptrdiff_t first = 0;
  std::ptrdiff_t last = std::ssize(publications_);
  if (const auto& since = query.since) {
    if (!since->epoch.empty() && since->epoch != top_.epoch) return {};
    if (query.reverse) {
      if (since->offset == 0 || since->offset - 1 > top_.offset) return {};
      last = kept_through(since->offset - 1);
    } else {
      first = kept_through(since->offset);
    }
  }

  std::ptrdiff_t count = last - first;
  if (query.limit >= 0) count = std::min<std::ptrdiff_t>(count, query.limit);
  if (query.reverse) {
    const auto from = publications_.rend() - last;
    return {from, from + count};
  }
  const auto from = publications_.begin() + first;
  return {from, from + count};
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
  if (meta_ttl == std::chrono::seconds::zero()) meta_ttl = kDefaultMetaTtl;
  ends_ = std::max(after(now, meta_ttl), publications_end_);
}

}  // namespace gyre
