#include "server/client/subscription_set.hpp"

#include <algorithm>
#include <chrono>
#include <string>
#include <utility>

#include "server/client/channel_readers.hpp"
#include "server/client/client.hpp"
#include "server/client/map_load.hpp"
#include "server/client/map_subscription.hpp"
#include "server/client/pacing.hpp"
#include "server/hub/hub.hpp"
#include "server/runtime/log_throttle.hpp"

namespace gyre {
namespace {

// Until its `gap` event has been sent, a client stays where it was, so that a reconnect tells it.
std::optional<proto::StreamPosition> resumable_position(const SubscriptionPlan& plan,
                                                        const PreparedSubscription& prepared) {
  if (!prepared.result.recoverable) return std::nullopt;
  if (prepared.gap.empty()) return prepared.delivery.position;
  return proto::StreamPosition{plan.wanted.offset, plan.wanted.epoch};
}

}  // namespace

SubscriptionSet::~SubscriptionSet() {
  by_channel_.clear_and_dispose(std::default_delete<Subscription>{});
}

Async<CommandResult> SubscriptionSet::subscribe(const SubscriptionRequest& request) {
  std::vector<Pending> pending;
  pending.reserve(request.plans.size());
  for (SubscriptionPlan& plan : request.plans) pending.push_back({reserve_or_replace(plan), plan});

  CommandResult result = co_await join_all(request, pending);
  if (result) result = co_await prepare_all(request, pending);
  if (result && !client_.closed()) result = start_all(request, pending);
  if (!result) {
    for (const SubscriptionPlan& plan : request.plans) remove(plan.channel);
  }
  wake_waiters();
  co_return result;
}

Subscription* SubscriptionSet::find(std::string_view channel) const {
  const auto found = by_channel_.find(channel);
  return found == by_channel_.end() ? nullptr : &*found;
}

std::unique_ptr<Subscription> SubscriptionSet::extract(std::string_view channel) {
  std::unique_ptr<Subscription> found{find(channel)};
  if (found) by_channel_.erase(by_channel_.iterator_to(*found));
  return found;
}

Subscription& SubscriptionSet::reserve_or_replace(SubscriptionPlan& plan) {
  const auto old = find_started(plan.channel) != nullptr ? extract(plan.channel) : nullptr;
  Subscription* const reserved = find(plan.channel);
  Subscription& subscription = reserved != nullptr ? *reserved : reserve(plan.channel);
  if (old) subscription.replace(*old, plan.options);
  return subscription;
}

// In this step and the next, all channels call the engine side by side, so many take as many round
// trips as one does. Returning early cancels the calls that are still waiting.
Async<CommandResult> SubscriptionSet::join_all(const SubscriptionRequest& request,
                                               std::vector<Pending>& pending) {
  std::vector<Async<CommandResult>> joins;
  joins.reserve(pending.size());
  for (Pending& one : pending) joins.push_back(one.subscription.join(request.rules, one.plan));
  for (Async<CommandResult>& join : joins) {
    CommandResult joined = co_await join;
    if (!joined) co_return joined;
  }
  if (!request.check_when_present || client_.closed()) co_return Done{};
  auto checking = request.check_when_present();
  co_return co_await checking;
}

// This comes after every other wait, so that recovered publications are held only briefly.
Async<CommandResult> SubscriptionSet::prepare_all(const SubscriptionRequest& request,
                                                  std::vector<Pending>& pending) {
  EngineResult<Permit> permit = Permit{};
  const auto recovers = [](const Pending& one) { return one.plan.wanted.recover; };
  if (pending.size() > 1 && std::ranges::any_of(pending, recovers)) {
    permit = co_await client_.context().readers.history(client_.loop()).admit_combined_reply();
    if (!permit) co_return server_failure(permit.error());
  }

  std::optional<std::size_t> reply_bytes = request.reply_bytes;
  std::size_t* const reply = reply_bytes ? &*reply_bytes : nullptr;
  std::vector<Async<CommandResult>> reads;
  reads.reserve(pending.size());
  for (Pending& one : pending) {
    reads.push_back(one.subscription.prepare(request.rules, one.plan, reply, one.prepared));
  }
  for (Async<CommandResult>& read : reads) {
    CommandResult prepared = co_await read;
    if (!prepared) co_return prepared;
  }
  if (*permit && reply_bytes != request.reply_bytes)
    co_await MaybeYield{client_.loop(), Work::query};

  // Subscribe commands run side by side, and must not overflow the queue with their replies.
  const bool is_command = !pending.empty() && pending.front().subscription.is_client_side();
  if (is_command && client_.outbox().is_backed_up()) co_await wait_for_outbox();
  co_return Done{};
}

// Bans and `caps` are checked here with no wait before the start. So a ban or a refresh is either
// seen now, or comes later and finds the subscription started.
CommandResult SubscriptionSet::start_all(const SubscriptionRequest& request,
                                         std::vector<Pending>& pending) {
  SubscriptionRequest::Results results;
  for (auto& [subscription, plan, prepared] : pending) {
    if (const auto revoked = subscription.check_still_allowed()) {
      const CommandError error{proto::errors::permission_denied, std::string{*revoked}};
      if (!request.on_revoked) return error;
      request.on_revoked(plan.channel, error);
      remove(plan.channel);
    } else {
      client_.context().hub.mark_subscribed(subscription);
      if (!plan.is_muted)
        client_.transport().on_subscribe(plan.channel, resumable_position(plan, prepared));
      results.emplace(plan.channel, std::move(prepared.result));
    }
  }
  request.confirm(std::move(results));
  for (auto& [subscription, plan, prepared] : pending) {
    if (contains(plan.channel)) subscription.start(std::move(prepared));
  }
  return Done{};
}

Async<Expected<Permit, Semaphore::Error>> SubscriptionSet::take_replay_turn() {
  return waiters().replaying.acquire(client_.loop(), std::nullopt);
}

Async<> SubscriptionSet::wait_for_outbox() {
  while (client_.outbox().is_backed_up()) co_await wait_until_woken();
  co_return Done{};
}

Async<> SubscriptionSet::wait_while_pending(std::string_view channel) {
  return wait_while(channel, [](const Subscription& one) { return one.pending(); });
}

Async<> SubscriptionSet::wait_while_busy(std::string_view channel) {
  return wait_while(channel,
                    [](const Subscription& one) { return one.pending() && !one.awaits_request(); });
}

Async<> SubscriptionSet::wait_while(std::string_view channel,
                                    bool (*condition)(const Subscription&)) {
  constexpr std::chrono::seconds kTimeout{5};
  Timer timeout{Waker::to<&SubscriptionSet::on_wait_timeout>(*this)};
  while (contains(channel) && condition(*find(channel))) {
    if (!timeout.pending()) client_.loop().schedule(timeout, kTimeout);
    co_await wait_until_woken();
  }
  co_return Done{};
}

void SubscriptionSet::on_wait_timeout() {
  client_.close(proto::disconnects::internal_server_error,
                "a subscribe to the same channel took too long");
}

SubscriptionSet::Waiters& SubscriptionSet::waiters() {
  if (!waiters_) waiters_ = std::make_unique<Waiters>();
  return *waiters_;
}

Async<> SubscriptionSet::wait_until_woken() {
  Future<Done> woken{client_.loop()};
  waiters().completions.push_back(woken.completion());
  return paced(client_.loop(), Work::query, std::move(woken));
}

void SubscriptionSet::wake_waiters() {
  if (!waiters_) return;
  for (const Completion<Done>& wake : std::exchange(waiters_->completions, {})) wake(Done{});
}

Subscription* SubscriptionSet::find_started(std::string_view channel) const {
  Subscription* found = find(channel);
  return found == nullptr || found->pending() ? nullptr : found;
}

bool SubscriptionSet::has_room_for(std::size_t count) const {
  const std::int64_t limit = client_.settings().client.channel_limit;
  return limit <= 0 || std::cmp_less_equal(size() + count, limit);
}

void SubscriptionSet::remove_overdue_loads() {
  for (auto next = by_channel_.begin(); next != by_channel_.end();) {
    const std::string& channel = (next++)->channel();
    const MapLoad* load = find_map_load(client_, channel);
    if (load == nullptr || !load->is_overdue()) continue;
    remove(channel);
    has_removed_overdue_load_ = true;
  }
}

void SubscriptionSet::catch_up() {
  if (!client_.context().hub.has_backlog(client_.loop())) return;
  for (Subscription& subscription : by_channel_) subscription.catch_up();
}

void SubscriptionSet::remove(std::string_view channel, std::string_view reason,
                             std::uint32_t code) {
  const std::unique_ptr<Subscription> removed = extract(channel);
  if (!removed) return;
  removed->pending() ? wake_waiters() : removed->trace(TraceEvent::Kind::unsubscribe, reason, code);
}

void SubscriptionSet::remove_for_one_slice(std::string_view reason, std::uint32_t code) {
  while (!by_channel_.empty()) {
    remove(by_channel_.begin()->channel(), reason, code);
    if (client_.loop().slice_is_over()) break;
  }
}

void SubscriptionSet::end(Subscription& subscription, const proto::Unsubscribe& why,
                          std::string_view reason) {
  static log::Throttled ended{"subscription ended"};
  ended.write(log::Level::info, reason,
              {{"channel", subscription.channel()},
               {"client", client_.id()},
               {"user", client_.user()},
               {"code", why.code},
               {"reason", reason}});
  client_.outbox().push(subscription.channel(), why);
  remove(subscription.channel(), reason, why.code);
}

void SubscriptionSet::end_revoked() {
  for (auto next = by_channel_.begin(); next != by_channel_.end();) {
    Subscription& subscription = *next++;
    const auto revoked = subscription.pending() ? std::nullopt : subscription.check_still_allowed();
    if (!revoked) continue;
    // The subscribe proxy was not asked while `caps` allowed it, so the client should try again.
    const bool may_retry = subscription.source() == SubscriptionSource::caps_on_subscribe &&
                           subscription.options().subscribe_proxy_enabled;
    end(subscription,
        may_retry ? proto::unsubscribes::subscription_expired
                  : proto::unsubscribes::server_unsubscribe,
        *revoked);
  }
}

void SubscriptionSet::apply_new_grants() {
  for (Subscription& subscription : by_channel_) subscription.apply_grants();
  end_revoked();
}

void SubscriptionSet::note_failed() {
  has_failed_ = true;
  client_.defer_work();
}

void SubscriptionSet::handle_failed_soon() {
  if (std::exchange(has_failed_, false)) client_.own_task(handle_failed());
}

// One gap can fail the subscriptions of every client at once, so this waits for a time slice.
Async<> SubscriptionSet::handle_failed() {
  co_await MaybeYield{client_.loop(), Work::close};
  if (client_.closed()) co_return Done{};
  for (auto next = by_channel_.begin(); next != by_channel_.end();) {
    Subscription& subscription = *next++;
    if (!subscription.has_failed()) continue;
    if (subscription.survives_gaps()) {
      subscription.resume();
    } else {
      const proto::Unsubscribe& why = subscription.failure();
      end(subscription, why, why.reason + ": it may have missed publications");
    }
  }
  co_return Done{};
}

void SubscriptionSet::start_ticking() {
  if (tick_timer_.pending() || client_.closed()) return;
  schedule_tick(client_.loop().jittered(client_.settings().client.presence_update_interval));
}

void SubscriptionSet::schedule_tick(Duration delay) {
  Loop& loop = client_.loop();
  const Duration interval = client_.settings().client.presence_update_interval;
  loop.schedule(tick_timer_.get<&SubscriptionSet::on_tick>(*this),
                Loop::aligned(loop.now() + delay, interval));
}

void SubscriptionSet::on_tick() {
  schedule_tick(client_.settings().client.presence_update_interval);
  if (!is_ticking_ && !by_channel_.empty()) client_.own_task(tick_each());
}

// Subscriptions come and go between the steps, so this keeps its place by name.
Async<> SubscriptionSet::tick_each() {
  is_ticking_ = true;
  for (std::string last;;) {
    co_await MaybeYield{client_.loop(), Work::maintenance};
    const auto next = by_channel_.upper_bound(std::string_view{last});
    if (client_.closed() || next == by_channel_.end()) break;
    last = next->channel();
    if (!next->pending()) client_.expiry().tick_or_expire(*next);
  }
  is_ticking_ = false;
  co_return Done{};
}

}  // namespace gyre
