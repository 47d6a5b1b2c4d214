#include "server/http/error_responses.hpp"

#include "server/runtime/log_throttle.hpp"

namespace gyre {

HttpResponse refuse_request(const HttpRequest& request, HttpResponse response,
                            std::string_view reason) {
  static log::Throttled refused{"HTTP request refused"};
  refused.write(log::Level::info, reason,
                {{"path", request.path},
                 {"status", response.status},
                 {"address", request.peer_address()},
                 {"reason", reason}});
  return response;
}

HttpResponse refuse_method(const HttpRequest& request, std::string_view allowed) {
  return refuse_request(request, {.status = 405, .headers = {{"Allow", std::string{allowed}}}},
                        "the method must be one of " + std::string{allowed});
}

}  // namespace gyre
