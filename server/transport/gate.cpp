#include "server/transport/gate.hpp"

#include <algorithm>
#include <cctype>
#include <utility>

#include "server/backend/backend.hpp"
#include "server/metrics/series.hpp"
#include "server/runtime/log.hpp"
#include "server/session/clients.hpp"

namespace gyre {
namespace {

using namespace std::chrono_literals;

constexpr int kUnavailable = 503;

HttpResponse refuse(std::string_view reason) {
  log::info("connection refused", {{"reason", reason}});
  return {.status = kUnavailable};
}

}  // namespace

Gate::Gate(const config::Client& config, const Clients& clients, const Backend& backend,
           const Clock& clock)
    : config_{config}, clients_{clients}, backend_{backend}, clock_{clock} {
  std::string cause;
  for (const std::string& pattern : config.allowed_origins) {
    origins_.push_back(config::Glob::compile(pattern, cause).value());
  }
}

std::optional<HttpResponse> Gate::check_limits() {
  if (config_.connection_rate_limit > 0 && !take_turn()) {
    return refuse("more than client.connection_rate_limit a second");
  }
  if (config_.connection_limit > 0 &&
      std::cmp_greater_equal(clients_.client_count(), config_.connection_limit)) {
    metrics::refused_at_connection_limit.at().add();
    return refuse("the node is at client.connection_limit");
  }
  return std::nullopt;
}

bool Gate::take_turn() {
  const std::lock_guard lock{rate_mutex_};
  const TimePoint now = clock_.now();
  const TimePoint end = std::max(booked_until_, now) + Duration{1s} / config_.connection_rate_limit;
  if (end > now + 1s) return false;
  booked_until_ = end;
  return true;
}

bool Gate::allows_origin(const HttpRequest& request) const {
  std::string origin{request.headers.get("Origin")};
  if (origin.empty()) return true;
  for (char& c : origin) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return std::ranges::any_of(origins_, [&](const auto& glob) { return glob.matches(origin); });
}

void Gate::add_cors(const HttpRequest& request, HttpResponse& response) const {
  if (response.status == kUnavailable || !allows_origin(request)) return;
  response.headers.emplace_back("Access-Control-Allow-Origin", request.headers.get("Origin"));
  response.headers.emplace_back("Access-Control-Allow-Credentials", "true");
  const std::string_view wanted = request.headers.get("Access-Control-Request-Headers");
  if (!wanted.empty() && wanted != "null") {
    response.headers.emplace_back("Access-Control-Allow-Headers", wanted);
  }
}

Greeting Gate::greeting_of(const HttpRequest& request) const {
  Greeting greeting{std::string{request.headers.get(config_.user_id_http_header)}};
  for (const std::string& name : backend_.real_header_names()) {
    for (const auto value : request.headers.all(name)) greeting.headers.emplace_back(name, value);
  }
  return greeting;
}

}  // namespace gyre
