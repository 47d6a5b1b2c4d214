#include "server/transport/http_checks.hpp"
#include "server/transport/routes.hpp"

namespace gyre {
namespace {

Async<HttpResponse> greet(Loop& /*loop*/, const HttpRequest& request) {
  HttpResponse response{.content_type = "application/json; charset=utf-8", .body = "{}"};
  ClientAdmission::add_cors(request, response);
  co_return response;
}

// Unlike on the streams, another method is refused before the limits are checked.
Route init_route(ClientAdmission& admission) {
  const auto screen = [&admission](const HttpRequest& request) {
    if (auto refusal = admission.check_sender(request, EndpointKind::auxiliary)) return refusal;
    return request.method == allow::kGet ? admission.check_limits()
                                         : check_method(allow::kGet, request);
  };
  return {.check_head = screen, .respond = greet};
}

}  // namespace

void add_init_route(Router& router, const TransportContext& node) {
  const auto& options = node.sessions.config.init;
  if (options.enabled) router.add(options.handler_prefix, init_route(node.admission));
}

}  // namespace gyre
