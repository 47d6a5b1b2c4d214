#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <boost/intrusive/set_hook.hpp>

#include "server/client/client_index.hpp"
#include "server/client/map_presence.hpp"
#include "server/client/reply_size.hpp"
#include "server/client/subscription_request.hpp"
#include "server/hub/subscriber.hpp"
#include "util/lazy.hpp"

namespace gyre {

/// What Subscription::prepare() has found out.
struct PreparedSubscription {
  proto::SubscribeResult result;      ///< What to tell the client.
  Subscriber::StartOptions delivery;  ///< How to deliver from then on.
  std::string_view gap;  ///< If set, the reason in a `gap` event that follows the result.
};

/// One client in one channel. SubscriptionSet::subscribe() takes it through join(), prepare() and
/// start(). Destroying it at any point undoes all that was done: delivery, presence and the join.
///
/// This class subscribes to a stream. Each other type of channel has a subclass.
///
/// Threads: the client's loop. Ownership: the client's SubscriptionSet.
class Subscription : public Subscriber,
                     public boost::intrusive::set_base_hook<boost::intrusive::optimize_size<true>> {
 public:
  Subscription(Client& client, std::string channel, std::uint32_t generation);
  virtual ~Subscription();

  /// Takes the place of `old` without a leave, and without missing what was on its way to it.
  /// Call it before join(), and destroy `old` next.
  void replace(Subscription& old, const config::ChannelOptions& options);

  // join() takes these two steps, unless they have been taken before it.

  /// Checks the plan, and takes over its options and grants.
  [[nodiscard]] std::optional<CommandError> accept(const ChannelRules& rules,
                                                   SubscriptionPlan& plan);
  /// Registers with the hub, and ends once the broker has confirmed the channel.
  Async<EngineResult<Done>> listen();

  // The arguments of these two outlive the coroutines.

  /// Registers with the hub and the broker, and adds the presence entry. So whatever is published
  /// later is found by prepare(), or held back for start(), or both.
  Async<CommandResult> join(const ChannelRules& rules, SubscriptionPlan& plan);
  /// Reads the state that the client starts from. `reply_bytes` is the size so far of the message
  /// that may carry recovered publications, or null if they must all be replayed.
  Async<CommandResult> prepare(const ChannelRules& rules, SubscriptionPlan& plan,
                               std::size_t* reply_bytes, PreparedSubscription& prepared);
  /// Starts delivering, and announces the join. Call it right after the result has been queued.
  virtual void start(PreparedSubscription prepared);

  /// Whether it is pending, and gets no further until its client sends another command.
  virtual bool awaits_request() const { return false; }
  /// What its client is told when it ends because it has_failed().
  virtual const proto::Unsubscribe& failure() const {
    return proto::unsubscribes::insufficient_state;
  }

  /// Goes on after a fault. Requires survives_gaps() and has_failed().
  void resume();
  /// Sends an event stream a `gap` event, whose id moves the client to `next`. With `is_final`, the
  /// gap covers the channel's final publication.
  void tell_gap(std::string_view reason, const proto::StreamPosition& next = {},
                bool is_final = false);

  /// Renews the presence entry, and checks the position if that is due.
  void tick();

  // The destructor does these two as well, if they have not been done.

  /// Tells the ClientObserver that the subscription has ended.
  void report_unsubscribe();
  /// Stops delivery for good. The presence entry and the leave are left to the destructor.
  void detach();

  /// `token` is null unless a subscription token allowed it.
  void set_source(SubscriptionSource source, std::unique_ptr<const TokenId> token);
  void set_info(std::string info);
  /// In Unix seconds; 0 means never.
  void set_expire_at(std::int64_t expire_at);
  bool is_expired_at(std::int64_t time) const { return expire_at() != 0 && time > expire_at(); }
  /// Replaces the `allow` and the `server_tags_filter` of its token or of the subscribe proxy. A
  /// null filter leaves the present one.
  void set_grants(CapabilitySet allow, proto::SharedFilter filter);
  /// Follows a change in its own grants or the connection's. Does nothing while it is pending.
  virtual void apply_grants();

  /// If its token has been revoked, or the `caps` that it needs have been withdrawn, returns the
  /// reason for the log.
  std::optional<std::string_view> check_still_allowed() const;

  const std::string& channel() const { return channel_; }
  const config::ChannelOptions& options() const { return *options_; }
  SubscriptionSource source() const { return source_; }
  bool is_client_side() const { return gyre::is_client_side(source_); }
  const TokenId* token() const { return terms_.get().token.get(); }
  /// Distinguishes it from the same client's earlier and later subscriptions to the channel.
  std::uint32_t generation() const { return generation_; }
  bool is_accepted() const { return options_ != nullptr; }
  bool pending() const { return !is_started_; }
  /// Whether only the newest publication is recovered.
  bool is_cache() const { return is_cache_; }
  proto::ClientInfo client_info() const;
  CapabilitySet allow() const { return terms_.get().allow; }
  /// Its own `server_tags_filter`, and those of the connection that concern its channel.
  std::vector<proto::SharedFilter> server_filters() const;
  /// Those, and the filter that the plan asks for.
  TagFilters filters_for(const SubscriptionPlan& plan) const;

  /// Records an event of this subscription, if a trace is running.
  void trace(TraceEvent::Kind kind, std::string_view reason, std::uint32_t code = 0) const;
  /// Also records it for traces. `since` is the position that could not be continued.
  void log_failed_recovery(const proto::StreamPosition& since, std::string_view reason) const;

 protected:
  Client& client() const { return client_; }

  /// Whether this class can subscribe to channels of that type.
  virtual bool serves(config::SubscriptionType type) const {
    return type == config::SubscriptionType::stream;
  }
  /// The part of prepare() that depends on the type. A stream reads its position, and what the
  /// client has missed.
  virtual Async<CommandResult> read_initial_state(const ChannelRules& rules, SubscriptionPlan& plan,
                                                  std::size_t* reply_bytes,
                                                  PreparedSubscription& prepared);
  /// The channel's newest position, or nothing if it cannot be read now.
  virtual Async<std::optional<proto::StreamPosition>> read_top();

 private:
  enum class StreamCheck { unreadable, at_top, behind, other_stream };

  // Most subscriptions that the namespace allows have none of these.
  struct Terms {
    std::string info;
    std::int64_t expire_at = 0;
    std::unique_ptr<const TokenId> token;
    std::unique_ptr<ClientIndex::Alias> token_alias;
    CapabilitySet allow;
    proto::SharedFilter server_filter;
    std::unique_ptr<MapPresence> map_presence;
  };

  std::int64_t expire_at() const { return terms_.get().expire_at; }
  std::string describe_start() const;
  ChannelAccess access() const;
  bool gets_join_leave() const;
  bool has_unenforceable_filter() const;
  Recipient recipient() const override;
  Async<> replay_history();
  Async<> check_position();
  Async<StreamCheck> compare_with_stream();
  void on_fault(Fault fault) override;
  void on_loss() override;

  Client& client_;
  const std::string channel_;
  std::shared_ptr<const config::ChannelOptions> options_;  // A reload does not change them.
  Lazy<Terms> terms_;
  Async<> stream_task_;  // The replay, and after it the checks of the position.
  const std::uint32_t generation_;
  SubscriptionSource source_ = SubscriptionSource::namespace_rule;
  bool is_started_ : 1 = false;
  bool has_presence_ : 1 = false;
  bool emits_join_leave_ : 1 = false;
  bool must_get_join_leave_ : 1 = false;
  bool wants_join_leave_ : 1 = false;
  bool is_recoverable_ : 1 = false;
  bool is_cache_ : 1 = false;
  bool is_muted_ : 1 = false;
  bool must_announce_leave_ = false;
  bool must_report_unsubscribe_ = false;
};

}  // namespace gyre
