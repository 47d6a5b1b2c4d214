#include "server/api/responses.hpp"

#include <string>
#include <utility>

#include "server/api/call.hpp"
#include "server/metrics/series.hpp"
#include "server/runtime/log_throttle.hpp"
#include "util/base64.hpp"

namespace gyre::api {

void write_error(proto::JsonWriter& json, const ApiError& error) {
  std::string message{error.message};
  if (error.cause) message.append(": ").append(*error.cause);
  json.begin_object().key("code").number(error.code).key("message").string(message).end_object();
}

void append_result(ChunkedText& out, std::string_view result_key, JsonResult result) {
  if (result) {
    out.tail().append("\"").append(result_key).append("\":");
    out.append(std::move(result->json));
  } else {
    proto::JsonWriter json{out.tail().append("\"error\":")};
    write_error(json, result.error());
    out.end_chunk_if_full();
  }
}

HttpResponse json_response(ChunkedText body) {
  if (body.is_one_chunk()) return HttpResponse::json(std::move(body.tail()));
  HttpResponse response = HttpResponse::json({});
  response.more_body = std::move(body).into_chunks();
  return response;
}

HttpResponse result_response(JsonResult result) {
  ChunkedText body{"{"};
  append_result(body, "result", std::move(result));
  body.tail() += '}';
  return json_response(std::move(body));
}

void write_payload(proto::JsonWriter& json, std::string_view name, std::string_view payload) {
  if (payload.empty() || json.compact_member(name, payload)) return;
  json.key("b64" + std::string{name}).string(base64_encode(payload));
}

HttpResponse malformed_response(std::string_view method, const proto::JsonReader& json) {
  metrics::api_errors.at(method, "unmarshal", metrics::ApiProtocol::http).add();
  static log::Throttled malformed{"malformed API request"};
  malformed.info({{"method", method},
                  {"reason", json.error().describe()},
                  {"last_key", abridged(json.key())}});
  return HttpResponse::text(400, "Bad Request\n");
}

}  // namespace gyre::api
