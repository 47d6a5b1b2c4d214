#pragma once

#include <string>

#include "server/client/client.hpp"

// The option `client.subscribe_to_user_personal_channel.single_connection`.

namespace gyre {

/// Disconnects the other connections of the client's user, on all nodes, if the presence of its
/// personal channel shows any. A connect calls it before joining that channel and again after,
/// since two clients that connect at once may both find the channel empty the first time.
Async<CommandResult> disconnect_other_connections(Client& client, std::string personal_channel,
                                                  bool has_joined);

}  // namespace gyre
