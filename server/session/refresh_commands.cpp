// The commands that extend the life of a connection or a subscription with a new token.

#include <optional>
#include <utility>

#include "server/session/authenticator.hpp"
#include "server/session/commands.hpp"

namespace gyre {
namespace {

namespace errors = proto::errors;

// A refresh cannot add or drop subscriptions, so a token that would makes the client reconnect.
std::optional<CommandError> check_same_channels(const SubscriptionSet& subscriptions,
                                                const ConnectionClaims& claims) {
  for (const auto& [channel, grant] : claims.subscriptions) {
    if (subscriptions.find_started(channel) == nullptr) {
      return CommandError{proto::disconnects::insufficient_state, "the new token adds a channel"};
    }
  }
  for (const Subscription& subscription : subscriptions.all()) {
    if (subscription.source() == SubscriptionSource::connection_token &&
        !claims.subscriptions.contains(subscription.channel())) {
      return CommandError{proto::disconnects::insufficient_state, "the new token drops a channel"};
    }
  }
  return std::nullopt;
}

}  // namespace

Async<CommandResult> handle(Client& client, CommandId id, proto::RefreshRequest& request) {
  if (request.token.empty()) co_return protocol_violation("the token is empty");
  if (client.settings().backend.for_refresh() != nullptr) {
    co_return protocol_violation("the refresh proxy refreshes");
  }

  Authenticator authenticator{client};
  auto claims = co_await authenticator.verify_refresh(request.token);
  if (client.closed()) co_return Done{};
  if (!claims) co_return std::move(claims.error());
  if (auto error = check_same_channels(client.subscriptions(), *claims)) co_return *error;
  if (claims->expire_at != 0 && claims->expire_at <= client.unix_now()) {
    co_return CommandError{errors::expired, "claim \"expire_at\" is not in the future"};
  }

  authenticator.adopt(*claims);
  for (const auto& [channel, grant] : claims->subscriptions) {
    Subscription& subscription = *client.subscriptions().find_started(channel);
    if (subscription.source() == SubscriptionSource::connection_token) {
      subscription.set_expire_at(grant.expire_at);
      subscription.set_grants(grant.allow, nullptr);
    }
  }
  client.subscriptions().apply_new_grants();
  const proto::Refresh lifetime = client.expiry().set(claims->expire_at);
  client.outbox().reply(id, proto::RefreshResult{.expires = lifetime.expires, .ttl = lifetime.ttl});
  co_return Done{};
}

Async<CommandResult> handle(Client& client, CommandId id, proto::SubRefreshRequest& request) {
  if (request.channel.empty()) co_return protocol_violation("the channel is empty");
  if (changes_tracking(request)) co_return co_await change_tracking(client, id, request);
  Subscription* subscription = client.subscriptions().find_started(request.channel);
  if (subscription == nullptr) {
    co_return CommandError{errors::permission_denied, "the connection is not subscribed"};
  }
  if (!subscription->is_client_side() || subscription->options().uses_sub_refresh_proxy()) {
    co_return protocol_violation("the subscription is not the client's to refresh");
  }
  if (request.token.empty()) co_return CommandError{errors::bad_request, "the token is empty"};
  const std::uint32_t generation = subscription->generation();

  Authenticator authenticator{client};
  auto allowed = co_await authenticator.verify_sub_refresh(request.channel, request.token);
  if (client.closed()) co_return Done{};
  if (!allowed) co_return std::move(allowed.error());
  const std::int64_t now = client.unix_now();
  if (allowed->grant.expire_at != 0 && allowed->grant.expire_at < now) {
    co_return CommandError{errors::expired, "claim \"expire_at\" is in the past"};
  }

  // The subscription may have ended meanwhile. That is no error, which would make the client give
  // up a later subscription to the same channel.
  const proto::Refresh lifetime = time_to_live(allowed->grant.expire_at, now);
  subscription = client.subscriptions().find_started(request.channel);
  if (subscription != nullptr && subscription->generation() == generation) {
    subscription->set_expire_at(lifetime.expires ? now + lifetime.ttl : 0);
    subscription->set_info(std::move(allowed->grant.info));
    subscription->set_source(allowed->source, std::move(allowed->token));
    subscription->set_grants(allowed->grant.allow, std::move(allowed->grant.server_filter));
  }
  client.outbox().reply(id, proto::SubRefreshResult{lifetime.expires, lifetime.ttl});
  co_return Done{};
}

}  // namespace gyre
