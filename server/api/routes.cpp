#include "server/api/routes.hpp"

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "server/api/batch.hpp"
#include "server/api/methods.hpp"
#include "server/api/service.hpp"
#include "server/api/trace_stream.hpp"
#include "server/http/authorization.hpp"
#include "server/http/error_responses.hpp"
#include "server/http/trusted_sources.hpp"
#include "server/metrics/series.hpp"
#include "server/runtime/log_throttle.hpp"
#include "server/runtime/memory_shares.hpp"

namespace gyre {
namespace api {
namespace {

/// Returns an empty string if the headers have no key.
std::string_view key_in(const HttpHeaders& headers) {
  const std::string_view key = headers.get("X-API-Key");
  return key.empty() ? credentials_in(headers, "apikey") : key;
}

/// Returns the reason for the log if the request has no valid key.
std::optional<std::string_view> check_key(const config::HttpApi& api, const HttpRequest& request) {
  if (api.key.empty()) return "http_api.key is not set";
  const std::string_view in_headers = key_in(request.headers);
  if (equals_in_constant_time(in_headers, api.key)) return std::nullopt;
  const std::string in_query = request.query_parameter("api_key");
  if (equals_in_constant_time(in_query, api.key)) return std::nullopt;
  if (in_headers.empty() && in_query.empty()) return "no key: send it in the header X-API-Key";
  return "the key is not http_api.key";
}

std::optional<HttpResponse> check_access(const ApiSettings& config, const HttpRequest& request) {
  const auto log_refusal = [&](std::string_view reason) {
    static log::Throttled refused{"API request refused"};
    refused.write(
        log::Level::info, reason,
        {{"path", request.path}, {"address", request.peer_address()}, {"reason", reason}});
  };
  if (request.method != "POST") {
    log_refusal("only POST is allowed");
    return HttpResponse{.status = 405, .headers = {{"Allow", "POST"}}};
  }
  if (config.http_api.insecure) {
    if (const auto cause = check_sender_is_trusted(config.http_server, request)) {
      return refuse_untrusted(request, *cause);
    }
  } else if (const auto reason = check_key(config.http_api, request)) {
    log_refusal(*reason);
    return HttpResponse{.status = 401};
  }
  return std::nullopt;
}

bool wants_transport_errors(const config::HttpApi& api, const HttpRequest& request) {
  return api.error_mode == config::ApiErrorMode::transport ||
         request.headers.get("X-Centrifugo-Error-Mode") == "transport";
}

Async<HttpResponse> refuse_while_stopping(const HttpRequest& request) {
  co_return refuse_request(request, {.status = 503}, "the node is shutting down");
}

Async<HttpResponse> respond(Call call, const Method& method, const HttpRequest& request) {
  RequestReader reader{call, request.body};
  if (reader.needs_scan()) co_await reader.scan();
  auto running = method.run(call, reader);
  JsonResult result = co_await running;
  if (!reader.json().ok()) co_return malformed_response(method.name, reader.json());

  // Of the methods with long results, only broadcast is unsafe to repeat, so it is never refused.
  if (result && result->json.exceeds_budget() && !method.is_broadcast) {
    result = count_error(method.name, call.refuse_for_lack_of_memory());
  }
  if (result || !wants_transport_errors(call.node.settings.current().http_api, request)) {
    co_return result_response(std::move(result));
  }
  std::string body;
  proto::JsonWriter json{body};
  write_error(json, result.error());
  co_return HttpResponse::json(std::move(body), result.error().http_status);
}

void open_trace(const ApiContext& node, Connections& connections, Loop& loop,
                const HttpRequest& request, std::unique_ptr<Socket> socket) {
  // A reload that changes who may call the API ends the traces that were opened before it.
  const config::HttpApi& api = node.settings.current().http_api;
  const auto is_authorized = [&node, insecure = api.insecure, key = api.key] {
    const config::HttpApi& now = node.settings.current().http_api;
    return now.insecure == insecure && now.key == key;
  };
  const Call call{node, loop, "trace"};
  stream_trace(call, read_trace_target(call, request.body),
               {connections, loop, request, std::move(socket), is_authorized});
}

}  // namespace
}  // namespace api

void add_api_routes(Router& router, ApiContext context, const config::HttpApi& settings,
                    Connections& connections) {
  const auto node = std::make_shared<const ApiContext>(std::move(context));
  // Other nodes may serve the API even if this one does not.
  api::serve_info_to_peers(node);
  api::serve_listings_to_peers(node);
  if (settings.disabled) return;

  const std::string prefix = settings.handler_prefix == "/" ? "" : settings.handler_prefix;
  const auto check_access = [node](const HttpRequest& request) {
    return api::check_access(node->settings.current(), request);
  };
  const auto add = [&](std::string_view name, decltype(Route::respond) respond) {
    router.add(
        name.empty() ? settings.handler_prefix : prefix + "/" + std::string{name},
        {.check_head = check_access,
         .add_headers =
             [name](const HttpRequest&, const HttpResponse& response) {
               if (response.status != 413) return;
               metrics::api_errors
                   .at(name.empty() ? "legacy" : name, "read_body", metrics::ApiProtocol::http)
                   .add();
             },
         .authenticates = true,
         .max_body_bytes = memory_shares::kApiBody.unless_set(settings.max_request_body_size),
         .max_body_option = "http_api.max_request_body_size",
         .respond = std::move(respond)});
  };

  for (const api::Method& method : api::methods()) {
    add(method.name, [node, &method](Loop& loop, const HttpRequest& request) {
      return api::respond({*node, loop, method.name}, method, request);
    });
  }
  add("batch", [node](Loop& loop, const HttpRequest& request) {
    return api::respond_to_batch(*node, loop, request.body);
  });
  add("", [node](Loop& loop, const HttpRequest& request) {
    if (*node->stopping) return api::refuse_while_stopping(request);
    return api::respond_to_legacy(*node, loop, request.body);
  });

  const auto trace = [node, &connections](Loop& loop, const HttpRequest& request,
                                          std::unique_ptr<Socket> socket) {
    api::open_trace(*node, connections, loop, request, std::move(socket));
  };
  router.add(prefix + "/trace",
             {.check_head = check_access, .authenticates = true, .take_over = trace});
}

}  // namespace gyre
