#include "server/transport/client_admission.hpp"

#include <algorithm>
#include <utility>

#include "server/client/registry.hpp"
#include "server/client/settings.hpp"
#include "server/http/error_responses.hpp"
#include "server/http/trusted_sources.hpp"
#include "server/metrics/series.hpp"
#include "server/net/connection_budget.hpp"
#include "server/runtime/log_throttle.hpp"
#include "server/transport/handshake.hpp"

namespace gyre {
namespace {

using namespace std::chrono_literals;

constexpr int kForbidden = 403;
constexpr int kUnavailable = 503;

HttpResponse refuse(std::string_view reason, HttpResponse response = {.status = kUnavailable}) {
  static log::Throttled refused{"connection refused"};
  refused.write(log::Level::info, reason, {{"reason", reason}});
  return response;
}

}  // namespace

std::optional<HttpResponse> ClientAdmission::check_sender(const HttpRequest& request,
                                                          EndpointKind endpoint) const {
  const Settings& settings = settings_.current();
  if (const auto reason = check_origin(request, endpoint, settings)) {
    HttpResponse response = endpoint == EndpointKind::websocket ? handshake_error(kForbidden)
                                                                : HttpResponse::plain(kForbidden);
    return refuse_request(request, std::move(response), *reason);
  }

  const std::size_t user_headers = request.headers.count(settings.client.user_id_http_header);
  if (user_headers == 0) return std::nullopt;
  if (const auto cause = check_peer_is_trusted(settings.http_server, request)) {
    return refuse_untrusted(request, *cause);
  }
  // If a proxy adds its header beside the client's own, we cannot tell which one is the proxy's.
  if (user_headers > 1) {
    return refuse_request(request, HttpResponse::plain(400),
                          "it has the header of client.user_id_http_header more than once; make "
                          "the proxy replace that header instead of adding to it");
  }
  return std::nullopt;
}

std::optional<HttpResponse> ClientAdmission::check_limits() {
  if (closed()) {
    // A retry over the same connection would reach this node again.
    HttpResponse refusal = refuse("the node is shutting down");
    refusal.headers.emplace_back("Connection", "close");
    return refusal;
  }
  const config::Client& config = settings_.current().client;
  if (config.connection_rate_limit > 0 && !take_rate_token(config.connection_rate_limit)) {
    return refuse("more than client.connection_rate_limit a second");
  }
  if (config.connection_limit > 0 &&
      std::cmp_greater_equal(clients_.client_count(), config.connection_limit)) {
    metrics::refused_at_connection_limit.at().add();
    return refuse("the node is at client.connection_limit");
  }
  if (std::cmp_greater_equal(clients_.pending_count(), config.pending_connection_limit)) {
    metrics::pending_refusals.at("connect").add();
    return refuse("the node is at client.pending_connection_limit",
                  HttpResponse::overloaded(ConnectionBudget::kTooManyPending));
  }
  return check_capacity();
}

std::optional<HttpResponse> ClientAdmission::check_capacity() const {
  if (budget_.has_room_for_client()) return std::nullopt;
  metrics::overload_refusals.at("clients").add();
  return refuse(
      "the node has all the clients that its descriptors and memory allow: raise ulimit -n, "
      "or set client.connection_limit if they are limited by memory",
      HttpResponse::overloaded("the node is full"));
}

bool ClientAdmission::take_rate_token(std::int64_t per_second) {
  const std::lock_guard lock{rate_mutex_};
  const TimePoint now = clock_.now();
  const TimePoint end = std::max(rate_used_until_, now) + Duration{1s} / per_second;
  if (end > now + 1s) return false;
  rate_used_until_ = end;
  return true;
}

Route ClientAdmission::route(EndpointKind endpoint, Route::Check check) {
  const auto check_head = [this, endpoint, check = std::move(check)](const HttpRequest& request) {
    // This comes first, so that another site's page cannot use up client.connection_rate_limit.
    if (auto refusal = check_sender(request, endpoint)) return refusal;
    if (auto refusal = check_limits()) return refusal;
    return check(request);
  };
  return {.check_head = check_head, .add_headers = add_cors};
}

void ClientAdmission::add_cors(const HttpRequest& request, HttpResponse& response) {
  if (response.status == kForbidden || response.status == kUnavailable) return;
  response.headers.emplace_back("Access-Control-Allow-Origin", request.headers.get("Origin"));
  response.headers.emplace_back("Access-Control-Allow-Credentials", "true");
  const std::string_view wanted = request.headers.get("Access-Control-Request-Headers");
  if (!wanted.empty() && wanted != "null") {
    response.headers.emplace_back("Access-Control-Allow-Headers", wanted);
  }
}

RequestIdentity ClientAdmission::request_identity_of(const HttpRequest& request) const {
  const Settings& settings = settings_.current();
  RequestIdentity identity{std::string{request.headers.get(settings.client.user_id_http_header)}};
  for (const std::string& name : settings.backend.real_header_names()) {
    for (const auto value : request.headers.all(name)) identity.headers.emplace_back(name, value);
  }
  return identity;
}

}  // namespace gyre
