#include "server/engine/memory_broker.hpp"

#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "server/engine/idempotency_keys.hpp"
#include "server/engine/sharded.hpp"
#include "server/engine/stream_table.hpp"
#include "server/metrics/series.hpp"

namespace gyre {
namespace {

// How much one call of expire() frees in each shard, so that no shard starves another.
constexpr std::size_t kExpiryBudget = 64;

// About what a stream or an idempotency key takes, with its place in the tables.
constexpr std::size_t kEntryBytes = 256;

struct Channels {
  std::size_t entry_count() const { return streams.size() + keys.size(); }

  StreamTable streams;
  IdempotencyKeys keys;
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
      metrics::suppressed_publications.at("idempotency").add();
      return {*first, true};
    }
  }

  Admission admission;
  if (options.retention.size > 0) {
    channels.streams.use(event.channel, now, [&](MemoryStream& stream) {
      admission.suppressed = stream.supersedes(publication->version, options.version_epoch);
      if (admission.suppressed) {
        metrics::suppressed_publications.at("version").add();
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

struct MemoryBroker::Shards : Sharded<Channels> {};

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
  {
    Wakeups wakeups;
    auto& shard = shards_->of(channel);
    const std::lock_guard lock{shard.mutex};
    if (options.retention.size > 0 || !options.idempotency_key.empty()) {
      admission = admit(shard, shared, options, clock_.now(), event);
    }
    if (!admission.suppressed) {
      event.publication = std::move(shared);
      listener_->on_event(std::move(event), wakeups);
    }
  }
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
  {
    auto& shard = shards_->of(channel);
    const std::lock_guard lock{shard.mutex};
    const TimePoint now = clock_.now();
    shard.streams.use(channel, now, [&](MemoryStream& stream) {
      page.publications = stream.read(query, now);
      page.top = stream.top();
    });
  }
  done(std::move(page));
}

void MemoryBroker::remove_history(std::string_view channel, EngineCompletion<Done> done) {
  {
    MemoryStream::Publications removed;  // Outlives the lock.
    auto& shard = shards_->of(channel);
    const std::lock_guard lock{shard.mutex};
    removed = shard.streams.take_publications(channel);
  }
  done(Done{});
}

void MemoryBroker::relay(ChannelEvent event, Wakeups& wakeups) {
  const std::lock_guard lock{shards_->of(event.channel).mutex};
  listener_->on_event(std::move(event), wakeups);
}

bool MemoryBroker::expire() {
  const TimePoint now = clock_.now();
  bool more = false;
  for (auto& shard : *shards_) {
    std::vector<MemoryStream::Publications> expired;  // Outlives the lock.
    const std::lock_guard lock{shard.mutex};
    const std::size_t entries = shard.entry_count();
    if (shard.streams.expire(now, kExpiryBudget, expired) >= kExpiryBudget) more = true;
    if (shard.keys.expire(now, kExpiryBudget) >= kExpiryBudget) more = true;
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
