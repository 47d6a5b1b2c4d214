#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace gyre::load {

/// The run cannot be made. The message tells the user why.
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The server did something wrong that ends the run.
struct CheckFailure : Failure {
  using Failure::Failure;
};

struct Address {
  std::string host;
  std::uint16_t port = 0;
  bool tls = false;
  std::string path;

  /// As in a URL: "host:port".
  std::string authority() const {
    const bool ipv6 = host.find(':') != std::string::npos;
    return (ipv6 ? "[" + host + "]" : host) + ":" + std::to_string(port);
  }
};

/// How the clients' messages travel. `deflate` is WebSocket with permessage-deflate. `uni_sse`
/// sends its connect request as cf_connect, and `plain_sse` is that endpoint's plain form.
enum class Transport { websocket, deflate, sse, uni_sse, plain_sse };

inline bool is_one_way(Transport transport) {
  return transport == Transport::uni_sse || transport == Transport::plain_sse;
}

inline bool is_sse(Transport transport) {
  return transport == Transport::sse || is_one_way(transport);
}

inline constexpr const char* uni_sse_path = "/connection/uni_sse";

/// The server under load.
struct Target {
  std::string dialect = "json";
  Transport transport = Transport::websocket;
  Address clients{.host = "127.0.0.1", .port = 8000};
  Address api;
  std::string ca_file;
  std::string api_key;
  std::string token_secret;
  std::string claims;  // A JSON object, added to each token. "{user}" in it stands for the user.
  std::string channel_prefix = "bench";
};

/// Who listens and what is published. Client c is in the `subscriptions` channels from number
/// c * subscriptions on, wrapping round. Messages go to the channels in turn.
struct Load {
  std::uint32_t clients = 1;
  std::uint32_t channels = 1;
  std::uint32_t subscriptions = 1;
  std::uint32_t publishers = 16;
  std::uint32_t payload_bytes = 128;
  std::uint32_t batch = 0;  // The most messages in a call of /api/batch; 0 for /api/publish.
  bool tls_resume = false;  // The other clients offer the first one's TLS session ticket.
  /// Subscribers publish, in place of the API. `publishers` members of each channel take turns.
  bool client_publish = false;
  /// For the channel C, clients subscribe to the pattern "C:*", and messages go to "C:a".
  bool patterns = false;

  double rate = 0;                // Open loop: messages a second.
  std::uint32_t burst = 1;        // Open loop: messages that are sent at the same time.
  std::uint32_t outstanding = 0;  // Closed loop: messages that have yet to reach everyone.

  bool publishes() const { return rate > 0 || outstanding > 0; }
};

/// The parsed command line. Times are in seconds.
struct Plan {
  std::string scenario;
  Target target;
  Load load;
  double quiet_rate = 0;
  std::uint32_t pings = 0;  // How many of the server's ping intervals to measure.

  double ramp = 0;  // The time over which the clients begin to connect.
  double warmup = 1;
  double duration = 5;
  double settle = 0;
  double timeout = 10;

  std::vector<int> pids;
  bool spin = false;
  bool json = false;
  bool progress = true;
};

/// The parsed command line of `gyre-bench crowd`. Times are in seconds.
struct CrowdPlan {
  std::string crowd;
  Target target;
  int pid = 0;
  double scale = 1;
  std::uint16_t backend_port = 0;
  std::uint32_t payload_bytes = 32 << 10;
  std::uint32_t publications = 2000;
  std::uint32_t keys = 10'000;
  std::string input_file;

  std::uint32_t probe_rate = 500;
  std::uint32_t probe_subscribers = 1;
  bool probe_pipelined = false;
  double settle = 0.1;
  double timeout = 60;
};

}  // namespace gyre::load
