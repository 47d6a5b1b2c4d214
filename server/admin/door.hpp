#pragma once

#include <string_view>

#include "config/sections/admin.hpp"
#include "server/admin/login_throttle.hpp"
#include "server/http/message.hpp"
#include "server/runtime/clock.hpp"

namespace gyre::admin {

/// Who gets in: trades the password for a token, and checks tokens. Each call takes the settings
/// in force, so that a reload with a new password or secret ends all earlier tokens.
///
/// Wrong passwords are counted by the peer's address, never by what a header claims. Behind a
/// proxy that makes all strangers one visitor, who could keep the operator waiting. So signing in
/// also leaves a cookie, which opens nothing, but gives that browser a count of its own.
///
/// Threads: any. Ownership: borrows the clock.
class Door {
 public:
  explicit Door(const Clock& clock) : clock_{clock} {}

  bool admits(const config::Admin& config, std::string_view token) const;

  /// The answer to `/admin/init`.
  HttpResponse greet(const config::Admin& config, const HttpRequest& request) const;

  /// The answer to `/admin/auth`.
  HttpResponse sign_in(const config::Admin& config, const HttpRequest& request);

 private:
  const Clock& clock_;
  LoginThrottle strangers_;
  LoginThrottle known_browsers_;  // Apart, so that no crowd of strangers can fill it.
};

/// The admin token that the request offers. Empty if there is none.
std::string_view token_in(const HttpRequest& request);

}  // namespace gyre::admin
