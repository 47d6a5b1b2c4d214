#include "server/engine/memory/stream_table.hpp"

#include <algorithm>
#include <functional>
#include <string>
#include <utility>

namespace gyre {
namespace {

// The memory of a stream without its publications and name, including its table entries.
constexpr std::ptrdiff_t kBareStreamBytes = 384;

// Estimates the memory of a publication. Its data and tags may be shared, so they are optional.
std::ptrdiff_t memory_of(const proto::Publication& publication, bool with_data, bool with_tags) {
  constexpr std::size_t kOverhead = 48;  // Reference counts, buffer slot and allocator overhead.
  constexpr std::size_t kSharedOverhead = 96;  // The block that holds a proto::Shared value.
  constexpr std::size_t kTagOverhead = 112;    // A node of the map.
  const auto& tags = *publication.tags;
  std::size_t bytes = sizeof publication + kOverhead;
  if (publication.info) bytes += publication.info->content_bytes();
  if (with_data) bytes += kSharedOverhead + publication.data->capacity();
  if (with_tags) bytes += kSharedOverhead + kTagOverhead * tags.size() + proto::bytes_in(tags);
  return static_cast<std::ptrdiff_t>(bytes);
}

// These two return the bytes by which history grows or shrinks.
std::ptrdiff_t add_stored(const proto::Publication& stored) {
  return memory_of(stored, stored.data.add_stored_copy(), stored.tags.add_stored_copy());
}

std::ptrdiff_t remove_stored(const proto::Publication& stored) {
  return memory_of(stored, stored.data.remove_stored_copy(), stored.tags.remove_stored_copy());
}

}  // namespace

StreamTable::Appended StreamTable::append(std::string_view channel,
                                          const std::shared_ptr<proto::Publication>& publication,
                                          const PublishOptions& options, TimePoint now) {
  Slot& slot = find_or_create(channel, now);
  MemoryStream& stream = slot.stream;
  Appended result{.superseded =
                      stream.version().supersedes(publication->version, options.version_epoch)};
  if (!result.superseded) {
    if (options.delta) result.previous = stream.newest();
    while (stream.size() >= options.retention.size) {
      publication_bytes_ -= remove_stored(*stream.take_oldest());
    }
    publication_bytes_ += add_stored(*publication);
    stream.append(publication, options, now);
    slot.published = now;
    slot.Hook<ByPublish>::unlink();
    by_publish_.push_back(slot);
  }
  after_use(slot, now);
  result.top = stream.top();
  return result;
}

HistoryPage StreamTable::read(std::string_view channel, const HistoryQuery& query, TimePoint now) {
  Slot& slot = find_or_create(channel, now);
  slot.stream.keep_alive(query.meta_ttl, now);
  after_use(slot, now);

  HistoryPage page{.top = slot.stream.top()};
  page.continues_earlier_epoch = reads_from_start_of_other_stream(query, page.top) &&
                                 has_lost_nothing_since(channel, query.since->epoch);
  slot.stream.read(query, page);
  return page;
}

void StreamTable::remove_publications(std::string_view channel) {
  if (const auto found = slots_.find(channel); found != slots_.end()) {
    discard_publications(found->second);
  }
}

bool StreamTable::expire_one(TimePoint now, const BrokerListener& listener, Released& released) {
  if (release_discarded(released)) return true;
  if (expiry_queue_.empty() || expiry_queue_.begin()->first > now) return false;

  auto& [channel, slot] = *slots_.find(expiry_queue_.begin()->second);
  MemoryStream& stream = slot.stream;
  if (stream.next_deadline() <= now) discard_publications(slot);
  if (stream.expires_at() <= now && stream.top().offset == 0 && listener.has_subscribers(channel)) {
    stream.keep_alive(kEmptyStreamTtl, now);
  }
  stream.expires_at() <= now ? erase(slot) : reschedule(slot);
  return true;
}

TimePoint StreamTable::oldest_publish() const {
  if (!discarded_.empty()) return TimePoint::min();
  return by_publish_.empty() ? TimePoint::max() : by_publish_.front().published;
}

bool StreamTable::evict_publication(Released& released) {
  if (release_discarded(released) || by_publish_.empty()) return false;
  MemoryStream& stream = by_publish_.front().stream;
  publication_bytes_ -= remove_stored(*released.emplace_back(stream.take_oldest()));
  if (stream.size() == 0) by_publish_.pop_front();
  return true;
}

TimePoint StreamTable::oldest_use() const {
  return by_use_.empty() ? TimePoint::max() : by_use_.front().used;
}

std::optional<std::size_t> StreamTable::evict_stream(const BrokerListener& listener) {
  if (by_use_.empty()) return std::nullopt;
  Slot& slot = by_use_.front();
  if (slot.stream.top().offset == 0 && listener.has_subscribers(slot.entry->second)) {
    stream_bytes_ -= std::exchange(slot.counted_bytes, 0);
    by_use_.pop_front();
    return std::nullopt;
  }
  const std::size_t publications = slot.stream.size();
  erase(slot);
  return publications;
}

StreamTable::Slot& StreamTable::find_or_create(std::string_view channel, TimePoint now) {
  // expire_one() may not have reached an expired stream yet, so expire it here. An empty stream is
  // left alone, because only expire_one() knows whether it has subscribers.
  if (const auto found = slots_.find(channel); found != slots_.end()) {
    Slot& slot = found->second;
    if (slot.stream.next_deadline() <= now) discard_publications(slot);
    if (slot.stream.expires_at() > now || slot.stream.top().offset == 0) return slot;
    erase(slot);
  }
  const std::uint64_t number = ++last_number_;
  auto& [name, slot] =
      *slots_.try_emplace(std::string{channel}, number, epoch_base(channel) + number).first;
  slot.entry = expiry_queue_.emplace_hint(expiry_queue_.end(), TimePoint::max(), name);
  return slot;
}

// The salt and the channel's name keep an epoch of another process or channel from decoding to a
// valid stream number.
std::uint64_t StreamTable::epoch_base(std::string_view channel) const {
  return salt_ + std::hash<std::string_view>{}(channel);
}

bool StreamTable::has_lost_nothing_since(std::string_view channel, std::string_view epoch) const {
  const std::optional<std::uint64_t> parsed = parse_epoch(epoch);
  if (!parsed) return false;
  const std::uint64_t number = *parsed - epoch_base(channel);
  return last_dropped_ < number && number <= last_number_;
}

void StreamTable::after_use(Slot& slot, TimePoint now) {
  slot.used = now;
  slot.Hook<ByUse>::unlink();
  by_use_.push_back(slot);
  const std::ptrdiff_t bytes =
      kBareStreamBytes + std::ssize(slot.entry->second) + std::ssize(slot.stream.version().epoch);
  stream_bytes_ += bytes - std::exchange(slot.counted_bytes, bytes);
  if (slot.stream.next_deadline() < slot.entry->first) reschedule(slot);
}

void StreamTable::discard_publications(Slot& slot) {
  MemoryStream::Publications publications = slot.stream.take_publications();
  if (!publications.empty()) discarded_.push_back(std::move(publications));
  slot.Hook<ByPublish>::unlink();
}

bool StreamTable::release_discarded(Released& released) {
  if (discarded_.empty()) return false;
  MemoryStream::Publications& publications = discarded_.front();
  publication_bytes_ -= remove_stored(*released.emplace_back(std::move(publications.front())));
  publications.pop_front();
  if (publications.empty()) discarded_.pop_front();
  return true;
}

void StreamTable::erase(Slot& slot) {
  if (slot.stream.top().offset > 0) last_dropped_ = std::max(last_dropped_, slot.number);
  discard_publications(slot);
  stream_bytes_ -= slot.counted_bytes;
  const auto found = slots_.find(slot.entry->second);
  expiry_queue_.erase(slot.entry);
  slots_.erase(found);
  shrink_if_sparse(slots_);
}

void StreamTable::reschedule(Slot& slot) {
  auto entry = expiry_queue_.extract(slot.entry);
  entry.key() = slot.stream.next_deadline();
  slot.entry = expiry_queue_.insert(std::move(entry));
}

}  // namespace gyre
