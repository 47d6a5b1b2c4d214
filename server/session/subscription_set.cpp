#include "server/session/subscription_set.hpp"

#include <algorithm>
#include <utility>

#include "server/hub/hub.hpp"
#include "server/session/pacing.hpp"
#include "server/session/queries.hpp"
#include "server/session/session.hpp"

namespace gyre {
namespace {

// How long anything waits for a subscribe to the same channel that is in flight.
constexpr std::chrono::seconds kDecisionTimeout{5};

}  // namespace

Async<Verdict> SubscriptionSet::subscribe(const SubscriptionRequest& request) {
  std::vector<Pending> all;
  all.reserve(request.plans.size());
  for (SubscriptionPlan& plan : request.plans) all.push_back({reserve_for(plan), plan});

  Verdict failure = co_await prepare(request, all);
  if (!failure && !session_.closed()) failure = start(request, all);
  if (failure) {
    for (const SubscriptionPlan& plan : request.plans) remove(plan.channel);
  }
  announce_decision();
  co_return failure;
}

Subscription& SubscriptionSet::reserve_for(SubscriptionPlan& plan) {
  std::unique_ptr<Subscription> old = find_started(plan.channel) ? remove(plan.channel) : nullptr;
  Subscription& subscription = reserve(plan.channel, plan.source);
  if (old) subscription.replace(std::move(old), plan.options);
  subscription.set_source(plan.source, std::move(plan.token));
  return subscription;
}

// All channels make their calls to the engine side by side, so many take as many round trips as one
// does. Returning early cancels those that are still waiting. The streams are read last, so that
// what is recovered is not held during any other wait.
Async<Verdict> SubscriptionSet::prepare(const SubscriptionRequest& request,
                                        std::vector<Pending>& all) {
  std::vector<Async<Verdict>> entries;
  entries.reserve(all.size());
  for (Pending& one : all) entries.push_back(one.subscription.enter(request.rules, one.plan));
  for (Async<Verdict>& entry : entries) {
    Verdict failure = co_await entry;
    if (failure) co_return failure;
  }
  if (request.check_when_present && !session_.closed()) {
    Verdict failure = co_await request.check_when_present();
    if (failure) co_return failure;
  }

  Loop& loop = session_.loop();
  EngineResult<Permit> permit = Permit{};
  const auto recovers = [](const Pending& one) { return one.plan.request.recover; };
  if (all.size() > 1 && std::ranges::any_of(all, recovers)) {
    permit = co_await session_.node().queries.history(loop).admit_long_reply();
    if (!permit)
      co_return Failure{proto::disconnects::internal_server_error, permit.error().message};
  }
  ReplySize reply_size{request.reply_bytes.value_or(0)};
  std::vector<Async<Expected<Subscription::Prepared, Failure>>> reads;
  reads.reserve(all.size());
  for (Pending& one : all) {
    if (request.reply_bytes) one.plan.reply = &reply_size;
    reads.push_back(one.subscription.prepare(request.rules, one.plan));
  }
  for (std::size_t i = 0; i < all.size(); ++i) {
    auto prepared = co_await reads[i];
    if (!prepared) co_return std::move(prepared.error());
    all[i].prepared = std::move(*prepared);
  }
  if (*permit && reply_size.recovered_bytes > 0) co_await MaybeYield{loop, Work::query};

  // Subscribes that run side by side must not overflow the queue with their replies.
  const bool is_command = !all.empty() && all.front().subscription.client_side();
  while (is_command && session_.backed_up()) co_await next_decision();
  co_return std::nullopt;
}

// Tokens are checked last, since a ban that comes later finds the subscriptions started.
Verdict SubscriptionSet::start(const SubscriptionRequest& request, std::vector<Pending>& all) {
  SubscriptionRequest::Results results;
  for (auto& [subscription, plan, prepared] : all) {
    if (const auto ban = session_.check_token_of(subscription)) {
      const Failure failure{proto::errors::permission_denied, std::string{*ban}};
      if (!request.on_revoked) return failure;
      request.on_revoked(plan.channel, failure);
      remove(plan.channel);
    } else {
      session_.node().hub.mark_subscribed(subscription);
      results.emplace(plan.channel, std::move(prepared.result));
    }
  }
  request.confirm(std::move(results));
  for (auto& [subscription, plan, prepared] : all) {
    if (contains(plan.channel)) subscription.start(std::move(prepared.terms));
  }
  return std::nullopt;
}

Subscription& SubscriptionSet::reserve(std::string_view channel, Source source) {
  if (const auto found = by_channel_.find(channel); found != end()) return *found->second;
  auto subscription =
      std::make_unique<Subscription>(session_, std::string{channel}, source, ++generations_);
  const std::string_view key = subscription->channel();
  return *by_channel_.emplace(key, std::move(subscription)).first->second;
}

Subscription* SubscriptionSet::find_started(std::string_view channel) const {
  const auto found = by_channel_.find(channel);
  return found == end() || found->second->pending() ? nullptr : found->second.get();
}

std::unique_ptr<Subscription> SubscriptionSet::remove(std::string_view channel) {
  auto entry = by_channel_.extract(channel);
  return entry ? std::move(entry.mapped()) : nullptr;
}

Async<> SubscriptionSet::until_decided(std::string_view channel) {
  Timer timeout{Waker::to<&SubscriptionSet::give_up_waiting>(*this)};
  while (contains(channel) && find_started(channel) == nullptr) {
    if (!timeout.pending()) session_.loop().schedule(timeout, kDecisionTimeout);
    co_await next_decision();
  }
  co_return Done{};
}

Async<> SubscriptionSet::next_decision() {
  Future<Done> decision{session_.loop()};
  if (!waiters_) waiters_ = std::make_unique<std::vector<Completion<Done>>>();
  waiters_->push_back(decision.completion());
  return paced(session_.loop(), Work::query, std::move(decision));
}

void SubscriptionSet::announce_decision() {
  if (const auto waiters = std::move(waiters_)) {
    for (const Completion<Done>& waiter : *waiters) waiter(Done{});
  }
}

void SubscriptionSet::give_up_waiting() {
  session_.close(proto::disconnects::internal_server_error,
                 "a subscribe to the same channel took too long");
}

}  // namespace gyre
