#include "server/admin/routes.hpp"

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "server/admin/auth.hpp"
#include "server/admin/page.hpp"
#include "server/admin/page_json.hpp"
#include "server/admin/tail.hpp"
#include "server/admin/views.hpp"
#include "server/api/batch.hpp"
#include "server/api/trace_stream.hpp"
#include "server/http/origin.hpp"
#include "server/http/trusted_sources.hpp"
#include "server/runtime/log_throttle.hpp"
#include "server/runtime/memory_shares.hpp"
#include "server/transport/handshake.hpp"

namespace gyre {
namespace admin {
namespace {

constexpr std::size_t kMaxFormBytes = std::size_t{1} << 20;

using View = Async<ViewResult> (*)(api::Call, const HttpRequest&);

struct AdminState {
  std::shared_ptr<const ApiContext> node;
  Connections& connections;
  AdminAuth auth;
  LiveTails tails;

  /// The configuration in force on the calling loop.
  const ApiSettings& config() const { return node->settings.current(); }
};

/// With admin.insecure, a request must come from a trusted address and name an allowed host.
std::optional<HttpResponse> check_source(const ApiSettings& config, const HttpRequest& request) {
  if (!config.admin.insecure) return std::nullopt;
  auto cause = check_peer_is_trusted(config.http_server, request);
  if (!cause) cause = check_hosts_are_allowed(config.http_server, request);
  if (!cause) return std::nullopt;
  return refuse_untrusted(request, *cause);
}

enum class Needs { nothing, token };

std::optional<HttpResponse> check_request(const AdminState& state, const HttpRequest& request,
                                          std::string_view method, Needs needs) {
  if (auto refusal = check_source(state.config(), request)) return refusal;
  const auto refuse = [&](HttpResponse response, std::string_view reason) {
    static log::Throttled refused{"admin request refused"};
    refused.write(log::Level::info, reason, {{"path", request.path}, {"reason", reason}});
    return response;
  };
  if (request.method != method) {
    return refuse({.status = 405, .headers = {{"Allow", std::string{method}}}}, "wrong method");
  }
  // Otherwise any page in the operator's browser could use up the password attempts or, with
  // admin.insecure, call the API.
  if (is_cross_origin(request)) {
    return refuse({.status = 403}, "a browser sent it for a page of another origin");
  }
  if (needs == Needs::token && !state.auth.accepts(state.config().admin, token_in(request))) {
    return refuse({.status = 401},
                  "its token is missing, has expired, or is of another password or secret");
  }
  return std::nullopt;
}

Async<HttpResponse> respond_with_view(Async<ViewResult> view) {
  co_return view_response(co_await view);
}

Route::Check require(const std::shared_ptr<AdminState>& state, std::string_view method,
                     Needs needs) {
  return [=](const HttpRequest& request) { return check_request(*state, request, method, needs); };
}

void add_page_and_sign_in(Router& router, const std::string& prefix,
                          const std::shared_ptr<AdminState>& state) {
  const auto check = [state](const HttpRequest& request) {
    return check_source(state->config(), request);
  };
  const auto init = [state](Loop&, const HttpRequest& request) {
    return respond_with(state->auth.respond_to_init(state->config().admin, request));
  };
  const auto sign_in = [state](Loop&, const HttpRequest& request) {
    return respond_with(state->auth.respond_to_sign_in(state->config().admin, request));
  };
  const auto report_413_as_400 = [](const HttpRequest&, HttpResponse& response) {
    if (response.status == 413) response = HttpResponse::plain(400);
  };
  add_page_routes(router, prefix, check);
  router.add(prefix + "/admin/init", {.check_head = check, .respond = init});
  router.add(prefix + "/admin/auth", {.check_head = require(state, "POST", Needs::nothing),
                                      .add_headers = report_413_as_400,
                                      .max_body_bytes = kMaxFormBytes,
                                      .respond = sign_in});
}

void add_views(Router& router, const std::string& base, const std::shared_ptr<AdminState>& state) {
  const Route::Check check = require(state, "GET", Needs::token);
  const auto add = [&](const char* name, View view) {
    const auto respond = [state, view](Loop& loop, const HttpRequest& request) {
      return respond_with_view(view({*state->node, loop, "admin view"}, request));
    };
    router.add(base + name, {.check_head = check, .respond = respond});
  };
  add("channels", view_channels);
  add("subscribers", view_subscribers);
  add("presence", view_presence);
  add("history", view_history);
  add("entries", view_entries);
  add("kind", view_kind);
  add("block", view_block);
}

bool asks_for_websocket(const HttpRequest& request) {
  return request.headers.list_contains("Sec-WebSocket-Protocol", kSubprotocol);
}

/// Each stream is served as a WebSocket or as a plain response, whichever the request asks for.
void add_streams(Router& router, const std::string& base,
                 const std::shared_ptr<AdminState>& state) {
  const auto check = [state](const HttpRequest& request) -> std::optional<HttpResponse> {
    if (auto refusal = check_request(*state, request, "GET", Needs::token)) return refusal;
    return asks_for_websocket(request) ? check_upgrade(request) : std::nullopt;
  };
  const auto add = [&](const char* name, const auto& open) {
    const auto take_over = [state, open](Loop& loop, const HttpRequest& request,
                                         std::unique_ptr<Socket> socket) {
      const auto is_authorized = [state, token = std::string{token_in(request)}] {
        return state->auth.accepts(state->config().admin, token);
      };
      const std::string handshake =
          asks_for_websocket(request) ? handshake_response(request, kSubprotocol, {}) : "";
      open({state->connections, loop, request, std::move(socket), is_authorized, handshake});
    };
    router.add(base + name, {.check_head = check, .take_over = take_over});
  };
  add("tail", [state](MonitorRequest reader) { state->tails.open(std::move(reader)); });
  add("trace", [state](MonitorRequest reader) {
    const api::Call call{*state->node, reader.loop, "admin trace"};
    const TraceTarget target{reader.http.query_parameter("user"),
                             reader.http.query_parameter("channel")};
    api::stream_trace(call, target, std::move(reader));
  });
}

}  // namespace
}  // namespace admin

void add_admin_routes(Router& router, ApiContext context, const ApiSettings& at_start, Hub& hub,
                      Connections& connections) {
  const auto node = std::make_shared<const ApiContext>(std::move(context));
  admin::serve_views_to_peers(node);  // Other nodes may serve the page even if this one does not.
  if (!at_start.admin.enabled) return;

  // NOLINTNEXTLINE(modernize-make-shared): make_shared cannot forward a braced list.
  const std::shared_ptr<admin::AdminState> state{
      new admin::AdminState{node, connections, admin::AdminAuth{node->clock}, {*node, hub}}};
  const std::string& prefix = at_start.admin.handler_prefix;
  admin::add_page_and_sign_in(router, prefix, state);
  admin::add_views(router, prefix + "/admin/ui/", state);
  admin::add_streams(router, prefix + "/admin/ui/", state);

  const auto call_api = [node](Loop& loop, const HttpRequest& request) {
    return api::respond_to_legacy(*node, loop, request.body);
  };
  const auto max_body = at_start.http_api.max_request_body_size;
  router.add(prefix + "/admin/api",
             {.check_head = admin::require(state, "POST", admin::Needs::token),
              .authenticates = true,
              .max_body_bytes = memory_shares::kApiBody.unless_set(max_body),
              .max_body_option = "http_api.max_request_body_size",
              .respond = call_api});
}

}  // namespace gyre
