#include "server/transport/http_checks.hpp"

#include "server/http/error_responses.hpp"
#include "server/transport/stream_framing.hpp"
#include "util/strings.hpp"

namespace gyre {

std::optional<HttpResponse> check_method(std::string_view methods, const HttpRequest& request) {
  for (std::string_view rest = methods; take_until(", ", rest) != request.method;) {
    if (rest.empty()) return refuse_method(request, methods);
  }
  if (request.method != "OPTIONS") return std::nullopt;
  return HttpResponse{.status = 204,
                      .headers = {{"Access-Control-Max-Age", "300"},
                                  {"Access-Control-Allow-Methods", std::string{methods}}}};
}

bool has_protobuf_body(const HttpRequest& request) {
  return request.headers.get("Content-Type") == content_type_of(StreamFormat::protobuf);
}

Expected<proto::ConnectRequest, proto::DecodeError> parse_connect_request(std::string_view json) {
  proto::ConnectRequest connect;
  if (auto malformed = proto::decode(proto::Format::json, json, connect)) return *malformed;
  return connect;
}

}  // namespace gyre
