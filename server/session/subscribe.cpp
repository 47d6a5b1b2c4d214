// The subscribe and unsubscribe commands, and the session's set of subscriptions.

#include <utility>

#include "server/auth/permissions.hpp"
#include "server/auth/token_verifier.hpp"
#include "server/backend/proxy_registry.hpp"
#include "server/session/pacing.hpp"
#include "server/session/queries.hpp"
#include "server/session/reply_size.hpp"
#include "server/session/session.hpp"

namespace gyre {
namespace {

namespace errors = proto::errors;
namespace disconnects = proto::disconnects;

Verdict check_form(const proto::SubscribeRequest& request, const config::Channel& config) {
  constexpr std::int32_t kSharedPoll = 4;  // The types below it are maps.
  if (request.channel.empty()) return bad_request("the channel is empty");
  if (request.type > kSharedPoll || request.type < 0) {
    return Failure{disconnects::internal_server_error, "unknown subscription type"};
  }
  if (request.type != 0) {
    return Failure{request.type == kSharedPoll ? errors::not_available : errors::permission_denied,
                   "only stream subscriptions exist"};
  }
  if (!request.delta.empty() && request.delta != "fossil") {
    return bad_request("the only delta type is fossil");
  }
  return check_name_length(request.channel, config);
}

}  // namespace

Async<Verdict> Session::handle(Id id, proto::SubscribeRequest& request) {
  if (Verdict failure = check_form(request, settings().config.channel)) co_return failure;
  if (subscriptions_.contains(request.channel)) {
    co_return Failure{errors::already_subscribed, "the connection is already subscribed"};
  }
  if (exceeds_channel_limit(subscriptions_.size() + 1)) {
    co_return Failure{errors::limit_exceeded, "the connection is at client.channel_limit"};
  }

  subscriptions_.reserve(request.channel, Source::namespace_rule);
  Verdict failure = co_await complete_subscribe(id, request);
  if (failure) subscriptions_.remove(request.channel);
  subscriptions_.announce_decision();
  co_return failure;
}

Async<Verdict> Session::complete_subscribe(Id id, const proto::SubscribeRequest& request) {
  // Recoveries come in crowds, so not even their first steps are taken in an I/O handler.
  if (request.recover) co_await MaybeYield{loop_, Work::query};
  if (node_.limits.has_shared()) {
    auto checking = check_shared_rate({&config::CommandLimits::subscribe, request.channel});
    Verdict excess = co_await checking;
    if (excess || closed()) co_return excess;
  }

  const auto held = hold_settings();
  const auto access = access_to(request.channel);
  if (!access) co_return access.error();
  auto allowed = co_await authorize(*held, *access, request);
  if (!allowed) co_return std::move(allowed.error());
  if (closed()) co_return std::nullopt;
  if (Verdict too_large = check_size(held->rules, allowed->grant.data.size())) co_return too_large;

  // What the backend allows is exactly what the client gets.
  RequestedFeatures wishes{request.positioned, request.recoverable, request.join_leave};
  if (allowed->source == Source::subscribe_proxy) wishes = {};
  const SubscriptionFeatures features =
      subscription_features(*access, allowed->grant.override, wishes);
  SubscriptionPlan plan{request.channel, allowed->source, std::move(allowed->token),
                        access->options, features,        std::move(allowed->grant),
                        request};
  plan.request.recover |= plan.options.auto_cache_recover;
  SubscriptionRequest one{held->rules, {&plan, 1}, kMaxBareResultBytes + plan.grant.data.size()};
  one.confirm = [&](SubscriptionRequest::Results results) {
    reply(id, std::move(results.at(request.channel)));
  };
  co_return co_await subscriptions_.subscribe(one);
}

// While the client is behind on its replies, a page is dropped and read again later, one channel at
// a time. So a slow client that recovers many channels gets them all, and holds one page at most.
Async<EngineResult<HistoryReads::Read>> Session::read_stream(const Subscription& subscription,
                                                             HistoryQuery query,
                                                             HistoryReads::Purpose purpose) {
  const ChannelRef channel{subscription.channel(), subscription.options()};
  for (Permit reread;;) {
    {
      auto reading = node_.queries.history(loop_).read(channel, query, purpose);
      auto read = co_await reading;
      const bool reply_must_wait = backed_up_ && subscription.client_side();
      if (!reply_must_wait || !read || read->page.publications.empty()) co_return read;
    }
    if (!reread) {
      std::unique_ptr<Semaphore>& rereads = profile().rereads;
      if (!rereads) rereads = std::make_unique<Semaphore>(1, Semaphore::kNoLimit);
      auto turn = co_await rereads->acquire(loop_, std::nullopt);
      reread = std::move(*turn);
    }
    while (backed_up_) co_await subscriptions_.next_decision();
  }
}

// Asks the subscription token, else the subscribe proxy, else the namespace's rules.
Async<Expected<Session::Authorization, Failure>> Session::authorize(
    const Settings& held, ChannelAccess access, const proto::SubscribeRequest& request) {
  if (request.token.empty()) {
    const bool user_limited = access.rules.is_user_limited(access.channel, access.options);
    Proxy* proxy = held.backend.for_subscribe(access.options);
    if (proxy == nullptr || user_limited || access.rules.is_private(access.channel)) {
      if (const auto refusal = check_subscribe(access)) co_return failure_of(*refusal);
      if (config().insecure) co_return Authorization{Source::insecure_mode};
      co_return Authorization{user_limited ? Source::user_limited : Source::namespace_rule};
    }

    auto asking = consult(proxy->subscribe(as_caller(), access.channel, request.data));
    ProxyResult<SubscriptionGrant> decision = co_await asking;
    if (!decision) co_return failure_of(decision.error());
    co_return Authorization{Source::subscribe_proxy,
                            std::move(*decision).value_or(SubscriptionGrant{})};
  }

  auto verifying =
      verify_in_turn(loop_, held.tokens, &TokenVerifier::verify_subscription, request.token);
  TokenResult<SubscriptionClaims> claims = co_await verifying;
  if (!claims) {
    co_return failure_of(claims.error(), errors::permission_denied, errors::token_expired);
  }
  if (const auto mismatch = check_token_binding(*claims, access.channel, user_, client_id_)) {
    co_return Failure{disconnects::invalid_token, std::string{*mismatch}};
  }
  auto token = std::make_unique<TokenId>(TokenId{std::move(claims->jti), claims->iat});
  co_return Authorization{Source::subscription_token, std::move(claims->grant), std::move(token)};
}

Async<Verdict> Session::handle(Id id, proto::UnsubscribeRequest& request) {
  if (request.channel.empty()) co_return bad_request("the channel is empty");
  co_await subscriptions_.until_decided(request.channel);
  subscriptions_.remove(request.channel);
  reply(id, proto::UnsubscribeResult{});
  co_return std::nullopt;
}

bool Session::exceeds_channel_limit(std::size_t count) const {
  return config().channel_limit > 0 && std::cmp_greater(count, config().channel_limit);
}

}  // namespace gyre
