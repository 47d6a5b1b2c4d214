#pragma once

#include <memory>

#include "server/client/subscription.hpp"

namespace gyre {

class TrackedChannel;
class TrackerSet;

/// One client in one shared poll. The hub gives it nothing. It is sent only the updates of the keys
/// in its TrackerSet.
///
/// Items have no tags, so a `server_tags_filter` could not tell which of them to hide. A client
/// that has one for the channel is therefore refused, and one that gets one is unsubscribed.
///
/// Threads: the client's loop. Ownership: the client's SubscriptionSet.
class PollSubscription final : public Subscription {
 public:
  using Subscription::Subscription;
  ~PollSubscription() override;

  // These two require that it has started. The channel lives until the set has_ended().
  const std::shared_ptr<TrackerSet>& trackers() const { return trackers_; }
  TrackedChannel& tracked_channel() const { return *tracked_channel_; }

  void start(PreparedSubscription prepared) override;
  const proto::Unsubscribe& failure() const override;
  void apply_grants() override;

 private:
  bool serves(config::SubscriptionType type) const override {
    return type == config::SubscriptionType::shared_poll;
  }
  Async<CommandResult> read_initial_state(const ChannelRules& rules, SubscriptionPlan& plan,
                                          std::size_t* reply_bytes,
                                          PreparedSubscription& prepared) override;

  TrackedChannel* tracked_channel_ = nullptr;
  std::shared_ptr<TrackerSet> trackers_;
};

}  // namespace gyre
