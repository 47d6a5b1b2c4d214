#pragma once

#include <string>

#include "server/cli/commands.hpp"
#include "server/http_client/client.hpp"

namespace gyre::cli {

enum class Side { external, internal };

/// One of a server's endpoints, and how to call it.
struct Target {
  HttpClient::Request request;  ///< A GET.
  bool pinned = false;          ///< Only the configuration's own certificate is accepted.

  /// The URL, fit for a message.
  std::string shown() const;
  /// The message for a call that got no answer.
  std::string unreachable(const std::string& cause) const;
  /// The message for a status that the caller has no better words for. `switch_key` is the option
  /// that turns the endpoint on or off.
  std::string unexpected(int status, const std::string& switch_key) const;
};

/// The endpoint at `path`: under `access.url`, or else on the configuration's listener for `side`.
/// Throws Failure.
Target find_target(const config::Config& config, const Access& access, Side side,
                   const std::string& path);

}  // namespace gyre::cli
