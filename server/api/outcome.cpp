#include "server/api/outcome.hpp"

#include <utility>

#include "server/metrics/series.hpp"
#include "server/runtime/log_throttle.hpp"
#include "util/base64.hpp"

namespace gyre::api {

void append_error(std::string& out, const Error& error) {
  proto::JsonWriter json{out};
  json.begin_object().key("code").number(error.code);
  std::string message{error.message};
  if (error.cause) message.append(": ").append(*error.cause);
  json.key("message").string(message).end_object();
}

void append_outcome(Rope& out, std::string_view result_key, Outcome outcome) {
  if (outcome) {
    out.tail().append("\"").append(result_key).append("\":");
    out.append(std::move(*outcome));
  } else {
    append_error(out.tail().append("\"error\":"), outcome.error());
    out.end_piece_if_full();
  }
}

HttpResponse json_response(Rope body, int status) {
  if (body.is_one_piece()) return HttpResponse::json(std::move(body.tail()), status);
  HttpResponse response = HttpResponse::json({}, status);
  response.more_body = std::move(body).into_pieces();
  return response;
}

void write_payload(proto::JsonWriter& json, std::string_view name, std::string_view payload) {
  if (payload.empty() || json.compact_member(name, payload)) return;
  json.key("b64" + std::string{name}).string(base64_encode(payload));
}

HttpResponse malformed_response(std::string_view method, const proto::JsonReader& json) {
  metrics::api_errors.at(method, "unmarshal").add();
  static log::Throttled malformed{"malformed API request"};
  malformed.info({{"method", method},
                  {"reason", json.error().describe()},
                  {"last_key", abridged(json.key())}});
  return HttpResponse::text(400, "Bad Request\n");
}

}  // namespace gyre::api
