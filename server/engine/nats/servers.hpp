#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "server/engine/engine.hpp"

namespace gyre::nats {

struct Server {
  std::string name;  ///< Host and port, for messages.
  std::string host;
  std::uint16_t port = 4222;
  bool tls = false;

  std::string user;
  std::string password;
  std::string token;
};

/// Parses a comma-separated list of `[nats://|tls://][user:password@|token@]host[:port]`. An error
/// never quotes the text, which may hold a password.
EngineResult<std::vector<Server>> parse_servers(std::string_view urls);

}  // namespace gyre::nats
