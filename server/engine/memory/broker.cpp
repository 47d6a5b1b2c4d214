#include "server/engine/memory/broker.hpp"

#include <algorithm>
#include <limits>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "server/engine/broker_diagnostics.hpp"
#include "server/engine/memory/idempotency_keys.hpp"
#include "server/engine/memory/stream_table.hpp"
#include "server/metrics/series.hpp"
#include "util/sharded.hpp"

namespace gyre {
namespace {

// One call of expire() ends after so many steps, or once it has freed so many bytes.
constexpr int kExpirySteps = 256;
constexpr std::ptrdiff_t kExpiryBytes = std::ptrdiff_t{128} << 10;

constexpr std::ptrdiff_t kKeyBytes = IdempotencyKeys::kBytesPerKey;

struct Channels {
  StreamTable streams;
  IdempotencyKeys keys;

  // Cached from `streams` and `keys` after each change. The times are read without the lock.
  std::ptrdiff_t publication_bytes = 0;
  std::ptrdiff_t stream_bytes = 0;
  std::ptrdiff_t key_bytes = 0;
  std::atomic<TimePoint> oldest_publish = TimePoint::max();
  std::atomic<TimePoint> oldest_use = TimePoint::max();
};

// Brings a shard's part of `total` up to date, and returns the difference.
std::ptrdiff_t update_part(std::atomic<std::ptrdiff_t>& total, std::ptrdiff_t& part,
                           std::ptrdiff_t value) {
  const std::ptrdiff_t growth = value - std::exchange(part, value);
  if (growth != 0) total += growth;
  return growth;
}

}  // namespace

struct MemoryBroker::Shards : Sharded<Channels> {
  // Call this under the shard's lock after any change to it. Returns its growth in bytes.
  std::ptrdiff_t account(Channels& shard) {
    const StreamTable& table = shard.streams;
    shard.oldest_publish.store(table.oldest_publish(), std::memory_order_relaxed);
    shard.oldest_use.store(table.oldest_use(), std::memory_order_relaxed);
    return update_part(publication_bytes, shard.publication_bytes, table.publication_bytes()) +
           update_part(stream_bytes, shard.stream_bytes, table.stream_bytes()) +
           update_part(key_bytes, shard.key_bytes, kKeyBytes * std::ssize(shard.keys));
  }

  Shard& oldest_shard(std::atomic<TimePoint> Channels::* time) {
    return *std::ranges::min_element(*this, {}, [time](const Channels& shard) {
      return (shard.*time).load(std::memory_order_relaxed);
    });
  }

  // Idempotency keys may take half of the limit, and history gets whatever they leave.
  bool has_room_for_key() const { return key_bytes + kKeyBytes <= limit / 2; }
  // A busy consumer must not crowd out history, or the keys that publishers have asked for.
  bool has_room_for_derived_key() const { return key_bytes + kKeyBytes <= limit / 8; }
  std::ptrdiff_t room_for_history() const {
    const std::ptrdiff_t all = limit;
    return all - std::min(key_bytes.load(), all / 2);
  }

