#pragma once

#include <string_view>

#include "config/sections/admin.hpp"
#include "server/admin/login_throttle.hpp"
#include "server/http/message.hpp"
#include "server/runtime/clock.hpp"

namespace gyre::admin {

/// Exchanges the password for a token, and checks tokens. Each call takes the current settings, so
/// a reload with a new password or secret invalidates all earlier tokens.
///
/// Wrong passwords are counted by the peer's address, never by a header. Behind a proxy everyone
/// has the same address, so an attacker could lock the operator out. Signing in therefore also sets
/// a cookie, which grants no access but gives that browser a count of its own.
///
/// Threads: any. Ownership: borrows the clock.
class AdminAuth {
 public:
  explicit AdminAuth(const Clock& clock) : clock_{clock} {}

  bool accepts(const config::Admin& config, std::string_view token) const;

  /// Serves `/admin/init`.
  HttpResponse respond_to_init(const config::Admin& config, const HttpRequest& request) const;

  /// Serves `/admin/auth`.
  HttpResponse respond_to_sign_in(const config::Admin& config, const HttpRequest& request);

 private:
  const Clock& clock_;
  LoginThrottle by_address_;
  LoginThrottle by_browser_;  // Separate, so that unknown addresses cannot fill it.
};

/// A browser cannot give a WebSocket headers, so the page offers two subprotocols: this one, which
/// the server accepts, and then its token.
inline constexpr std::string_view kSubprotocol = "gyre-admin";

/// Returns the request's admin token, or an empty string.
std::string_view token_in(const HttpRequest& request);

}  // namespace gyre::admin
