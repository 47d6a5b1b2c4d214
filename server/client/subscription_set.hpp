#pragma once

#include <cassert>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include <boost/intrusive/set.hpp>

#include "server/backend/semaphore.hpp"
#include "server/client/subscription.hpp"
#include "server/client/subscription_request.hpp"
#include "server/runtime/lazy_timer.hpp"

namespace gyre {

/// The subscriptions of one client, by channel. A subscription is pending from when its name is
/// reserved until the client has been told of it, and is started from then on.
///
/// Threads: the client's loop. Ownership: the client's.
class SubscriptionSet {
 public:
  explicit SubscriptionSet(Client& client) : client_{client} {}
  ~SubscriptionSet();

  /// The one way to make subscriptions: for connect, for subscribe and for the server API.
  ///
  ///  1. Reserve each name. A started subscription to the same channel is replaced without a gap.
  ///  2. Subscription::join() each channel, whose events are held back from then on.
  ///  3. Subscription::prepare() each one, which reads the state that the client starts from.
  ///  4. Count them in the hub's figures, and tell the client by `request.confirm`.
  ///  5. Subscription::start() each one, which delivers what was held back.
  ///
  /// Nothing here depends on what a channel holds. For a channel that is not a stream, reserve()
  /// a subclass of Subscription first.
  ///
  /// After an error none of the subscriptions remains. If the client closes meanwhile, they stay
  /// pending until its teardown. The request outlives the coroutine.
  Async<CommandResult> subscribe(const SubscriptionRequest& request);

  /// Takes step 1 early, for a subscribe that has yet to be authorized. Follow it with subscribe()
  /// or remove().
  template <class Type = Subscription>
  Type& reserve(std::string_view channel) {
    assert(!contains(channel));
    auto* added = new Type{client_, std::string{channel}, ++last_generation_};
    by_channel_.insert(*added);
    return *added;
  }

  /// Ends once the channel has no pending subscription. If that takes 5 s, it closes the client.
  Async<> wait_while_pending(std::string_view channel);
  /// The same, but it does not wait for a subscription that awaits_request().
  Async<> wait_while_busy(std::string_view channel);
  /// Ends once the client is not behind on its replies.
  Async<> wait_for_outbox();
  /// Has whatever waits for a pending subscription, or for the outbox to drain, look again.
  void wake_waiters();

  /// Removes the channel's subscription, if there is one, without telling the client. `reason` is
  /// for a trace, which leaves out a subscription that is still pending.
  void remove(std::string_view channel, std::string_view reason = {}, std::uint32_t code = 0);
  /// Removes the subscription, and tells the client and the log why.
  void end(Subscription& subscription, const proto::Unsubscribe& why, std::string_view reason);
  /// Ends the started subscriptions whose tokens have been revoked, or whose `caps` are withdrawn.
  void end_revoked();
  /// Makes the subscriptions follow the grants that a refresh has given the client's Identity.
  void apply_new_grants();
  /// For the teardown: removes subscriptions until none is left or the time slice is over. The
  /// arguments say why the connection has closed, for a trace.
  void remove_for_one_slice(std::string_view reason, std::uint32_t code);

  /// Null if the channel has no subscription, or a pending one.
  Subscription* find_started(std::string_view channel) const;

  // These four include pending subscriptions.

  Subscription* find(std::string_view channel) const;
  bool contains(std::string_view channel) const { return find(channel) != nullptr; }
  std::size_t size() const { return by_channel_.size(); }
  /// A range of `Subscription&`.
  auto all() const { return std::ranges::subrange{by_channel_.begin(), by_channel_.end()}; }

  /// Whether `client.channel_limit` allows so many more.
  bool has_room_for(std::size_t count) const;

  /// Removes the loads of maps that are past their deadlines, to make room.
  void remove_overdue_loads();
  bool has_removed_overdue_load() const { return has_removed_overdue_load_; }

  /// Delivers the events that still wait for the client in the backlogs of its channels, so that
  /// the next message does not overtake them. That may close the client.
  void catch_up();

  /// From now on, visits each started subscription once every `client.presence_update_interval`.
  /// The first subscription that has presence, a position or an expiry calls it.
  void start_ticking();
  void stop_ticking() { tick_timer_.cancel(); }

  /// Notes that a subscription has stopped delivering. This happens in the middle of a fan-out, so
  /// ending or resuming it is left to the client's next call of handle_failed_soon().
  void note_failed();
  void handle_failed_soon();

  /// Waits until no other Replay of this client holds the permit. They get it in order of arrival.
  Async<Expected<Permit, Semaphore::Error>> take_replay_turn();

 private:
  struct ChannelOf {
    using type = std::string_view;
    type operator()(const Subscription& subscription) const { return subscription.channel(); }
  };

  struct Pending {
    Subscription& subscription;
    SubscriptionPlan& plan;
    PreparedSubscription prepared;
  };

  // Allocated on first use, since most clients never have to wait.
  struct Waiters {
    std::vector<Completion<Done>> completions;
    Semaphore replaying{1, Semaphore::kNoLimit};  // Each subscription waits at most once.
  };

  /// Returns null if the channel has no subscription.
  std::unique_ptr<Subscription> extract(std::string_view channel);
  Subscription& reserve_or_replace(SubscriptionPlan& plan);
  Async<CommandResult> join_all(const SubscriptionRequest& request, std::vector<Pending>& pending);
  Async<CommandResult> prepare_all(const SubscriptionRequest& request,
                                   std::vector<Pending>& pending);
  CommandResult start_all(const SubscriptionRequest& request, std::vector<Pending>& pending);

  Waiters& waiters();
  Async<> wait_while(std::string_view channel, bool (*condition)(const Subscription&));
  Async<> wait_until_woken();
  void on_wait_timeout();
  Async<> handle_failed();
  void schedule_tick(Duration delay);
  void on_tick();
  Async<> tick_each();

  Client& client_;
  // It owns the subscriptions. It is intrusive because that saves an allocation for each.
  mutable boost::intrusive::set<Subscription, boost::intrusive::key_of_value<ChannelOf>>
      by_channel_;
  std::unique_ptr<Waiters> waiters_;
  LazyTimer tick_timer_;
  std::uint32_t last_generation_ = 0;
  bool is_ticking_ = false;
  bool has_failed_ = false;
  bool has_removed_overdue_load_ = false;
};

}  // namespace gyre
