#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <string_view>

#include "server/engine/engine.hpp"
#include "server/runtime/clock.hpp"

namespace gyre {

/// The broker of a single node. It completes each call before returning, and reports the events
/// of every channel, subscribed or not. Only a publish with a new idempotency key can fail. A
/// channel takes memory only while it has a stream or a recent idempotency key.
///
/// Threads: any. Ownership: borrows the clock.
class MemoryBroker final : public Broker {
 public:
  explicit MemoryBroker(const Clock& clock);
  ~MemoryBroker() override;

  void start(BrokerListener& listener) override;
  void subscribe(std::string_view channel, EngineCompletion<Done> done) override;
  void unsubscribe(std::string_view channel) override;
  void publish(std::string_view channel, proto::Publication publication,
               const PublishOptions& options,
               EngineCompletion<proto::StreamPosition> done) override;
  void publish_join(std::string_view channel, const proto::ClientInfo& client) override;
  void publish_leave(std::string_view channel, const proto::ClientInfo& client) override;
  void history(std::string_view channel, const HistoryQuery& query,
               EngineCompletion<HistoryPage> done) override;
  void remove_history(std::string_view channel, EngineCompletion<Done> done) override;

  /// Bounds history, which at first has no bound. Past it, the stream that has gone longest without
  /// a publish loses its oldest publications, and keeps its position. Whole streams go, the least
  /// recently used first, only while they would take half of the limit even if empty.
  ///
  /// Idempotency keys count too, and may take half. None is dropped early: a new one is refused.
  void limit_history(std::size_t bytes);

  /// Reports an event from elsewhere, in turn with this broker's own.
  void relay(ChannelEvent event, Wakeups& wakeups);

  /// Frees expired publications, streams and idempotency keys, and what is over a limit that has
  /// been lowered, a few hundred at a time. Once started, call it every second, and again while it
  /// returns true. Only memory depends on it: a publication or a key that has expired is never
  /// used.
  bool expire();

  /// About the memory that history and idempotency keys take now.
  std::size_t history_bytes() const;
  /// How many publications and streams the limit has cost since the last call.
  std::size_t take_eviction_count() { return evictions_.exchange(0); }

  /// Roughly the bytes that expire() has freed since the last call.
  std::size_t take_expired_bytes() { return expired_bytes_.exchange(0); }

  struct Footprint {
    std::size_t streams = 0;
    std::size_t idempotency_keys = 0;
  };

  /// What is held now, expired or not.
  Footprint footprint() const;

 private:
  struct Shards;

  EngineResult<proto::StreamPosition> admit(std::string_view channel,
                                            std::shared_ptr<proto::Publication> publication,
                                            const PublishOptions& options, std::ptrdiff_t& growth);
  std::ptrdiff_t evict(std::ptrdiff_t enough_bytes);
  void announce(ChannelEvent::Kind kind, std::string_view channel, const proto::ClientInfo& client);

  const Clock& clock_;
  BrokerListener* listener_ = nullptr;
  std::unique_ptr<Shards> shards_;
  std::atomic<std::size_t> expired_bytes_ = 0;
  std::atomic<std::size_t> evictions_ = 0;
};

}  // namespace gyre
