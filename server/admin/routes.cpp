#include "server/admin/routes.hpp"

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "server/admin/display.hpp"
#include "server/admin/door.hpp"
#include "server/admin/page.hpp"
#include "server/admin/tail.hpp"
#include "server/admin/views.hpp"
#include "server/api/batch.hpp"
#include "server/http/origin.hpp"
#include "server/http/trusted_sources.hpp"
#include "server/runtime/log_throttle.hpp"
#include "server/runtime/memory_shares.hpp"

namespace gyre {
namespace admin {
namespace {

constexpr std::size_t kMaxFormBytes = std::size_t{1} << 20;

using View = Async<api::Outcome> (*)(api::Call, const HttpRequest&);

struct Service {
  std::shared_ptr<const ApiContext> node;
  Door door;
  Tails tails;

  /// The configuration in force on the calling loop.
  const ApiSettings& config() const { return node->settings.current(); }
};

/// With admin.insecure, a request must come from a trusted proxy or visitor, by a known name.
std::optional<HttpResponse> screen_source(const ApiSettings& config, const HttpRequest& request) {
  if (!config.admin.insecure) return std::nullopt;
  auto cause = check_peer_is_trusted(config.http_server, request);
  if (!cause) cause = check_hosts_are_allowed(config.http_server, request);
  if (!cause) return std::nullopt;
  return refuse_untrusted(request, *cause);
}

enum class Needs { nothing, token };

std::optional<HttpResponse> screen(const Service& service, const HttpRequest& request,
                                   std::string_view method, Needs needs) {
  if (auto refusal = screen_source(service.config(), request)) return refusal;
  const auto refuse = [&](HttpResponse response, std::string_view reason) {
    static log::Throttled refused{"admin request refused"};
    refused.write(log::Level::info, reason, {{"path", request.path}, {"reason", reason}});
    return response;
  };
  if (request.method != method) {
    return refuse({.status = 405, .headers = {{"Allow", std::string{method}}}}, "wrong method");
  }
  // Any page that the operator has open could otherwise use up their attempts at the password, or
  // with admin.insecure call the API.
  if (is_cross_origin(request)) {
    return refuse({.status = 403}, "a browser sent it for a page of another origin");
  }
  if (needs == Needs::token && !service.door.admits(service.config().admin, token_in(request))) {
    return refuse({.status = 401},
                  "its token is missing, has expired, or is of another password or secret");
  }
  return std::nullopt;
}

Async<HttpResponse> greet(const Service& service, const HttpRequest& request) {
  co_return service.door.greet(service.config().admin, request);
}

Async<HttpResponse> sign_in(Service& service, const HttpRequest& request) {
  co_return service.door.sign_in(service.config().admin, request);
}

Async<HttpResponse> show(Async<api::Outcome> view) { co_return response_to(co_await view); }

void add_centrifugo_routes(Router& router, const std::string& base, const config::HttpApi& http_api,
                           const std::shared_ptr<Service>& service) {
  router.add(base + "init", {.check_head =
                                 [service](const HttpRequest& request) {
                                   return screen_source(service->config(), request);
                                 },
                             .respond =
                                 [service](Loop&, const HttpRequest& request) {
                                   return greet(*service, request);
                                 }});

  router.add(base + "auth", {.check_head =
                                 [service](const HttpRequest& request) {
                                   return screen(*service, request, "POST", Needs::nothing);
                                 },
                             .add_headers =
                                 [](const HttpRequest&, HttpResponse& response) {
                                   if (response.status == 413) response = HttpResponse::plain(400);
                                 },
                             .max_body_bytes = kMaxFormBytes,
                             .respond =
                                 [service](Loop&, const HttpRequest& request) {
                                   return sign_in(*service, request);
                                 }});

  const auto max_body = http_api.max_request_body_size;
  router.add(base + "api", {.check_head =
                                [service](const HttpRequest& request) {
                                  return screen(*service, request, "POST", Needs::token);
                                },
                            .authenticates = true,
                            .max_body_bytes = memory_shares::kApiBody.unless_set(max_body),
                            .max_body_option = "http_api.max_request_body_size",
                            .respond =
                                [service](Loop& loop, const HttpRequest& request) {
                                  return api::respond_to_legacy(*service->node, loop, request.body);
                                }});
}

void add_view_routes(Router& router, const std::string& base,
                     const std::shared_ptr<Service>& service) {
  const auto screen_get = [service](const HttpRequest& request) {
    return screen(*service, request, "GET", Needs::token);
  };
  const auto add = [&](const char* name, View view) {
    router.add(base + name, {.check_head = screen_get,
                             .respond = [service, view](Loop& loop, const HttpRequest& request) {
                               return show(view({*service->node, loop, "admin view"}, request));
                             }});
  };
  add("channels", view_channels);
  add("subscribers", view_subscribers);
  add("presence", view_presence);
  add("history", view_history);

  const auto tail = [service](Loop& loop, const HttpRequest& request,
                              std::unique_ptr<Socket> socket) {
    const auto is_admitted = [service, token = std::string{token_in(request)}] {
      return service->door.admits(service->config().admin, token);
    };
    service->tails.open(loop, request, std::move(socket), is_admitted);
  };
  router.add(base + "tail", {.check_head = screen_get, .take_over = tail});
}

}  // namespace
}  // namespace admin

void add_admin_routes(Router& router, ApiContext context, const ApiSettings& at_start, Hub& hub,
                      Connections& connections) {
  const auto node = std::make_shared<const ApiContext>(std::move(context));
  admin::answer_for_views(node);  // Other nodes may serve the page even if this one does not.
  const config::Admin& settings = at_start.admin;
  if (!settings.enabled) return;

  // NOLINTNEXTLINE(modernize-make-shared): make_shared cannot forward a braced list.
  const std::shared_ptr<admin::Service> service{
      new admin::Service{node, admin::Door{node->clock}, {*node, hub, connections}}};
  admin::add_page_routes(router, settings.handler_prefix, [service](const HttpRequest& request) {
    return admin::screen_source(service->config(), request);
  });
  admin::add_centrifugo_routes(router, settings.handler_prefix + "/admin/", at_start.http_api,
                               service);
  admin::add_view_routes(router, settings.handler_prefix + "/admin/ui/", service);
}

}  // namespace gyre
