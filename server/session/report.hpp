#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "proto/codec.hpp"
#include "server/auth/bans.hpp"

namespace gyre {

/// What allowed a subscription. The server API shows the numbers.
enum class Source : std::uint8_t {
  connection_token = 1,
  connect_proxy = 2,
  // These five come from a client's subscribe command.
  subscription_token = 3,
  subscribe_proxy = 4,
  user_limited = 5,
  namespace_rule = 6,
  insecure_mode = 7,

  connect_command = 8,
  personal_channel = 9,
  server_api = 10,
};

/// A connection, as the server API describes it.
struct ClientReport {
  struct Channel {
    Source source;
    std::optional<TokenId> token;
  };

  std::string client;
  std::string user;
  std::string app_name;
  std::string app_version;
  std::string_view transport;  ///< A literal.
  proto::Format format;
  std::int64_t connected_at_ms;
  std::int64_t ping_latency_ms;  ///< Negative: unknown.
  std::optional<TokenId> token;
  std::string meta;
  std::map<std::string, Channel> channels;
};

}  // namespace gyre
