#include "server/http/error_responses.hpp"
#include "server/transport/routes.hpp"

namespace gyre {
namespace {

Async<HttpResponse> respond_to_init(Loop& /*loop*/, const HttpRequest& request) {
  HttpResponse response{.content_type = "application/json; charset=utf-8", .body = "{}"};
  ClientAdmission::add_cors(request, response);
  co_return response;
}

}  // namespace

void add_init_route(Router& router, const TransportContext& node) {
  if (!node.config.init.enabled) return;
  // Unlike the stream routes, this refuses a wrong method before it checks the limits.
  const auto check_head = [&admission = node.admission](const HttpRequest& request) {
    if (auto refusal = admission.check_sender(request, EndpointKind::auxiliary)) return refusal;
    if (request.method != "GET") return std::optional{refuse_method(request, "GET")};
    return admission.check_limits();
  };
  router.add(node.config.init.handler_prefix,
             {.check_head = check_head, .respond = respond_to_init});
}

}  // namespace gyre
