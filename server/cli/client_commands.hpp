#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "config/config.hpp"
#include "server/cli/error.hpp"

/// The subcommands that talk to a running server. They block the calling thread, print results to
/// standard output and notes to standard error, and throw CliError if they fail.
namespace gyre::cli {

/// The flags that say how to reach the server. They take precedence over the configuration.
struct ServerArguments {
  std::string url;
  config::Tls tls;  ///< The `*_pem` members may be paths, and `enabled` is ignored.
  config::Duration timeout = std::chrono::seconds{10};  ///< For each answer.
};

struct PublishArguments {
  std::string channel;
  std::optional<std::string> key;   ///< If set, the channel is a map, and this key is written.
  std::optional<std::string> data;  ///< If unset, each line of standard input.
  bool text = false;                ///< Send the data as a JSON string.
  std::map<std::string, std::string> tags;
  bool verbose = false;  ///< Print each result.
};

struct SubscribeArguments {
  std::string channel;
  std::string user = "gyre-cli";
  std::string token;  ///< If set, no token is signed locally.
  std::string subscription_token;
  std::uint64_t count = 0;                            ///< 0 means no limit.
  config::Duration retry = std::chrono::seconds{30};  ///< How long to try to reconnect.
  bool allow_gaps = false;
  bool data_only = false;
  bool quiet = false;
};

struct TraceArguments {
  std::string user;
  std::string channel;
  bool json = false;  ///< Print the server's lines of JSON.
};

/// Returns once the server has acknowledged everything.
void publish(const config::Config& config, const ServerArguments& server,
             const PublishArguments& arguments);

/// Returns after `arguments.count` publications, or when standard output has failed.
void subscribe(const config::Config& config, const ServerArguments& server,
               const SubscribeArguments& arguments);

/// Returns only when standard output has failed.
void trace(const config::Config& config, const ServerArguments& server,
           const TraceArguments& arguments);

/// Returns if /health, or with `ready` /ready, answers 200.
void check_health(const config::Config& config, const ServerArguments& server, bool ready);

}  // namespace gyre::cli
