#include "proto/json_reader.hpp"
#include "server/auth/reason.hpp"
#include "server/cli/blocking_io.hpp"
#include "server/cli/commands.hpp"
#include "server/cli/target.hpp"

namespace gyre::cli {

void check_health(const config::Config& config, const Access& access, bool ready) {
  const Target target =
      find_target(config, access, Side::internal, ready ? "/ready" : config.health.handler_prefix);
  const HttpClient::Result response = HttpCaller{}.call(target.request);
  if (!response) throw Failure{target.unreachable(response.error().message)};
  if (response->status == 200) return;

  std::string cause = target.unexpected(response->status, "health.enabled");
  proto::JsonReader json{response->body};
  if (std::string reason; json.enter_object() && json.next_key() && json.read(reason)) {
    cause += ": " + quote(reason);
  }
  throw Failure{cause};
}

}  // namespace gyre::cli
