#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/schema/types.hpp"
#include "config/sections/code_transform.hpp"
#include "config/sections/proxy.hpp"
#include "config/sections/rate_limit.hpp"
#include "config/sections/token.hpp"

namespace gyre::config {

struct PersonalChannel {
  bool enabled = false;
  std::string personal_channel_namespace;
  bool single_connection = false;
};

struct ClientProxies {
  struct SwitchableProxy : Proxy {
    bool enabled = false;
  };

  SwitchableProxy connect;
  SwitchableProxy refresh;
};

struct Client {
  std::vector<std::string> allowed_origins;
  Token token;
  SubscriptionToken subscription_token;
  bool allow_anonymous_connect_without_token = false;
  bool disallow_anonymous_connection_tokens = false;
  std::string user_id_http_header;
  bool insecure = false;
  bool insecure_skip_token_signature_verify = false;

  Duration ping_interval = std::chrono::seconds{25};  ///< Negative: no pings.
  Duration pong_timeout = std::chrono::seconds{8};    ///< Negative: no pong expected.
  Duration expired_close_delay = std::chrono::seconds{25};
  Duration expired_sub_close_delay = std::chrono::seconds{25};
  Duration stale_close_delay = std::chrono::seconds{10};
  Duration presence_update_interval = std::chrono::seconds{27};
  Duration channel_position_check_delay = std::chrono::seconds{40};
  Duration channel_position_max_time_lag{};  ///< 0: off.

  std::int64_t channel_limit = 128;
  std::int64_t concurrency = 0;            ///< 0 or 1: one command at a time.
  std::int64_t connection_limit = 0;       ///< 0: none.
  std::int64_t user_connection_limit = 0;  ///< 0: none.
  std::int64_t connection_rate_limit = 0;  ///< Per second. 0: none.
  std::int64_t pending_connection_limit = 65'536;
  std::int64_t history_max_publication_limit = 300;
  std::int64_t recovery_max_publication_limit = 0;
  bool connect_include_server_time = false;
  PersonalChannel subscribe_to_user_personal_channel;
  ClientProxies proxy;
  RateLimit rate_limit;
  CodeTransforms<ToDisconnect> connect_code_to_unidirectional_disconnect;

  std::int64_t queue_max_size = 1024 * 1024;
  std::optional<std::int64_t> total_queue_max_size;
  std::int64_t queue_initial_cap = 2;
  Duration queue_shrink_delay = std::chrono::seconds{1};  ///< Negative: at once.
  std::int64_t max_messages_in_frame = 16;                ///< -1: all that are queued.
  Duration write_delay{};
  bool write_with_timer = false;
};

struct Channel;

void add_rows(const Rows& rows, Client& in);
/// The personal channel and the rate limits refer to the namespaces in `channel`.
void validate(const Client& client, const Channel& channel, const SectionReport& report);

}  // namespace gyre::config
