#pragma once

#include <memory>
#include <vector>

#include "server/client/settings.hpp"
#include "server/client/subscription.hpp"

namespace gyre {

class MapLoad;

/// One client in one map. It is pending through all the subscribe commands of its MapLoad, and is
/// started by the last of them.
///
/// Threads: the client's loop. Ownership: the client's SubscriptionSet.
class MapSubscription final : public Subscription {
 public:
  using Subscription::Subscription;
  ~MapSubscription() override;

  /// Accepts the plan, whose options are from `settings`, and opens the load.
  [[nodiscard]] std::optional<CommandError> open_load(std::shared_ptr<const Settings> settings,
                                                      SubscriptionPlan plan);
  /// Null until open_load(), and once it has started.
  const std::shared_ptr<MapLoad>& load() const { return load_; }

  /// Whether its `server_tags_filter`s differ from those that the load began with. The client may
  /// then have keys that it must not see, and lack others.
  bool has_new_filters() const;

  void start(PreparedSubscription prepared) override;
  bool awaits_request() const override;
  const proto::Unsubscribe& failure() const override;
  void apply_grants() override;

 private:
  bool serves(config::SubscriptionType type) const override { return config::is_map(type); }
  Async<CommandResult> read_initial_state(const ChannelRules& rules, SubscriptionPlan& plan,
                                          std::size_t* reply_bytes,
                                          PreparedSubscription& prepared) override;
  Async<std::optional<proto::StreamPosition>> read_top() override;
  void hold(const SharedParcel& parcel) override;

  std::shared_ptr<MapLoad> load_;
  std::vector<proto::SharedFilter> first_filters_;
};

/// The load that the client has open for the channel, or null.
MapLoad* find_map_load(const Client& client, std::string_view channel);

}  // namespace gyre
