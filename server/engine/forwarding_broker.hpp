#pragma once

#include <string_view>
#include <utility>

#include "server/engine/engine.hpp"

namespace gyre {

/// A broker in front of another, which gets every call that a subclass does not override.
///
/// Threads: as the other's. Ownership: borrows the other.
class ForwardingBroker : public Broker {
 public:
  void subscribe(std::string_view channel, EngineCompletion<Done> done) override {
    next_.subscribe(channel, std::move(done));
  }
  void unsubscribe(std::string_view channel) override { next_.unsubscribe(channel); }
  void subscribe_pattern(std::string_view pattern, EngineCompletion<Done> done) override {
    next_.subscribe_pattern(pattern, std::move(done));
  }
  void unsubscribe_pattern(std::string_view pattern) override {
    next_.unsubscribe_pattern(pattern);
  }
  void publish(std::string_view channel, proto::Publication publication,
               const PublishOptions& options,
               EngineCompletion<proto::StreamPosition> done) override {
    next_.publish(channel, std::move(publication), options, std::move(done));
  }
  void publish_join_or_leave(ChannelEvent::Kind kind, std::string_view channel,
                             const proto::ClientInfo& client) override {
    next_.publish_join_or_leave(kind, channel, client);
  }
  void history(std::string_view channel, const HistoryQuery& query,
               EngineCompletion<HistoryPage> done) override {
    next_.history(channel, query, std::move(done));
  }
  void remove_history(std::string_view channel, EngineCompletion<Done> done) override {
    next_.remove_history(channel, std::move(done));
  }

 protected:
  explicit ForwardingBroker(Broker& next) : next_{next} {}

  Broker& next() const { return next_; }

 private:
  Broker& next_;
};

}  // namespace gyre
