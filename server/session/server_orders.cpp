// What the server API does to one connection.

#include <utility>

#include "server/auth/permissions.hpp"
#include "server/session/session.hpp"

namespace gyre {
namespace {

SubscriptionPlan plan_for(const config::ChannelOptions& options, SubscribeOrder& order) {
  const SubscriptionFeatures features = subscription_features(options, order.grant.override);
  SubscriptionPlan plan{order.channel, Source::server_api, nullptr,
                        options,       features,           std::move(order.grant)};
  plan.recovery_mode = config::RecoveryMode::stream;
  if (order.recover_since) {
    plan.request.recover = true;
    plan.request.offset = order.recover_since->offset;
    plan.request.epoch = order.recover_since->epoch;
  }
  return plan;
}

}  // namespace

void Session::order_subscribe(SubscribeOrder order, std::shared_ptr<Clients::Errand> errand) {
  keep(subscribe_as_ordered(std::move(order), std::move(errand)));
}

void Session::order_unsubscribe(std::string channel, std::shared_ptr<Clients::Errand> errand) {
  keep(unsubscribe_as_ordered(std::move(channel), std::move(errand)));
}

Async<> Session::subscribe_as_ordered(SubscribeOrder order,
                                      std::shared_ptr<Clients::Errand> errand) {
  const std::string& channel = order.channel;
  co_await subscriptions_.until_decided(channel);

  // Judged before an existing subscription is given up for this one.
  if (order.grant.expire_at != 0 && order.grant.expire_at <= unix_now()) {
    log_refusal("subscribe", channel, {proto::errors::expired, "expire_at is not in the future"});
    errand->fail();
    co_return Done{};
  }
  const auto held = hold_settings();
  const config::ChannelOptions* options = held->rules.find(channel);
  // The order may come from a node with other namespaces, or a reload may have removed this one.
  if (options == nullptr || channel.empty()) {
    log_refusal(
        "subscribe", channel,
        {proto::errors::unknown_channel, "channel.namespaces on this node lacks its namespace"});
    errand->fail();
    co_return Done{};
  }
  if (!subscriptions_.contains(channel) && exceeds_channel_limit(subscriptions_.size() + 1)) {
    close(proto::disconnects::channel_limit,
          "the server API's subscribe would exceed client.channel_limit");
    co_return Done{};
  }

  SubscriptionPlan plan = plan_for(*options, order);
  SubscriptionRequest request{held->rules, {&plan, 1}};
  request.confirm = [&](const SubscriptionRequest::Results& results) {
    const proto::SubscribeResult& result = results.at(channel);
    push(channel, proto::Subscribe{result.recoverable, result.epoch, result.offset,
                                   result.positioned, result.data});
  };
  const Verdict failure = co_await subscriptions_.subscribe(request);
  if (failure) {
    errand->fail();
    close(proto::disconnects::internal_server_error, failure->reason);
  }
  co_return Done{};
}

Async<> Session::unsubscribe_as_ordered(std::string channel,
                                        std::shared_ptr<Clients::Errand> errand) {
  co_await subscriptions_.until_decided(channel);
  subscriptions_.remove(channel);
  push(channel, proto::unsubscribes::server_unsubscribe);
  errand.reset();
  co_return Done{};
}

void Session::order_refresh(const RefreshOrder& order) {
  if (order.expired || (order.expire_at > 0 && order.expire_at <= unix_now())) {
    return close(proto::disconnects::connection_expired, "the server API's refresh expired it");
  }
  if (order.expire_at > 0 && !order.info.empty()) info_ = order.info;
  push({}, set_expiry(std::max<std::int64_t>(order.expire_at, 0)));
}

ClientReport Session::report() const {
  ClientReport report{.client = client_id_,
                      .user = user_,
                      .app_name = known().app_name,
                      .app_version = known().app_version,
                      .transport = transport_.name(),
                      .format = format_of(dialect()),
                      .connected_at_ms = connected_at_ms_,
                      .ping_latency_ms = keep_alive_.latency_ms(),
                      .token = known().token,
                      .meta = known().meta};
  for (const auto& [name, subscription] : subscriptions_) {
    if (subscription->pending()) continue;
    ClientReport::Channel& channel = report.channels[std::string{name}];
    channel.source = subscription->source();
    if (subscription->token() != nullptr) channel.token = *subscription->token();
  }
  return report;
}

}  // namespace gyre
