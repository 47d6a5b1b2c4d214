#pragma once

#include <string>

#include "proto/messages.hpp"
#include "server/cli/client_commands.hpp"
#include "server/http_client/client.hpp"

namespace gyre::cli {

enum class ListenerKind { external, internal };

/// One of a server's endpoints, and how to call it.
struct Target {
  HttpClient::Request request;  ///< A GET, unless it is for the server API.
  bool pinned = false;          ///< Only the certificate in the configuration is accepted.

  /// The URL without credentials, for messages.
  std::string redacted_url() const;
  /// The error message for a call that got no response.
  std::string describe_failure(const std::string& cause) const;
  /// The error message for an unexpected status. `switch_key` is the option that turns the endpoint
  /// on or off.
  std::string describe_status(int status, const std::string& switch_key) const;
};

/// The endpoint at `path`, under `server.url` if that is set, and otherwise on the configuration's
/// listener of that `kind`. Throws CliError.
Target find_target(const config::Config& config, const ServerArguments& server, ListenerKind kind,
                   const std::string& path);

/// A POST to one method of the server API, with the configuration's key. Throws CliError.
Target find_api_target(const config::Config& config, const ServerArguments& server,
                       const std::string& method);

/// The error message for a status of the server API other than 200.
std::string describe_api_status(const config::HttpApi& api, const Target& target, int status);

/// The error message for an error that the server API has returned.
std::string describe_api_error(const proto::Error& error);

/// Returns the result of a call by a client from make_blocking_http_client().
HttpClient::Result call(HttpClient& blocking_client, HttpClient::Request request);

}  // namespace gyre::cli
