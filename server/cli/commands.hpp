#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>

#include "config/config.hpp"

/// The subcommands that talk to a running server. They block, on the calling thread. Results go to
/// standard output and remarks to standard error; what ends a command early is thrown.
namespace gyre::cli {

enum class ExitStatus { failed = 1, usage = 2, gap = 3 };

class Failure : public std::runtime_error {
 public:
  explicit Failure(const std::string& cause, ExitStatus status = ExitStatus::failed)
      : std::runtime_error{cause}, status_{status} {}

  ExitStatus status() const { return status_; }

 private:
  ExitStatus status_;
};

/// A failure that may pass, such as a lost connection.
class Interruption : public Failure {
 public:
  using Failure::Failure;
};

/// How to reach the server, where the configuration is not to decide.
struct Access {
  std::string url;
  config::Tls tls;  ///< As given: the `*_pem` members may be paths, and `enabled` is not read.
  config::Duration timeout = std::chrono::seconds{10};  ///< For each answer.
};

struct PublishOrder {
  std::string channel;
  std::optional<std::string> data;  ///< Without it, each line of standard input.
  bool text = false;                ///< The data is to become a JSON string.
  std::map<std::string, std::string> tags;
  bool verbose = false;  ///< Print each result.
};

struct SubscribeOrder {
  std::string channel;
  std::string user = "gyre-cli";
  std::string token;  ///< With it, no token is made.
  std::string subscription_token;
  std::uint64_t count = 0;                            ///< 0: no end.
  config::Duration retry = std::chrono::seconds{30};  ///< How long to try to reconnect.
  bool allow_gaps = false;
  bool data_only = false;
  bool quiet = false;
};

/// Returns once the server has acknowledged everything.
void publish(const config::Config& config, const Access& access, const PublishOrder& order);

/// Returns after `order.count` publications, or when standard output has failed.
void subscribe(const config::Config& config, const Access& access, const SubscribeOrder& order);

/// Returns if /health, or with `ready` /ready, answers 200.
void check_health(const config::Config& config, const Access& access, bool ready);

}  // namespace gyre::cli
