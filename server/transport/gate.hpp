#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "config/glob.hpp"
#include "server/http/message.hpp"
#include "server/runtime/clock.hpp"
#include "server/session/transport.hpp"

namespace gyre {

class Backend;
class Clients;

/// What a request to a client endpoint meets before it meets its transport.
///
/// Threads: any. Ownership: borrows its arguments.
class Gate {
 public:
  /// The configuration is valid.
  Gate(const config::Client& config, const Clients& clients, const Backend& backend,
       const Clock& clock);

  /// A 503 if the node has all the clients it may have, or is getting them too fast.
  std::optional<HttpResponse> check_limits();

  bool allows_origin(const HttpRequest& request) const;
  /// Lets a browser read the response, if the origin is allowed.
  void add_cors(const HttpRequest& request, HttpResponse& response) const;

  Greeting greeting_of(const HttpRequest& request) const;

 private:
  bool take_turn();

  const config::Client& config_;
  const Clients& clients_;
  const Backend& backend_;
  const Clock& clock_;
  std::vector<config::Glob> origins_;

  std::mutex rate_mutex_;
  TimePoint booked_until_;  // Each connection books 1/N of a second, up to one second ahead.
};

}  // namespace gyre
