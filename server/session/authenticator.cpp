#include "server/session/authenticator.hpp"

#include <algorithm>
#include <utility>

#include "server/auth/permissions.hpp"
#include "server/auth/restrictions.hpp"
#include "server/client/registry.hpp"
#include "server/session/verify_in_turn.hpp"

namespace gyre {
namespace {

namespace errors = proto::errors;
namespace disconnects = proto::disconnects;

// Each command has its own responses to an invalid token and to an expired one.
CommandError token_error(const TokenError& error, const CommandError::Response& if_invalid,
                         const CommandError::Response& if_expired) {
  using Kind = TokenError::Kind;
  if (error.kind == Kind::unknown_channel) return {errors::unknown_channel, error.reason};
  if (error.kind == Kind::unavailable) return {errors::internal_server_error, error.reason};
  return {error.kind == Kind::expired ? if_expired : if_invalid, error.reason,
          error.names_endpoint};
}

}  // namespace

Authenticator::Result<ConnectGrant> Authenticator::authenticate(
    const proto::ConnectRequest& request) {
  if (!request.token.empty()) co_return co_await authenticate_by_token(request.token);

  Proxy* proxy = settings_->backend.for_connect();
  if (proxy != nullptr) {
    auto asking = client_.await_backend(proxy->connect(client_.as_proxy_caller(), request));
    ProxyResult<ConnectResponse> response = co_await asking;
    if (!response) co_return to_command_error(response.error());
    if (response->has_value()) co_return accept_proxy_response(std::move(**response));
  }

  if (settings_->client.allow_anonymous_connect_without_token || settings_->client.insecure) {
    client_.identity().set_user({});
  } else if (client_.user().empty()) {  // Otherwise client.user_id_http_header has named one.
    co_return protocol_violation(
        proxy != nullptr ? "the connect proxy answered with no result"
                         : "there is no token, and allow_anonymous_connect_without_token is off");
  }
  co_return ConnectGrant{};
}

Authenticator::Result<ConnectGrant> Authenticator::authenticate_by_token(std::string_view token) {
  client_.identity().set_user({});
  auto verifying =
      verify_in_turn(client_.loop(), settings_->tokens, &TokenVerifier::verify_connection, token);
  auto claims = co_await verifying;
  if (!claims) {
    // The log and a trace then say who was refused. The connection cannot try to connect again.
    client_.identity().set_user(claims.error().user);
    co_return token_error(claims.error(), disconnects::invalid_token, errors::token_expired);
  }
  if (claims->user.empty() && settings_->client.disallow_anonymous_connection_tokens) {
    co_return CommandError{
        disconnects::permission_denied,
        "the token names no user, and disallow_anonymous_connection_tokens is on"};
  }

  client_.identity().set_user(std::move(claims->user));
  adopt(*claims);
  ConnectGrant result{.expire_at = settings_->client.insecure ? 0 : claims->expire_at,
                      .ignored_channels = std::move(claims->ignored_channels)};
  for (auto& [channel, grant] : claims->subscriptions) {
    result.channels[channel] = {SubscriptionSource::connection_token, std::move(grant)};
  }
  co_return result;
}

void Authenticator::adopt(ConnectionClaims& claims) {
  TokenId token{std::move(claims.jti), claims.iat};
  auto alias = client_.context().clients.index_token(client_, &token);
  client_.identity().set_token(std::move(token), std::move(alias));
  client_.identity().update(std::move(claims.info), std::move(claims.meta));
  client_.identity().set_caps(std::move(claims.caps));
  for (auto& [channel, grant] : claims.subscriptions) {
    client_.identity().set_filter(channel, std::move(grant.server_filter), settings_->rules);
  }
}

Expected<ConnectGrant, CommandError> Authenticator::accept_proxy_response(
    ConnectResponse response) {
  const auto has_lossy_name = [](const auto& entry) {
    return has_replacement_character(entry.first);
  };
  if (has_replacement_character(response.user) ||
      std::ranges::any_of(response.channels, has_lossy_name)) {
    return CommandError{
        errors::permission_denied,
        "the connect proxy named a user or a channel with U+FFFD or a lone surrogate"};
  }
  client_.identity().set_user(std::move(response.user));
  client_.identity().update(std::move(response.info), std::move(response.meta));
  client_.identity().set_caps(std::move(response.caps));
  ConnectGrant result{
      .expire_at = response.expire_at, .data = std::move(response.data), .is_from_proxy = true};
  for (auto& [channel, granted] : response.channels) {
    if (channel.empty()) continue;
    if (settings_->rules.find(channel) == nullptr) {
      return CommandError{errors::unknown_channel, "the connect proxy named an unknown channel"};
    }
    client_.identity().set_filter(channel, std::move(granted.grant.server_filter),
                                  settings_->rules);
    result.channels[channel] = {.source = SubscriptionSource::connect_proxy,
                                .grant = std::move(granted.grant),
                                .cache_recover = granted.cache_recover};
  }
  return result;
}

Authenticator::Result<Authorization> Authenticator::authorize(
    ChannelAccess access, const proto::SubscribeRequest& request) {
  if (!request.token.empty()) {
    co_return co_await authorize_by_token(access.channel, request.token, false);
  }

  using Source = SubscriptionSource;
  const bool is_user_limited = access.rules.is_user_limited(access.channel, access.options);
  Proxy* proxy = settings_->backend.for_subscribe(access.options);
  const bool is_for_proxy =
      proxy != nullptr && !is_user_limited && !access.rules.is_private(access.channel);
  const std::optional<PermissionError> denied = check_subscribe(access);
  if (!is_for_proxy && !denied) {
    if (settings_->client.insecure) co_return Authorization{Source::insecure_mode};
    co_return Authorization{is_user_limited ? Source::user_limited : Source::namespace_rule};
  }
  if (access.granted.has(Capability::subscribe)) co_return Authorization{Source::caps_on_subscribe};
  if (!is_for_proxy) co_return client_.identity().refusal_for(*denied);

  auto asking = client_.await_backend(
      proxy->subscribe(client_.as_proxy_caller(), access.channel, request.data));
  ProxyResult<SubscriptionGrant> grant = co_await asking;
  if (!grant) co_return to_command_error(grant.error());
  co_return Authorization{Source::subscribe_proxy, std::move(*grant).value_or(SubscriptionGrant{})};
}

Authenticator::Result<Authorization> Authenticator::authorize_by_token(std::string_view channel,
                                                                       std::string_view token,
                                                                       bool is_refresh) {
  auto verifying =
      verify_in_turn(client_.loop(), settings_->tokens, &TokenVerifier::verify_subscription, token);
  auto claims = co_await verifying;
  // After an error reply to a refresh, an SDK unsubscribes for good. After a close, it fetches a
  // new token.
  if (!claims && is_refresh) {
    co_return token_error(claims.error(), disconnects::invalid_token,
                          disconnects::subscription_expired);
  }
  if (!claims) {
    co_return token_error(claims.error(), errors::permission_denied, errors::token_expired);
  }
  if (const auto mismatch = check_token_binding(*claims, channel, client_.user(), client_.id())) {
    co_return CommandError{disconnects::invalid_token, std::string{*mismatch}};
  }
  auto id = std::make_unique<TokenId>(TokenId{std::move(claims->jti), claims->iat});
  co_return Authorization{SubscriptionSource::subscription_token, std::move(claims->grant),
                          std::move(id)};
}

Authenticator::Result<ConnectionClaims> Authenticator::verify_refresh(std::string_view token) {
  auto verifying =
      verify_in_turn(client_.loop(), settings_->tokens, &TokenVerifier::verify_connection, token);
  auto claims = co_await verifying;
  if (!claims) {
    co_return token_error(claims.error(), disconnects::invalid_token,
                          disconnects::connection_expired);
  }
  if (claims->user != client_.user()) {
    co_return CommandError{disconnects::invalid_token,
                           "claim \"sub\" is not the connection's user"};
  }
  const TokenId id{claims->jti, claims->iat};
  if (const auto ban = client_.context().bans.check_token(id, client_.user())) {
    co_return CommandError{disconnects::invalid_token, std::string{*ban}};
  }
  co_return std::move(*claims);
}

Authenticator::Result<Authorization> Authenticator::verify_sub_refresh(std::string_view channel,
                                                                       std::string_view token) {
  auto allowed = co_await authorize_by_token(channel, token, true);
  if (!allowed) co_return allowed;
  const Bans& bans = client_.context().bans;
  if (const auto ban = bans.check_token(*allowed->token, client_.user(), channel)) {
    co_return CommandError{disconnects::invalid_token, std::string{*ban}};
  }
  co_return allowed;
}

}  // namespace gyre
