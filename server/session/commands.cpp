#include "server/session/commands.hpp"

#include <array>
#include <string>
#include <utility>

#include "server/client/pacing.hpp"

namespace gyre {
namespace {

// For the log, in the order of the request's alternatives.
constexpr std::array<std::string_view, std::variant_size_v<decltype(proto::Command::request)>>
    kMethodNames{"unknown", "connect",  "ping",           "subscribe", "unsubscribe",
                 "publish", "presence", "presence_stats", "history",   "rpc",
                 "send",    "refresh",  "sub_refresh"};

Async<CommandResult> reject_unsupported(const proto::Command& command) {
  if (is<proto::SendRequest>(command)) {
    co_return CommandError{proto::disconnects::not_available, "nothing receives a send"};
  }
  if (is<proto::PingRequest>(command) && !command.only_ping) {
    co_return CommandError{proto::errors::not_available, "only the server pings"};
  }
  co_return protocol_violation("the command has no request");
}

}  // namespace

std::string_view channel_of(const proto::Command& command) {
  return std::visit(
      [](const auto& request) -> std::string_view {
        if constexpr (requires { request.channel; }) return request.channel;
        return {};
      },
      command.request);
}

Async<CommandResult> run_command(Client& client, proto::Command& command) {
  return std::visit(
      [&](auto& request) {
        if constexpr (requires { handle(client, command.id, request); }) {
          return handle(client, command.id, request);
        } else {
          return reject_unsupported(command);
        }
      },
      command.request);
}

void refuse_command(Client& client, const proto::Command& command, const CommandError& error) {
  client.log_refusal(kMethodNames[command.request.index()], channel_of(command), error);
  if (client.state() == Client::State::connecting) client.transport().on_connect_failed(error);
  const auto* reply = std::get_if<proto::Error>(&error.for_client);
  if (reply == nullptr) {
    return client.close(std::get<proto::Disconnect>(error.for_client), error.reason);
  }
  if (!client.connected()) return reject_connect(client, command, *reply, error.reason);

  if (client.settings().client.rate_limit.client_error.enabled &&
      reply->code != proto::errors::internal_server_error.code) {
    const auto over_limit = client.context().limits.check_error(client.token_buckets());
    if (over_limit) return client.close(proto::disconnects::too_many_errors, *over_limit);
  }
  Packet packet = client.meter().encode(client.dialect(), command, *reply);
  if (client.outbox().has_held_replies()) return client.outbox().hold_reply(std::move(packet));
  client.outbox().send(std::move(packet));
}

Expected<ChannelAccess, CommandError> resolve_channel_or_pattern(const Client& client,
                                                                 std::string_view name) {
  if (name.empty()) return protocol_violation("the channel is empty");
  const ChannelRules& rules = client.settings().rules;
  const auto options = rules.resolve(name);
  if (!options) return to_command_error(options.error());
  const Subscription* subscription = client.subscriptions().find_started(name);
  CapabilitySet granted = client.identity().caps().in(name, client.user(), rules, **options);
  if (subscription != nullptr) granted |= subscription->allow();
  return ChannelAccess{rules, **options, name, client.user(), subscription != nullptr, granted};
}

Expected<ChannelAccess, CommandError> resolve_channel(const Client& client,
                                                      std::string_view channel) {
  auto access = resolve_channel_or_pattern(client, channel);
  if (!access || !access->options.is_pattern(channel)) return access;
  return CommandError{proto::errors::bad_request,
                      "the name is a pattern, which can only be subscribed to"};
}

std::optional<CommandError> check_name_length(std::string_view channel, const Settings& settings) {
  const std::int64_t max_length = settings.channel.max_length;
  if (max_length <= 0 || std::ssize(channel) <= max_length) return std::nullopt;
  return CommandError{proto::errors::bad_request, "the name is longer than channel.max_length"};
}

std::optional<LimitedOperation> operation_of(const proto::Command& command) {
  using Limits = config::CommandLimits;
  const auto in_channel = [&](auto kind) { return LimitedOperation{kind, channel_of(command)}; };
  if (is<proto::SubscribeRequest>(command)) return in_channel(&Limits::subscribe);
  if (is<proto::UnsubscribeRequest>(command)) return in_channel(&Limits::unsubscribe);
  if (const auto* publish = std::get_if<proto::PublishRequest>(&command.request)) {
    if (publish->type != proto::PublishRequest::type_map) return in_channel(&Limits::publish);
    return in_channel(publish->removed ? &Limits::map_remove : &Limits::map_publish);
  }
  if (is<proto::HistoryRequest>(command)) return in_channel(&Limits::history);
  if (is<proto::PresenceRequest>(command)) return in_channel(&Limits::presence);
  if (is<proto::PresenceStatsRequest>(command)) return in_channel(&Limits::presence_stats);
  if (const auto* refresh = std::get_if<proto::SubRefreshRequest>(&command.request)) {
    if (refresh->type == proto::SubRefreshRequest::type_track) return in_channel(&Limits::track);
    if (refresh->type == proto::SubRefreshRequest::type_untrack)
      return in_channel(&Limits::untrack);
    return in_channel(&Limits::sub_refresh);
  }
  if (is<proto::RefreshRequest>(command)) return LimitedOperation{&Limits::refresh};
  const auto* rpc = std::get_if<proto::RPCRequest>(&command.request);
  if (rpc != nullptr) return LimitedOperation{&Limits::rpc, rpc->method};
  return std::nullopt;
}

std::optional<CommandError> check_rate(Client& client, LimitedOperation operation) {
  const config::RateLimit& options = client.settings().client.rate_limit;
  if (!options.client_command.enabled && !options.user_command.enabled) return std::nullopt;

  RateLimits& limits = client.context().limits;
  auto over_limit = limits.check_client(operation, client.token_buckets());
  if (!over_limit) over_limit = limits.check_user(operation, client.user());
  if (!over_limit) return std::nullopt;
  return CommandError{proto::errors::too_many_requests, std::string{*over_limit}};
}

Async<CommandResult> check_shared_rate(Client& client, LimitedOperation operation) {
  RateLimits& limits = client.context().limits;
  auto checking = paced(client.loop(), Work::query,
                        limits.check_shared(client.loop(), operation, client.user()));
  const std::optional<std::string_view> over_limit = co_await checking;
  if (!over_limit) co_return Done{};
  co_return CommandError{proto::errors::too_many_requests, std::string{*over_limit}};
}

}  // namespace gyre
