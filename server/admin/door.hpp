#pragma once

#include <cstdint>
#include <optional>

#include "config/config.hpp"
#include "server/admin/login_throttle.hpp"
#include "server/admin/passes.hpp"
#include "server/http/message.hpp"

namespace gyre::admin {

/// Who gets in: trades the password for a token, and checks tokens.
///
/// Wrong passwords are counted by the peer's address, never by what a header claims. Behind a
/// proxy that makes all strangers one visitor, who could keep the operator waiting. So signing in
/// also leaves a cookie, which opens nothing, but gives that browser a count of its own.
///
/// Threads: any. Ownership: borrows the clock.
class Door {
 public:
  Door(const config::Admin& config, const Clock& clock);

  /// Until when the request's token admits it, in Unix seconds. Nothing if it does not.
  std::optional<std::int64_t> admits(const HttpRequest& request) const;

  /// The answer to `/admin/init`.
  HttpResponse greet(const HttpRequest& request) const;

  /// The answer to `/admin/auth`.
  HttpResponse sign_in(const HttpRequest& request);

 private:
  const config::Admin config_;
  const Clock& clock_;
  const Passes tokens_;
  const Passes cookies_;
  LoginThrottle strangers_;
  LoginThrottle known_browsers_;  // Apart, so that no crowd of strangers can fill it.
};

}  // namespace gyre::admin
