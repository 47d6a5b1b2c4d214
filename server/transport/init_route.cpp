#include "server/transport/init_route.hpp"

#include <functional>

#include "server/transport/http_checks.hpp"

namespace gyre {
namespace {

Async<HttpResponse> greet(const Gate& gate, Loop& /*loop*/, const HttpRequest& request) {
  HttpResponse response{.content_type = "application/json; charset=utf-8", .body = "{}"};
  gate.add_cors(request, response);
  co_return response;
}

// Unlike on the streams, another method is refused before it gets to the gate.
Route init_route(Gate& gate) {
  const auto screen = [&gate](const HttpRequest& request) {
    return request.method == allow::kGet ? gate.check_limits() : check_method(allow::kGet, request);
  };
  return {.screen = screen, .respond = std::bind_front(greet, std::cref(gate))};
}

}  // namespace

void add_init_route(Router& router, const TransportContext& node) {
  const auto& options = node.sessions.config.init;
  if (options.enabled) router.add(options.handler_prefix, init_route(node.gate));
}

}  // namespace gyre
