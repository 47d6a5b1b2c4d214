// How connections and subscriptions run out, and the commands that refresh them.

#include <algorithm>
#include <utility>

#include "server/auth/permissions.hpp"
#include "server/auth/token_error.hpp"
#include "server/auth/token_verifier.hpp"
#include "server/backend/proxy_registry.hpp"
#include "server/session/pacing.hpp"
#include "server/session/session.hpp"

namespace gyre {
namespace {

namespace errors = proto::errors;
namespace disconnects = proto::disconnects;
using std::chrono::seconds;

constexpr std::int64_t kMaxTtlSeconds = seconds{std::chrono::days{365}}.count();

proto::Refresh lifetime(std::int64_t expire_at, std::int64_t now) {
  if (expire_at == 0) return {};
  return {true, static_cast<std::uint32_t>(std::clamp(expire_at, now, now + kMaxTtlSeconds) - now)};
}

}  // namespace

proto::Refresh Session::set_expiry(std::int64_t expire_at) {
  const proto::Refresh expiry = lifetime(expire_at, unix_now());
  deadline_.cancel();
  deadline_is_due_ = false;
  // The grace is for a client's refresh to arrive.
  const Duration grace =
      settings().backend.for_refresh() ? Duration{} : config().expired_close_delay;
  if (expiry.expires) loop_.schedule(deadline_, seconds{expiry.ttl} + grace);
  return expiry;
}

void Session::on_deadline() {
  // Thousands of tokens may expire in the same second, and must not hold up the other timers.
  if (!std::exchange(deadline_is_due_, true)) return loop_.enqueue(Work::close, deadline_);

  if (state_ == State::connecting || (state_ == State::opened && waiting_input_)) {
    // The delay is ours, so the client must not be told to give up.
    close(disconnects::internal_server_error, "connecting took all of client.stale_close_delay");
  } else if (!connected()) {
    close(disconnects::stale, "stale: it did not connect within client.stale_close_delay");
  } else if (Proxy* proxy = settings().backend.for_refresh()) {
    keep(refresh_by(*proxy));
  } else {
    close(disconnects::connection_expired,
          "it expired, and was not refreshed within client.expired_close_delay");
  }
}

void Session::on_tick() {
  loop_.schedule(tick_, config().presence_update_interval);
  if (!ticking_ && !subscriptions_.empty()) keep(tick_subscriptions());
}

// Subscriptions come and go between the steps, so it keeps its place by name.
Async<> Session::tick_subscriptions() {
  ticking_ = true;
  for (std::string last;;) {
    co_await MaybeYield{loop_, Work::maintenance};
    const auto next = subscriptions_.upper_bound(last);
    if (closed() || next == subscriptions_.end()) break;
    last = next->first;
    if (!next->second->pending()) tick(*next->second);
  }
  ticking_ = false;
  co_return Done{};
}

void Session::tick(Subscription& subscription) {
  if (!subscription.expired(unix_now() - config().expired_sub_close_delay / seconds{1})) {
    subscription.tick();
  } else if (Proxy* proxy = settings().backend.for_sub_refresh(subscription.options())) {
    subscription.tick();
    keep(refresh_by(*proxy, subscription));
  } else {
    expire(subscription, "it expired, and was not refreshed within client.expired_sub_close_delay");
  }
}

void Session::expire(Subscription& subscription, std::string_view reason) {
  if (!subscription.client_side()) {
    return close(disconnects::subscription_expired, "its server-side subscription to " +
                                                        quote(subscription.channel()) +
                                                        " ended: " + std::string{reason});
  }
  announce_end(subscription.channel(), proto::unsubscribes::subscription_expired, reason);
  subscriptions_.remove(subscription.channel());
}

Async<Verdict> Session::handle(Id id, proto::RefreshRequest& request) {
  if (request.token.empty()) co_return bad_request("the token is empty");
  if (settings().backend.for_refresh() != nullptr)
    co_return bad_request("the refresh proxy refreshes");

  const auto held = hold_settings();
  auto verifying =
      verify_in_turn(loop_, held->tokens, &TokenVerifier::verify_connection, request.token);
  TokenResult<ConnectionClaims> claims = co_await verifying;
  if (closed()) co_return std::nullopt;
  if (!claims) {
    co_return failure_of(claims.error(), disconnects::invalid_token,
                         disconnects::connection_expired);
  }
  if (claims->user != user_) {
    co_return Failure{disconnects::invalid_token, "claim \"sub\" is not the connection's user"};
  }
  TokenId token{std::move(claims->jti), claims->iat};
  if (const auto ban = node_.bans.check_token(token, user_)) {
    co_return Failure{disconnects::invalid_token, std::string{*ban}};
  }
  if (Verdict failure = check_same_channels(*claims)) co_return failure;
  if (claims->expire_at != 0 && claims->expire_at <= unix_now()) {
    co_return Failure{errors::expired, "claim \"expire_at\" is not in the future"};
  }

  if (!claims->info.empty()) info_ = std::move(claims->info);
  if (!claims->meta.empty()) profile().meta = std::move(claims->meta);
  set_token(std::move(token));
  for (const auto& [channel, grant] : claims->subscriptions) {
    Subscription& subscription = *subscriptions_.find_started(channel);
    if (subscription.source() == Source::connection_token) subscription.refresh(grant.expire_at);
  }
  const proto::Refresh expiry = set_expiry(claims->expire_at);
  reply(id, proto::RefreshResult{.expires = expiry.expires, .ttl = expiry.ttl});
  co_return std::nullopt;
}

// A refresh cannot add or drop subscriptions, so a token that would is answered by a reconnect.
Verdict Session::check_same_channels(const ConnectionClaims& claims) const {
  for (const auto& [channel, grant] : claims.subscriptions) {
    if (subscriptions_.find_started(channel) == nullptr) {
      return Failure{disconnects::insufficient_state, "the new token adds a channel"};
    }
  }
  for (const auto& [channel, subscription] : subscriptions_) {
    if (subscription->source() == Source::connection_token &&
        !claims.subscriptions.contains(channel)) {
      return Failure{disconnects::insufficient_state, "the new token drops a channel"};
    }
  }
  return std::nullopt;
}

Async<Verdict> Session::handle(Id id, proto::SubRefreshRequest& request) {
  if (request.channel.empty()) co_return bad_request("the channel is empty");
  Subscription* subscription = subscriptions_.find_started(request.channel);
  if (subscription == nullptr) {
    co_return Failure{errors::permission_denied, "the connection is not subscribed"};
  }
  if (!subscription->client_side() || subscription->options().sub_refresh_proxy_enabled) {
    co_return bad_request("the subscription is not the client's to refresh");
  }
  if (request.token.empty()) co_return Failure{errors::bad_request, "the token is empty"};
  const std::uint32_t generation = subscription->generation();

  const auto held = hold_settings();
  auto verifying =
      verify_in_turn(loop_, held->tokens, &TokenVerifier::verify_subscription, request.token);
  TokenResult<SubscriptionClaims> claims = co_await verifying;
  if (closed()) co_return std::nullopt;
  if (!claims) {
    // After an error reply an SDK unsubscribes for good. After this close it gets a new token.
    co_return failure_of(claims.error(), disconnects::invalid_token,
                         disconnects::subscription_expired);
  }
  if (const auto mismatch = check_token_binding(*claims, request.channel, user_, client_id_)) {
    co_return Failure{disconnects::invalid_token, std::string{*mismatch}};
  }
  auto token = std::make_unique<TokenId>(TokenId{std::move(claims->jti), claims->iat});
  if (const auto ban = node_.bans.check_token(*token, user_, request.channel)) {
    co_return Failure{disconnects::invalid_token, std::string{*ban}};
  }
  const std::int64_t now = unix_now();
  if (claims->grant.expire_at != 0 && claims->grant.expire_at < now) {
    co_return Failure{errors::expired, "claim \"expire_at\" is in the past"};
  }

  // If the subscription has ended meanwhile, an error would make the client give up its successor.
  const proto::Refresh expiry = lifetime(claims->grant.expire_at, now);
  subscription = subscriptions_.find_started(request.channel);
  if (subscription != nullptr && subscription->generation() == generation) {
    subscription->refresh(expiry.expires ? now + expiry.ttl : 0);
    subscription->set_info(std::move(claims->grant.info));
    subscription->set_source(Source::subscription_token, std::move(token));
  }
  reply(id, proto::SubRefreshResult{expiry.expires, expiry.ttl});
  co_return std::nullopt;
}

}  // namespace gyre
