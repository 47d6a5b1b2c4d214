#pragma once

#include <string>
#include <string_view>

#include "server/engine/engine.hpp"
#include "server/engine/redis/shards.hpp"

namespace gyre::redis {

/// Every publication goes to Redis and comes back by pub/sub, even to the publisher's own node, so
/// all nodes see Redis's order. Borrows its arguments.
class RedisBroker final : public Broker, private ChannelListener {
 public:
  RedisBroker(const Shards& shards, const Clock& clock, const std::string& node_id)
      : shards_{shards}, clock_{clock}, node_id_{node_id} {}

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

  bool started() const { return listener_ != nullptr; }

 private:
  void on_message(std::string_view channel, std::string_view payload) override;
  void on_gap(std::string_view channel, bool ongoing) override;
  void renew_later(const std::string& channel, std::chrono::seconds meta_ttl, Duration delay);

  const Shards& shards_;
  const Clock& clock_;
  const std::string& node_id_;
  BrokerListener* listener_ = nullptr;
};

}  // namespace gyre::redis
