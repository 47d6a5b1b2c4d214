#include "server/api/health.hpp"

#include <utility>

#include "proto/json_writer.hpp"

namespace gyre {
namespace {

Async<HttpResponse> report(std::optional<std::string> trouble) {
  if (!trouble) co_return HttpResponse::json("{}");
  std::string body;
  proto::JsonWriter{body}.begin_object().key("error").string(*trouble).end_object();
  co_return HttpResponse::json(std::move(body), 503);
}

}  // namespace

void add_health_routes(Router& router, const config::Health& config,
                       std::function<std::optional<std::string>()> trouble) {
  if (!config.enabled) return;
  router.add(config.handler_prefix,
             {.respond = [](Loop&, const HttpRequest&) { return report(std::nullopt); }});
  router.add("/ready", {.respond = [ask = std::move(trouble)](Loop&, const HttpRequest&) {
               return report(ask());
             }});
}

}  // namespace gyre
