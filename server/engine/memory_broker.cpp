#include "server/engine/memory_broker.hpp"

#include <algorithm>
#include <limits>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "server/engine/idempotency_keys.hpp"
#include "server/engine/reports.hpp"
#include "server/engine/sharded.hpp"
#include "server/engine/stream_table.hpp"
#include "server/metrics/series.hpp"

namespace gyre {
namespace {

// How much one call of expire() frees in each shard, so that no shard starves another.
constexpr std::size_t kExpiryBudget = 64;

// About what a stream or an idempotency key takes, with its place in the tables.
constexpr std::size_t kEntryBytes = 256;

// How much one call of expire() evicts.
constexpr std::size_t kEvictionBudgetBytes = std::size_t{2} << 20;

struct Channels {
  std::size_t entry_count() const { return streams.size() + keys.size(); }

  StreamTable streams;
  IdempotencyKeys keys;

  // What `streams` said when it was last changed. The times are read without the lock.
  std::size_t publication_bytes = 0;
  std::size_t stream_bytes = 0;
  std::atomic<TimePoint> stalest_publish = TimePoint::max();
  std::atomic<TimePoint> stalest_use = TimePoint::max();
};

struct Admission {
  proto::StreamPosition position;
  bool suppressed = false;
};

// Applies the key and the version, and stores what passes. `event` gets what only the stream knows.
Admission admit(Channels& channels, const std::shared_ptr<proto::Publication>& publication,
                const PublishOptions& options, TimePoint now, ChannelEvent& event) {
  const IdempotencyKeys::Key key{event.channel, options.idempotency_key};
  if (!key.text.empty()) {
    if (const auto* first = channels.keys.find(key, now)) {
      count_suppressed(Suppression::repeated_key);
      return {*first, true};
    }
  }

  Admission admission;
  if (options.retention.size > 0) {
    channels.streams.use(event.channel, now, [&](MemoryStream& stream) {
      admission.suppressed = stream.supersedes(publication->version, options.version_epoch);
      if (admission.suppressed) {
        count_suppressed(Suppression::old_version);
      } else {
        if (options.delta) event.previous = stream.newest();
        event.epoch = stream.top().epoch;
        stream.append(publication, options, now);
      }
      admission.position = stream.top();
    });
  }

  if (!key.text.empty() && !admission.suppressed) {
    channels.keys.remember(key, admission.position, now);
  }
  return admission;
}

}  // namespace

struct MemoryBroker::Shards : Sharded<Channels> {
  // Under the shard's lock, after any change to its streams. Returns by how much they have grown.
  std::size_t account(Channels& shard) {
    const StreamTable& table = shard.streams;
    shard.stalest_publish.store(table.stalest_publish(), std::memory_order_relaxed);
    shard.stalest_use.store(table.stalest_use(), std::memory_order_relaxed);

    const std::size_t before = shard.publication_bytes + shard.stream_bytes;
    const std::size_t after = table.publication_bytes() + table.stream_bytes();
    // A difference below zero wraps round, and so does the sum.
    if (after != before) bytes += after - before;
    if (table.stream_bytes() != shard.stream_bytes) {
      stream_bytes += table.stream_bytes() - shard.stream_bytes;
    }
    shard.publication_bytes = table.publication_bytes();
    shard.stream_bytes = table.stream_bytes();
    return after - std::min(before, after);
  }

  Shard& stalest(std::atomic<TimePoint> Channels::* time) {
    return *std::ranges::min_element(*this, {}, [time](const Channels& shard) {
      return (shard.*time).load(std::memory_order_relaxed);
    });
  }

