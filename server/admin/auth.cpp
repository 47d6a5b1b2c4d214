#include "server/admin/auth.hpp"

#include <chrono>
#include <string>

#include "proto/json_writer.hpp"
#include "server/admin/form.hpp"
#include "server/admin/tokens.hpp"
#include "server/http/authorization.hpp"
#include "server/net/socket.hpp"
#include "server/runtime/log_throttle.hpp"
#include "util/networks.hpp"

namespace gyre::admin {
namespace {

constexpr std::chrono::seconds kTokenLifetime = std::chrono::days{30};
constexpr std::chrono::seconds kCookieLifetime = std::chrono::days{365};
constexpr std::string_view kCookieName = "gyre_admin_browser";

// The password is part of the key, so a new password invalidates the tokens of the old one.
std::string signing_key(const config::Admin& config) {
  if (config.secret.empty() || config.password.empty()) return {};
  return std::to_string(config.secret.size()) + ':' + config.secret + config.password;
}

AdminTokens tokens_of(const config::Admin& config, const Clock& clock) {
  return {signing_key(config), "token", kTokenLifetime, clock};
}

}  // namespace

std::string_view token_in(const HttpRequest& request) {
  const auto offers = request.headers.list("Sec-WebSocket-Protocol");
  if (offers.size() == 2 && offers[0] == kSubprotocol) return offers[1];
  return credentials_in(request.headers, "token");
}

bool AdminAuth::accepts(const config::Admin& config, std::string_view token) const {
  return config.insecure || tokens_of(config, clock_).is_valid(token);
}

HttpResponse AdminAuth::respond_to_init(const config::Admin& config,
                                        const HttpRequest& request) const {
  std::string body;
  proto::JsonWriter json{body};
  json.begin_object().key("authenticated").boolean(accepts(config, token_in(request)));
  json.key("edition").string("oss").key("insecure").boolean(config.insecure).end_object();
  return HttpResponse::json(body + '\n');
}

HttpResponse AdminAuth::respond_to_sign_in(const config::Admin& config,
                                           const HttpRequest& request) {
  const std::string address = request.socket->peer_address();
  const auto refuse = [&](int status, std::string_view reason) {
    static log::Throttled refused{"admin sign-in refused"};
    refused.write(log::Level::info, reason, {{"address", address}, {"reason", reason}});
    return HttpResponse::plain(status);
  };
  if (config.password.empty()) return refuse(400, "admin.password is not set");
  if (config.secret.empty()) return refuse(400, "admin.secret is not set");

  const bool is_correct = equals_in_constant_time(form_field(request, "password"), config.password);
  const AdminTokens cookies{signing_key(config), "browser", kCookieLifetime, clock_};
  const std::string browser{cookie(request.headers, kCookieName)};
  const auto wait = cookies.is_valid(browser)
                        ? by_browser_.attempt(browser, is_correct, clock_.now())
                        : by_address_.attempt(network_of(address), is_correct, clock_.now());
  if (wait) {
    HttpResponse response = refuse(429, "too many wrong passwords");
    const auto seconds = std::chrono::ceil<std::chrono::seconds>(*wait);
    response.headers.emplace_back("Retry-After", std::to_string(seconds.count()));
    return response;
  }
  if (!is_correct) return refuse(400, "the password is not admin.password");

  log::info("admin signed in", {{"address", address}});
  const std::string token = tokens_of(config, clock_).issue();
  HttpResponse response = HttpResponse::json(R"({"token":")" + token + "\"}\n");
  // Without a Path, the cookie belongs to this route's directory, whatever prefix a proxy adds.
  response.headers.emplace_back("Set-Cookie", std::string{kCookieName} + '=' + cookies.issue() +
                                                  "; HttpOnly; SameSite=Strict; Max-Age=" +
                                                  std::to_string(kCookieLifetime.count()));
  return response;
}

}  // namespace gyre::admin
