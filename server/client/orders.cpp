#include "server/client/orders.hpp"

#include <algorithm>

#include "server/client/client.hpp"

namespace gyre {
namespace {

std::optional<CommandError> check_order(const SubscribeOrder& order, const ChannelRules& rules,
                                        std::int64_t now) {
  if (order.grant.expire_at != 0 && order.grant.expire_at <= now) {
    return CommandError{proto::errors::expired, "expire_at is not in the future"};
  }
  // The order may come from a node with other namespaces, or a reload may have removed this one.
  if (order.channel.empty() || rules.find(order.channel) == nullptr) {
    return CommandError{proto::errors::unknown_channel,
                        "channel.namespaces on this node lacks its namespace"};
  }
  if (!rules.find(order.channel)->is_stream()) {
    return CommandError{proto::errors::bad_request, kNeedsClientSideSubscription};
  }
  if (const auto error = rules.check_pattern(order.channel, *rules.find(order.channel))) {
    return to_command_error(*error);
  }
  return std::nullopt;
}

SubscriptionPlan plan_for_order(SubscribeOrder& order, const ChannelRules& rules) {
  SubscriptionPlan plan{order.channel,
                        *rules.find(order.channel),
                        {SubscriptionSource::server_api, std::move(order.grant)}};
  plan.recovery_mode = config::RecoveryMode::stream;
  if (order.recover_since) {
    plan.wanted.recover = true;
    plan.wanted.offset = order.recover_since->offset;
    plan.wanted.epoch = order.recover_since->epoch;
  }
  return plan;
}

}  // namespace

Async<> subscribe_by_order(Client& client, SubscribeOrder order,
                           std::shared_ptr<PendingOrder> pending) {
  // Its events do not name their channel, so another channel's would be mistaken for its own.
  if (client.dialect() == Dialect::plain_events) co_return Done{};
  SubscriptionSet& subscriptions = client.subscriptions();
  const std::string& channel = order.channel;
  co_await subscriptions.wait_while_pending(channel);

  // This is checked before an existing subscription is given up for the new one.
  const auto settings = client.hold_settings();
  if (const auto error = check_order(order, settings->rules, client.unix_now())) {
    client.log_refusal("subscribe", channel, *error);
    pending->fail();
    co_return Done{};
  }
  if (!subscriptions.contains(channel) && !subscriptions.has_room_for(1)) {
    client.close(proto::disconnects::channel_limit,
                 "the server API's subscribe would exceed client.channel_limit");
    co_return Done{};
  }

  SubscriptionPlan plan = plan_for_order(order, settings->rules);
  SubscriptionRequest request{settings->rules, {&plan, 1}};
  request.confirm = [&](const SubscriptionRequest::Results& results) {
    const proto::SubscribeResult& result = results.at(channel);
    client.outbox().push(channel, proto::Subscribe{result.recoverable, result.epoch, result.offset,
                                                   result.positioned, result.data});
  };
  const CommandResult subscribed = co_await subscriptions.subscribe(request);
  if (!subscribed) {
    pending->fail();
    client.close(proto::disconnects::internal_server_error, subscribed.error().reason);
  }
  co_return Done{};
}

Async<> unsubscribe_by_order(Client& client, std::string channel,
                             std::shared_ptr<PendingOrder> pending) {
  co_await client.subscriptions().wait_while_pending(channel);
  if (!client.subscriptions().contains(channel)) co_return Done{};
  client.subscriptions().remove(channel, "the server API's unsubscribe asks for it",
                                proto::unsubscribes::server_unsubscribe.code);
  client.outbox().push(channel, proto::unsubscribes::server_unsubscribe);
  pending.reset();
  co_return Done{};
}

void refresh_by_order(Client& client, const RefreshOrder& order) {
  if (order.expired || (order.expire_at > 0 && order.expire_at <= client.unix_now())) {
    return client.close(proto::disconnects::connection_expired,
                        "the server API's refresh expired it");
  }
  if (order.expire_at > 0) client.identity().update(order.info);
  client.outbox().push({}, client.expiry().set(std::max<std::int64_t>(order.expire_at, 0)));
}

}  // namespace gyre