  std::atomic<std::ptrdiff_t> limit = std::numeric_limits<std::ptrdiff_t>::max();
  std::atomic<std::ptrdiff_t> publication_bytes = 0;
  std::atomic<std::ptrdiff_t> stream_bytes = 0;
  std::atomic<std::ptrdiff_t> key_bytes = 0;
  // A shard index, modulo kCount. It rotates so that no shard starves another.
  std::atomic<std::size_t> next_to_expire = 0;
};

MemoryBroker::MemoryBroker(const Clock& clock)
    : clock_{clock}, shards_{std::make_unique<Shards>()} {}

MemoryBroker::~MemoryBroker() = default;

void MemoryBroker::start(BrokerListener& listener) { listener_ = &listener; }

void MemoryBroker::subscribe(std::string_view /*channel*/, EngineCompletion<Done> done) {
  done(Done{});
}

void MemoryBroker::unsubscribe(std::string_view /*channel*/) {}

void MemoryBroker::publish(std::string_view channel, proto::Publication publication,
                           const PublishOptions& options,
                           EngineCompletion<proto::StreamPosition> done) {
  std::ptrdiff_t growth = 0;
  auto result = store_and_deliver(
      channel, std::make_shared<proto::Publication>(std::move(publication)), options, growth);
  evict(growth);
  done(std::move(result));
}

// Checks the idempotency key and the version, and then stores and delivers the publication.
EngineResult<proto::StreamPosition> MemoryBroker::store_and_deliver(
    std::string_view channel, std::shared_ptr<proto::Publication> publication,
    const PublishOptions& options, std::ptrdiff_t& growth) {
  std::optional<IdempotencyKeys::Digest> key;
  if (!options.idempotency_key.empty()) {
    key = IdempotencyKeys::digest_of(channel, options.idempotency_key);
  }
  ChannelEvent event{.channel = std::string{channel},
                     .published_at_ms = clock_.unix_millis(),
                     .delta = options.delta,
                     .reaches_patterns = options.reaches_patterns};
  const bool stored = options.retention.size > 0;

  Wakeups wakeups;
  auto& shard = shards_->of(channel);
  const std::lock_guard lock{shard.mutex};
  StreamTable::Appended appended;
  if (stored || key) {
    const TimePoint now = clock_.now();
    if (auto first = key ? shard.keys.find(*key, now) : std::nullopt) {
      report_suppressed(Suppression::repeated_key, options.on_suppressed);
      return std::move(*first);
    }
    if (options.is_key_derived && !shards_->has_room_for_derived_key()) key.reset();
    if (key && !shards_->has_room_for_key()) {
      return EngineError{
          "idempotency keys fill their half of channel.history_memory_limit; try again later, or "
          "raise that, or lower idempotent_result_ttl",
          EngineError::Kind::full};
    }
    if (stored) appended = shard.streams.append(channel, publication, options, now);
    if (key && !appended.superseded) {
      shard.keys.remember(*key, appended.top, now, options.idempotency_ttl);
    }
    growth = shards_->account(shard);
  }

  if (appended.superseded) {
    report_suppressed(Suppression::old_version, options.on_suppressed);
  } else {
    event.publication = std::move(publication);
    event.epoch = appended.top.epoch;
    event.previous = std::move(appended.previous);
    listener_->on_event(std::move(event), wakeups);
  }
  return std::move(appended.top);
}

void MemoryBroker::publish_join_or_leave(ChannelEvent::Kind kind, std::string_view channel,
                                         const proto::ClientInfo& client) {
  Wakeups wakeups;
  relay({.kind = kind,
         .channel = std::string{channel},
         .client = std::make_shared<const proto::ClientInfo>(client)},
        wakeups);
}

void MemoryBroker::history(std::string_view channel, const HistoryQuery& query,
                           EngineCompletion<HistoryPage> done) {
  HistoryPage page;
  std::ptrdiff_t growth = 0;
  {
    auto& shard = shards_->of(channel);
    const std::lock_guard lock{shard.mutex};
    page = shard.streams.read(channel, query, clock_.now());
    growth = shards_->account(shard);
  }
  evict(growth);
  done(std::move(page));
}

void MemoryBroker::remove_history(std::string_view channel, EngineCompletion<Done> done) {
  {
    auto& shard = shards_->of(channel);
    const std::lock_guard lock{shard.mutex};
    shard.streams.remove_publications(channel);
    shards_->account(shard);
  }
  done(Done{});
}

void MemoryBroker::limit_history(std::size_t bytes) {
  shards_->limit = static_cast<std::ptrdiff_t>(bytes);
}

std::size_t MemoryBroker::history_bytes() const {
  return static_cast<std::size_t>(shards_->publication_bytes + shards_->stream_bytes +
                                  shards_->key_bytes);
}

// Evicts while history is over its limit, until `enough_bytes` are freed, and returns the bytes
// freed. A shared payload is freed only with its last publication. The caller holds no lock.
std::ptrdiff_t MemoryBroker::evict(std::ptrdiff_t enough_bytes) {
  std::ptrdiff_t freed = 0;
  while (freed < enough_bytes) {
    const std::ptrdiff_t room = shards_->room_for_history();
    const std::ptrdiff_t stream_bytes = shards_->stream_bytes;
    if (shards_->publication_bytes + stream_bytes <= room) break;

    const bool whole = stream_bytes > room / 2;
    auto& shard = shards_->oldest_shard(whole ? &Channels::oldest_use : &Channels::oldest_publish);
    StreamTable::Released released;  // Declared before the lock, so freed after unlocking.
    const std::lock_guard lock{shard.mutex};
    std::size_t publications = 0;
    if (!whole) {
      publications = shard.streams.evict_publication(released) ? 1 : 0;
    } else if (const auto lost_with_stream = shard.streams.evict_stream(*listener_)) {
      publications = *lost_with_stream;
      metrics::history_evictions.at("stream").add();
      ++evictions_;
    }
    freed -= shards_->account(shard);
    metrics::history_evictions.at("publication").add(publications);
    evictions_ += publications;
  }
  return freed;
}

void MemoryBroker::relay(ChannelEvent event, Wakeups& wakeups) {
  const std::lock_guard lock{shards_->of(event.channel).mutex};
  listener_->on_event(std::move(event), wakeups);
}

bool MemoryBroker::expire() {
  const TimePoint now = clock_.now();
  std::ptrdiff_t freed = 0;
  int steps = 0;
  const auto is_enough = [&] { return steps >= kExpirySteps || freed >= kExpiryBytes; };
  for (std::size_t visited = 0; visited < Shards::kCount && !is_enough(); ++visited) {
    auto& shard = shards_->begin()[shards_->next_to_expire++ % Shards::kCount];
    StreamTable::Released released;  // Declared before the lock, so freed after unlocking.
    const std::lock_guard lock{shard.mutex};
    for (; !is_enough(); ++steps) {
      const bool had_key = shard.keys.expire_one(now);
      if (!shard.streams.expire_one(now, *listener_, released) && !had_key) break;
      freed -= shards_->account(shard);
    }
  }
  freed += evict(kExpiryBytes - freed);
  expired_bytes_ += static_cast<std::size_t>(freed);
  return is_enough();
}

}  // namespace gyre
