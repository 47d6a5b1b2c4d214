#include "server/api/health.hpp"

#include <utility>

#include "proto/json_writer.hpp"
#include "server/http/trusted_sources.hpp"

namespace gyre {
namespace {

constexpr std::string_view kReadyPath = "/ready";

Async<HttpResponse> probe_response(std::optional<std::string> unhealthy_reason) {
  if (!unhealthy_reason) co_return HttpResponse::json("{}");
  std::string body;
  proto::JsonWriter{body}.begin_object().key("error").string(*unhealthy_reason).end_object();
  co_return HttpResponse::json(std::move(body), 503);
}

}  // namespace

void add_health_routes(Router& router, const config::Health& config,
                       const Reloadable<ApiSettings>& settings,
                       std::function<std::optional<std::string>()> unhealthy_reason) {
  if (!config.enabled) return;
  router.add(config.handler_prefix,
             {.respond = [](Loop&, const HttpRequest&) { return probe_response(std::nullopt); }});
  if (config.handler_prefix == kReadyPath) return;  // Loading the configuration has warned of it.

  const auto ready = [&settings, unhealthy_reason = std::move(unhealthy_reason)](
                         Loop&, const HttpRequest& request) {
    std::optional<std::string> cause = unhealthy_reason();
    // A load balancer may probe from anywhere, but the cause can name the engine's servers.
    if (cause && check_sender_is_trusted(settings.current().http_server, request)) {
      cause = "the node is not ready";
    }
    return probe_response(std::move(cause));
  };
  router.add(kReadyPath, {.respond = ready});
}

}  // namespace gyre
