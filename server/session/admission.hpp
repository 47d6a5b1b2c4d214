#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "server/session/session.hpp"

namespace gyre {

/// What is known so far about a client that is connecting.
///
/// Threads: the session's loop. Ownership: the connect command's.
struct Session::Admission {
  struct Channel {
    Source source;
    ConnectResponse::Channel granted;
    std::unique_ptr<const TokenId> token;  ///< Null unless a subscription token granted it.
  };

  const config::Client& config() const { return settings->config.client; }

  std::shared_ptr<const Settings> settings;
  bool has_credentials = false;
  bool by_backend = false;
  std::int64_t expire_at = 0;
  std::string data;
  std::string sole_channel;                   ///< With single_connection, the personal channel.
  std::vector<std::string> ignored_channels;  ///< The token's `channels`, if it has `subs` too.

  std::map<std::string, Channel> channels;  ///< Granted.

  // These two are empty unless the client is one-way.

  /// Channels that the client asks for, and that a subscription token or a proxy has to grant.
  std::set<std::string> undecided;
  /// Channels that the client does not get, each with the reason that it will be given.
  std::map<std::string, std::string> refused;
};

}  // namespace gyre
