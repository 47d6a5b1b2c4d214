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

/// Reads `[nats://|tls://][user:password@|token@]host[:port]`, one or more, separated by commas.
/// An error quotes none of the text.
EngineResult<std::vector<Server>> parse_servers(std::string_view urls);

}  // namespace gyre::nats
