// The commands that start and end a client-side subscription.

#include <cstdint>
#include <utility>

#include "server/session/authenticator.hpp"
#include "server/session/commands.hpp"

namespace gyre {
namespace {

namespace errors = proto::errors;

// The protocol has several kinds of subscription, and Gyre serves streams. To add a kind, accept it
// here, record it in the plan that authorize_and_subscribe() makes, and see
// SubscriptionSet::subscribe(). A publish has a `type` too, which its handler in
// channel_commands.cpp refuses unless it is a stream's.
std::optional<CommandError> check_subscription_kind(std::int32_t type) {
  constexpr std::int32_t kStream = 0;
  constexpr std::int32_t kSharedPoll = 4;  // The types in between are maps.
  if (type == kStream) return std::nullopt;
  if (type < kStream || type > kSharedPoll) {
    return CommandError{errors::bad_request, "unknown subscription type"};
  }
  return CommandError{type == kSharedPoll ? errors::not_available : errors::permission_denied,
                      "only stream subscriptions exist"};
}

std::optional<CommandError> check_subscribe_request(const Client& client,
                                                    const proto::SubscribeRequest& request) {
  if (request.channel.empty()) return protocol_violation("the channel is empty");
  if (auto error = check_subscription_kind(request.type)) return error;
  if (!request.delta.empty() && request.delta != "fossil") {
    return protocol_violation("the only delta type is fossil");
  }
  if (auto error = check_name_length(request.channel, client.settings())) return error;
  if (client.subscriptions().contains(request.channel)) {
    return CommandError{errors::already_subscribed, "the connection is already subscribed"};
  }
  if (!client.subscriptions().has_room_for(1)) {
    return CommandError{errors::limit_exceeded, "the connection is at client.channel_limit"};
  }
  return std::nullopt;
}

Async<CommandResult> authorize_and_subscribe(Client& client, CommandId id,
                                             const proto::SubscribeRequest& request) {
  // Recoveries come by the thousand, so not even their first steps are taken in an I/O handler.
  if (request.recover) co_await MaybeYield{client.loop(), Work::query};
  if (client.context().limits.has_shared()) {
    auto checking = check_shared_rate(client, {&config::CommandLimits::subscribe, request.channel});
    CommandResult within_rate = co_await checking;
    if (!within_rate || client.closed()) co_return within_rate;
  }

  Authenticator authenticator{client};
  const ChannelRules& rules = authenticator.settings().rules;
  auto access = resolve_channel_or_pattern(client, request.channel);
  if (!access) co_return access.error();
  auto allowed = co_await authenticator.authorize(*access, request);
  if (!allowed) co_return std::move(allowed.error());
  if (client.closed()) co_return Done{};
  const std::size_t data_bytes = allowed->grant.data.size();
  if (auto error = check_size(rules, data_bytes)) co_return *error;

  // If the backend allowed it, the client gets exactly what the backend granted.
  RequestedFeatures requested{request.positioned, request.recoverable, request.join_leave};
  access->granted |= allowed->grant.allow;
  if (allowed->source == SubscriptionSource::subscribe_proxy)
    requested = requested.within(access->granted);
  const SubscriptionFeatures features =
      subscription_features(*access, allowed->grant.override, requested);
  SubscriptionPlan plan{request.channel, access->options, std::move(*allowed), features, request};
  plan.wanted.recover |= plan.options.auto_cache_recover;

  SubscriptionRequest subscription{rules, {&plan, 1}, kMaxBareResultBytes + data_bytes};
  subscription.confirm = [&client, id](SubscriptionRequest::Results results) {
    client.outbox().reply(id, std::move(results.begin()->second));
  };
  co_return co_await client.subscriptions().subscribe(subscription);
}

}  // namespace

Async<CommandResult> handle(Client& client, CommandId id, proto::SubscribeRequest& request) {
  if (auto error = check_subscribe_request(client, request)) co_return *error;
  client.subscriptions().reserve(request.channel);
  CommandResult result = co_await authorize_and_subscribe(client, id, request);
  if (!result) client.subscriptions().remove(request.channel);
  co_return result;
}

Async<CommandResult> handle(Client& client, CommandId id, proto::UnsubscribeRequest& request) {
  if (request.channel.empty()) co_return protocol_violation("the channel is empty");
  co_await client.subscriptions().wait_while_pending(request.channel);
  client.subscriptions().remove(request.channel, "the client asks for it");
  client.outbox().reply(id, proto::UnsubscribeResult{});
  co_return Done{};
}

}  // namespace gyre
