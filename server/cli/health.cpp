#include "proto/json_reader.hpp"
#include "server/cli/client_commands.hpp"
#include "server/cli/target.hpp"
#include "util/strings.hpp"

namespace gyre::cli {

void check_health(const config::Config& config, const ServerArguments& server, bool ready) {
  const Target target = find_target(config, server, ListenerKind::internal,
                                    ready ? "/ready" : config.health.handler_prefix);
  const HttpClient::Result response = call(*make_blocking_http_client(), target.request);
  if (!response) throw CliError{target.describe_failure(response.error().message)};
  if (response->status == 200) return;

  std::string cause = target.describe_status(response->status, "health.enabled");
  proto::JsonReader json{response->body};
  if (std::string reason; json.enter_object() && json.next_key() && json.read(reason)) {
    cause += ": " + quote(reason);
  }
  throw CliError{cause};
}

}  // namespace gyre::cli