  std::atomic<std::size_t> limit = std::numeric_limits<std::size_t>::max();
  std::atomic<std::size_t> bytes = 0;
  std::atomic<std::size_t> stream_bytes = 0;  // The part that is not publications.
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
  auto shared = std::make_shared<proto::Publication>(std::move(publication));
  ChannelEvent event{.channel = std::string{channel},
                     .published_at_ms = clock_.unix_millis(),
                     .delta = options.delta};
  Admission admission;
  std::size_t growth = 0;
  {
    Wakeups wakeups;
    auto& shard = shards_->of(channel);
    const std::lock_guard lock{shard.mutex};
    if (options.retention.size > 0 || !options.idempotency_key.empty()) {
      admission = admit(shard, shared, options, clock_.now(), event);
      growth = shards_->account(shard);
    }
    if (!admission.suppressed) {
      event.publication = std::move(shared);
      listener_->on_event(std::move(event), wakeups);
    }
  }
  evict(growth);
  done(std::move(admission.position));
}

void MemoryBroker::publish_join(std::string_view channel, const proto::ClientInfo& client) {
  announce(ChannelEvent::Kind::join, channel, client);
}

void MemoryBroker::publish_leave(std::string_view channel, const proto::ClientInfo& client) {
  announce(ChannelEvent::Kind::leave, channel, client);
}

void MemoryBroker::history(std::string_view channel, const HistoryQuery& query,
                           EngineCompletion<HistoryPage> done) {
  HistoryPage page;
  std::size_t growth = 0;
  {
    auto& shard = shards_->of(channel);
    const std::lock_guard lock{shard.mutex};
    const TimePoint now = clock_.now();
    shard.streams.use(channel, now, [&](MemoryStream& stream) {
      page.publications = stream.read(query, now);
      page.top = stream.top();
    });
    growth = shards_->account(shard);
  }
  evict(growth);
  done(std::move(page));
}

void MemoryBroker::remove_history(std::string_view channel, EngineCompletion<Done> done) {
  {
    MemoryStream::Publications removed;  // Outlives the lock.
    auto& shard = shards_->of(channel);
    const std::lock_guard lock{shard.mutex};
    removed = shard.streams.take_publications(channel);
    shards_->account(shard);
  }
  done(Done{});
}

void MemoryBroker::limit_history(std::size_t bytes) { shards_->limit = bytes; }

std::size_t MemoryBroker::history_bytes() const { return shards_->bytes; }

// Under no lock. True if it has freed enough and history is still over the limit.
bool MemoryBroker::evict(std::size_t enough_bytes) {
  if (enough_bytes == 0) return false;
  for (std::size_t freed = 0;;) {
    const std::size_t limit = shards_->limit;
    const std::size_t bytes = shards_->bytes;
    if (bytes <= limit) return false;
    if (freed >= enough_bytes) return true;

    const bool whole = shards_->stream_bytes > limit / 2;
    auto& shard = shards_->stalest(whole ? &Channels::stalest_use : &Channels::stalest_publish);
    std::vector<SharedPublication> evicted;  // Outlives the lock.
    const std::lock_guard lock{shard.mutex};
    const std::size_t before = shard.publication_bytes + shard.stream_bytes;
    if (!whole) {
      shard.streams.evict_publications(std::min(bytes - limit, enough_bytes - freed), evicted);
    } else if (shard.streams.evict_stream(evicted)) {
      metrics::history_evictions.at("stream").add();
      ++evictions_;
    }
    shards_->account(shard);
    freed += before - shard.publication_bytes - shard.stream_bytes;
    metrics::history_evictions.at("publication").add(evicted.size());
    evictions_ += evicted.size();
  }
}

void MemoryBroker::relay(ChannelEvent event, Wakeups& wakeups) {
  const std::lock_guard lock{shards_->of(event.channel).mutex};
  listener_->on_event(std::move(event), wakeups);
}

bool MemoryBroker::expire() {
  const TimePoint now = clock_.now();
  const std::size_t before = history_bytes();
  bool more = evict(kEvictionBudgetBytes);
  expired_bytes_ += before - std::min(before, history_bytes());
  for (auto& shard : *shards_) {
    std::vector<MemoryStream::Publications> expired;  // Outlives the lock.
    const std::lock_guard lock{shard.mutex};
    const std::size_t entries = shard.entry_count();
    if (shard.streams.expire(now, kExpiryBudget, expired) >= kExpiryBudget) more = true;
    if (shard.keys.expire(now, kExpiryBudget) >= kExpiryBudget) more = true;
    shards_->account(shard);
    expired_bytes_ += (entries - shard.entry_count()) * kEntryBytes;
    for (const MemoryStream::Publications& publications : expired) {
      for (const auto& one : publications) expired_bytes_ += sizeof *one + one->data.size();
    }
  }
  return more;
}

MemoryBroker::Footprint MemoryBroker::footprint() const {
  Footprint total;
  for (const auto& shard : *shards_) {
    const std::lock_guard lock{shard.mutex};
    total.streams += shard.streams.size();
    total.idempotency_keys += shard.keys.size();
  }
  return total;
}

void MemoryBroker::announce(ChannelEvent::Kind kind, std::string_view channel,
                            const proto::ClientInfo& client) {
  ChannelEvent event{.kind = kind,
                     .channel = std::string{channel},
                     .client = std::make_shared<const proto::ClientInfo>(client)};
  Wakeups wakeups;
  relay(std::move(event), wakeups);
}

}  // namespace gyre
