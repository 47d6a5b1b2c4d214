#pragma once

#include <optional>

#include "server/client/command_error.hpp"
#include "server/client/rate_limits.hpp"

// Applies `client.rate_limit` to commands. A command over a limit gets 111 (too many requests).

namespace gyre {

class Client;

/// Unset if the command has no limit of its own. That includes connect, whose handler checks its
/// limit once the user is known.
std::optional<LimitedOperation> operation_of(const proto::Command& command);

/// Checks the limits that this node counts by itself.
std::optional<CommandError> check_rate(Client& client, LimitedOperation operation);
/// Checks the limit that all nodes share through Redis, if there is one.
Async<CommandResult> check_shared_rate(Client& client, LimitedOperation operation);

}  // namespace gyre
