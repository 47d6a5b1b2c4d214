#include "server/transport/http_checks.hpp"

#include "server/http/error_responses.hpp"
#include "server/transport/stream_framing.hpp"

namespace gyre {
namespace {

bool is_among(std::string_view methods, std::string_view method) {
  const std::size_t comma = methods.find(", ");
  return methods.substr(0, comma) == method ||
         (comma != std::string_view::npos && is_among(methods.substr(comma + 2), method));
}

}  // namespace

std::optional<HttpResponse> check_method(std::string_view methods, const HttpRequest& request) {
  if (!is_among(methods, request.method)) return refuse_method(request, methods);
  if (request.method != "OPTIONS") return std::nullopt;
  return HttpResponse{.status = 204,
                      .headers = {{"Access-Control-Max-Age", "300"},
                                  {"Access-Control-Allow-Methods", std::string{methods}}}};
}

HttpResponse refuse_request(const HttpRequest& request, int status, std::string_view reason) {
  return refuse_request(request, HttpResponse{.status = status}, reason);
}

bool has_protobuf_body(const HttpRequest& request) {
  return request.headers.get("Content-Type") == content_type_of(StreamFormat::protobuf);
}

}  // namespace gyre
