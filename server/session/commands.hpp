#pragma once

#include <optional>
#include <string_view>
#include <variant>

#include "server/client/client.hpp"
#include "server/client/rate_limits.hpp"

// What each command does. Session decides when it runs.

namespace gyre {

/// Calls the command's handler.
Async<CommandResult> run_command(Client& client, proto::Command& command);
/// Logs the error, and then replies with it or closes the client.
void refuse_command(Client& client, const proto::Command& command, const CommandError& error);

// The handlers. Each queues its own reply on success, and otherwise returns the error. Whenever one
// resumes, the client may have closed. The request outlives the coroutine.

// connect_command.cpp
Async<CommandResult> handle(Client& client, CommandId id, proto::ConnectRequest& request);
/// Tells the client that its connect has failed. A two-way client is not closed, since a terminal
/// code would race its fetching of a new token.
void reject_connect(Client& client, const proto::Command& command, const proto::Error& error,
                    std::string_view reason);

// subscribe_commands.cpp
Async<CommandResult> handle(Client& client, CommandId id, proto::SubscribeRequest& request);
Async<CommandResult> handle(Client& client, CommandId id, proto::UnsubscribeRequest& request);

// refresh_commands.cpp
Async<CommandResult> handle(Client& client, CommandId id, proto::RefreshRequest& request);
Async<CommandResult> handle(Client& client, CommandId id, proto::SubRefreshRequest& request);

// channel_commands.cpp
Async<CommandResult> handle(Client& client, CommandId id, proto::PublishRequest& request);
Async<CommandResult> handle(Client& client, CommandId id, proto::PresenceRequest& request);
Async<CommandResult> handle(Client& client, CommandId id, proto::PresenceStatsRequest& request);
Async<CommandResult> handle(Client& client, CommandId id, proto::HistoryRequest& request);
Async<CommandResult> handle(Client& client, CommandId id, proto::RPCRequest& request);
/// A publisher that is subscribed gets its own publication before this reply.
void confirm_publish(Client& client, CommandId id);

// map_change.cpp
/// A publish that writes or removes a key.
Async<CommandResult> change_map(Client& client, CommandId id, proto::PublishRequest& request);

// track_commands.cpp
/// Whether it is a sub_refresh that tracks or untracks keys of a shared poll.
bool changes_tracking(const proto::Command& command);
bool changes_tracking(const proto::SubRefreshRequest& request);
Async<CommandResult> change_tracking(Client& client, CommandId id,
                                     const proto::SubRefreshRequest& request);

// Helpers that they share.

template <class Request>
bool is(const proto::Command& command) {
  return std::holds_alternative<Request>(command.request);
}

/// Empty if the command names no channel.
std::string_view channel_of(const proto::Command& command);

/// Finds the namespace of a channel that the client has named. The result refers to the current
/// settings, so hold those if it is to be used after a co_await.
Expected<ChannelAccess, CommandError> resolve_channel(const Client& client,
                                                      std::string_view channel);
/// The same for a subscribe, which alone may name a pattern.
Expected<ChannelAccess, CommandError> resolve_channel_or_pattern(const Client& client,
                                                                 std::string_view name);
std::optional<CommandError> check_name_length(std::string_view channel, const Settings& settings);

// These apply `client.rate_limit`. A command over a limit gets error 111 (too many requests).

/// Unset if the command has no limit of its own. That includes connect, whose handler checks its
/// limit once the user is known.
std::optional<LimitedOperation> operation_of(const proto::Command& command);

/// Checks the limits that this node counts by itself.
std::optional<CommandError> check_rate(Client& client, LimitedOperation operation);
/// Checks the limit that all nodes share through Redis. Requires RateLimits::has_shared().
Async<CommandResult> check_shared_rate(Client& client, LimitedOperation operation);

}  // namespace gyre
