// The commands that start and end a client-side subscription.

#include <cstdint>
#include <string>
#include <utility>

#include "server/client/map_load.hpp"
#include "server/client/map_subscription.hpp"
#include "server/poll/poll_subscription.hpp"
#include "server/session/authenticator.hpp"
#include "server/session/commands.hpp"

namespace gyre {
namespace {

namespace errors = proto::errors;

using config::SubscriptionType;
using Request = proto::SubscribeRequest;

bool is_known_type(const Request& request) {
  return request.type >= 0 && request.type <= static_cast<int>(SubscriptionType::shared_poll);
}

SubscriptionType type_of(const Request& request) {
  return static_cast<SubscriptionType>(request.type);
}

// `options` is null for an unknown namespace.
std::optional<CommandError> check_type(SubscriptionType type,
                                       const config::ChannelOptions* options) {
  const char* reason = "the subscribe's type is not the namespace's subscription_type";
  if (options != nullptr && options->subscription_type == type) return std::nullopt;
  if (type == SubscriptionType::shared_poll) return CommandError{errors::not_available, reason};
  if (options == nullptr) return std::nullopt;
  const bool is_poll = options->subscription_type == SubscriptionType::shared_poll;
  return CommandError{is_poll ? errors::bad_request : errors::permission_denied, reason};
}

std::optional<CommandError> check_first_request(Client& client, const Request& request) {
  const bool is_map = config::is_map(type_of(request));
  if (!is_map && !request.delta.empty() && request.delta != "fossil") {
    return protocol_violation("the only delta type is fossil");
  }
  if (auto error = check_name_length(request.channel, client.settings())) return error;
  if (client.subscriptions().contains(request.channel)) {
    return CommandError{errors::already_subscribed, "the connection is already subscribed"};
  }
  if (is_map &&
      (!request.cursor.empty() || (request.phase == Request::phase_stream && !request.recover))) {
    // After 103 an SDK would give up the map for good.
    if (client.subscriptions().has_removed_overdue_load()) return MapLoad::overdue_error();
    return CommandError{errors::permission_denied, "the request continues no load of the map"};
  }
  if (!client.subscriptions().has_room_for(1)) client.subscriptions().remove_overdue_loads();
  if (!client.subscriptions().has_room_for(1)) {
    return CommandError{errors::limit_exceeded, "the connection is at client.channel_limit"};
  }
  return std::nullopt;
}

bool continues_load(const Client& client, const Request& request) {
  const auto* map = dynamic_cast<MapSubscription*>(client.subscriptions().find(request.channel));
  if (map == nullptr || !map->pending() || !is_map(type_of(request))) return false;
  const bool starts_over = request.phase == Request::phase_state && request.cursor.empty();
  return !starts_over || (map->load() && map->load()->is_overdue());
}

Subscription& reserve(SubscriptionSet& subscriptions, const Request& request) {
  if (is_map(type_of(request))) return subscriptions.reserve<MapSubscription>(request.channel);
  if (type_of(request) == SubscriptionType::shared_poll)
    return subscriptions.reserve<PollSubscription>(request.channel);
  return subscriptions.reserve(request.channel);
}

Async<CommandResult> authorize_and_subscribe(Client& client, CommandId id, const Request& request) {
  Subscription& reserved = reserve(client.subscriptions(), request);

  // Recoveries come by the thousand, so not even their first steps are taken in an I/O handler.
  if (request.recover) co_await MaybeYield{client.loop(), Work::query};
  if (client.context().limits.has_shared()) {
    auto checking = check_shared_rate(client, {&config::CommandLimits::subscribe, request.channel});
    CommandResult within_rate = co_await checking;
    if (!within_rate || client.closed()) co_return within_rate;
  }

  const std::shared_ptr<const Settings> settings = client.hold_settings();
  Authenticator authenticator{client};
  const ChannelRules& rules = settings->rules;
  if (auto error = check_type(type_of(request), rules.find(request.channel))) co_return *error;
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
  if (auto* map = dynamic_cast<MapSubscription*>(&reserved)) {
    if (auto error = map->open_load(settings, std::move(plan))) co_return *error;
    co_return co_await map->load()->serve(id, request);
  }
  plan.wanted.recover |= plan.options.auto_cache_recover;
  // Filters, compaction and recovery do not apply to a shared poll.
  if (plan.options.is_shared_poll()) plan.wanted = {.delta = request.delta};

  SubscriptionRequest subscription{rules, {&plan, 1}, kMaxBareResultBytes + data_bytes};
  subscription.confirm = [&client, id](SubscriptionRequest::Results results) {
    client.outbox().reply(id, std::move(results.begin()->second));
  };
  co_return co_await client.subscriptions().subscribe(subscription);
}

}  // namespace

Async<CommandResult> handle(Client& client, CommandId id, proto::SubscribeRequest& request) {
  if (request.channel.empty()) co_return protocol_violation("the channel is empty");
  if (!is_known_type(request))
    co_return CommandError{errors::bad_request, "unknown subscription type"};

  Async<CommandResult> subscribing;
  if (continues_load(client, request)) {
    MapLoad* const load = find_map_load(client, request.channel);
    if (load == nullptr || load->is_serving()) {
      co_return CommandError{errors::concurrent_pagination,
                             "another request for the map is running"};
    }
    subscribing = load->serve(id, request);
  } else {
    if (auto error = check_first_request(client, request)) co_return *error;
    subscribing = authorize_and_subscribe(client, id, request);
  }
  CommandResult result = co_await subscribing;
  if (!result) client.subscriptions().remove(request.channel);
  co_return result;
}

Async<CommandResult> handle(Client& client, CommandId id, proto::UnsubscribeRequest& request) {
  if (request.channel.empty()) co_return protocol_violation("the channel is empty");
  co_await client.subscriptions().wait_while_busy(request.channel);
  client.subscriptions().remove(request.channel, "the client asks for it");
  client.outbox().reply(id, proto::UnsubscribeResult{});
  co_return Done{};
}

}  // namespace gyre
