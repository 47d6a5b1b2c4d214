#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/session/subscription.hpp"

namespace gyre {

/// Subscriptions that the client is told of in one message, and that therefore start together.
struct SubscriptionRequest {
  using Results = std::map<std::string, proto::SubscribeResult>;

  const ChannelRules& rules;
  std::span<SubscriptionPlan> plans;
  /// The size of the reply without recovered publications. If unset, those are all pushed.
  std::optional<std::size_t> reply_bytes;
  /// Optional. Runs once the client is present in all the channels, and may fail the request.
  std::function<Async<Verdict>()> check_when_present;
  /// Optional. Is told of a channel that is left out because its token has been revoked meanwhile.
  /// Without it, such a channel fails the request.
  std::function<void(const std::string& channel, const Failure& failure)> on_revoked;
  /// Queues the message that tells the client. No event of the channels comes before it.
  std::function<void(Results)> confirm;
};

/// The subscriptions of one connection, by channel.
///
/// Threads: the session's loop. Ownership: the session's.
class SubscriptionSet {
 public:
  explicit SubscriptionSet(Session& session) : session_{session} {}

  /// The one way to start subscriptions. On failure none of them remains.
  Async<Verdict> subscribe(const SubscriptionRequest& request);

  /// Takes the channel's name while a subscribe is being authorized.
  Subscription& reserve(std::string_view channel, Source source);
  Subscription* find_started(std::string_view channel) const;
  std::unique_ptr<Subscription> remove(std::string_view channel);

  /// Ends once no subscribe to the channel is in flight. If one takes too long, the session ends.
  Async<> until_decided(std::string_view channel);
  /// Resumes at the next announce_decision(). The caller then checks its own condition again.
  Async<> next_decision();
  void announce_decision();

  auto begin() const { return by_channel_.begin(); }
  auto end() const { return by_channel_.end(); }
  auto upper_bound(std::string_view channel) const { return by_channel_.upper_bound(channel); }
  bool contains(std::string_view channel) const { return by_channel_.contains(channel); }
  std::size_t size() const { return by_channel_.size(); }
  bool empty() const { return by_channel_.empty(); }
  void clear() { by_channel_.clear(); }
  template <class Predicate>
  void remove_if(Predicate predicate) {
    std::erase_if(by_channel_, predicate);
  }

 private:
  struct Pending {
    Subscription& subscription;
    SubscriptionPlan& plan;
    Subscription::Prepared prepared;
  };

  Subscription& reserve_for(SubscriptionPlan& plan);
  Async<Verdict> prepare(const SubscriptionRequest& request, std::vector<Pending>& all);
  Verdict start(const SubscriptionRequest& request, std::vector<Pending>& all);
  void give_up_waiting();

  Session& session_;
  std::map<std::string_view, std::unique_ptr<Subscription>> by_channel_;  // Keys are theirs.
  std::unique_ptr<std::vector<Completion<Done>>> waiters_;
  std::uint32_t generations_ = 0;
};

}  // namespace gyre
