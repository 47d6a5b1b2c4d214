#include "server/session/rate_checks.hpp"

#include <string>

#include "server/client/client.hpp"
#include "server/client/pacing.hpp"
#include "server/session/commands.hpp"

namespace gyre {

std::optional<LimitedOperation> operation_of(const proto::Command& command) {
  using Limits = config::CommandLimits;
  const auto in_channel = [&](auto kind) { return LimitedOperation{kind, channel_of(command)}; };
  if (is<proto::SubscribeRequest>(command)) return in_channel(&Limits::subscribe);
  if (is<proto::UnsubscribeRequest>(command)) return in_channel(&Limits::unsubscribe);
  if (is<proto::PublishRequest>(command)) return in_channel(&Limits::publish);
  if (is<proto::HistoryRequest>(command)) return in_channel(&Limits::history);
  if (is<proto::PresenceRequest>(command)) return in_channel(&Limits::presence);
  if (is<proto::PresenceStatsRequest>(command)) return in_channel(&Limits::presence_stats);
  if (is<proto::SubRefreshRequest>(command)) return in_channel(&Limits::sub_refresh);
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
  if (!limits.has_shared()) co_return Done{};
  auto checking = paced(client.loop(), Work::query,
                        limits.check_shared(client.loop(), operation, client.user()));
  const std::optional<std::string_view> over_limit = co_await checking;
  if (!over_limit) co_return Done{};
  co_return CommandError{proto::errors::too_many_requests, std::string{*over_limit}};
}

}  // namespace gyre
