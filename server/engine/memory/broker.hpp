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
  void publish_join_or_leave(ChannelEvent::Kind kind, std::string_view channel,
                             const proto::ClientInfo& client) override;
  void history(std::string_view channel, const HistoryQuery& query,
               EngineCompletion<HistoryPage> done) override;
  void remove_history(std::string_view channel, EngineCompletion<Done> done) override;

  /// Sets the memory limit of history, which is unlimited at first. Over the limit, the stream that
  /// has gone longest without a publish loses its oldest publications, but keeps its position.
  /// Whole streams are evicted, least recently used first, only while they would take over half of
  /// the limit even if they were empty.
  ///
  /// Idempotency keys count too, and may take half of the limit. They are never evicted; a publish
  /// with a new key is refused instead.
  void limit_history(std::size_t bytes);

  /// Delivers an event from another source, in order with this broker's own events.
  void relay(ChannelEvent event, Wakeups& wakeups);
  /// Asks the listener.
  bool has_subscribers(std::string_view channel) const {
    return listener_->has_subscribers(channel);
  }

  /// Frees a few hundred expired publications, streams and idempotency keys, and evicts if the
  /// limit has been lowered. After start(), call it every second, and again while it returns true.
  /// It only affects memory: an expired publication or key is never used.
  bool expire();

  /// The approximate memory of history and idempotency keys.
  std::size_t history_bytes() const;
  /// How many publications and streams have been evicted since the last call.
  std::size_t take_eviction_count() { return evictions_.exchange(0); }

  /// Roughly the bytes that expire() has freed since the last call.
  std::size_t take_expired_bytes() { return expired_bytes_.exchange(0); }

 private:
  struct Shards;

  EngineResult<proto::StreamPosition> store_and_deliver(
      std::string_view channel, std::shared_ptr<proto::Publication> publication,
      const PublishOptions& options, std::ptrdiff_t& growth);
  std::ptrdiff_t evict(std::ptrdiff_t enough_bytes);

  const Clock& clock_;
  BrokerListener* listener_ = nullptr;
  std::unique_ptr<Shards> shards_;
  std::atomic<std::size_t> expired_bytes_ = 0;
  std::atomic<std::size_t> evictions_ = 0;
};

}  // namespace gyre
