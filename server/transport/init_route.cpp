#include "server/transport/http_checks.hpp"
#include "server/transport/routes.hpp"

namespace gyre {
namespace {

Async<HttpResponse> respond_to_init(Loop& /*loop*/, const HttpRequest& request) {
  HttpResponse response{.content_type = "application/json; charset=utf-8", .body = "{}"};
  ClientAdmission::add_cors(request, response);
  co_return response;
}

// Unlike the stream routes, this refuses a wrong method before it checks the limits.
Route init_route(ClientAdmission& admission) {
  const auto screen = [&admission](const HttpRequest& request) {
    if (auto refusal = admission.check_sender(request, EndpointKind::auxiliary)) return refusal;
    return request.method == allow::kGet ? admission.check_limits()
                                         : check_method(allow::kGet, request);
  };
  return {.check_head = screen, .respond = respond_to_init};
}

}  // namespace

void add_init_route(Router& router, const TransportContext& node) {
  const auto& options = node.config.init;
  if (options.enabled) router.add(options.handler_prefix, init_route(node.admission));
}

}  // namespace gyre
