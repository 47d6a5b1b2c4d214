#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "server/http/message.hpp"
#include "server/http/router.hpp"
#include "server/runtime/clock.hpp"
#include "server/runtime/reloadable.hpp"
#include "server/session/transport.hpp"
#include "server/transport/origin_check.hpp"

namespace gyre {

class Clients;
class ConnectionBudget;
struct Settings;

/// What a request to a client endpoint meets before it meets its transport.
///
/// Threads: any loop, except where marked. Ownership: borrows its arguments.
class ClientAdmission {
 public:
  ClientAdmission(const Reloadable<Settings>& settings, const Clients& clients,
                  const ConnectionBudget& budget, const Clock& clock)
      : settings_{settings}, clients_{clients}, budget_{budget}, clock_{clock} {}

  /// For good. Any thread.
  void close() { closed_ = true; }
  bool closed() const { return closed_; }

  /// A 403 if the request comes from a page that may not connect, or if an untrusted peer names the
  /// user. A 400 if it names two users.
  std::optional<HttpResponse> check_sender(const HttpRequest& request, EndpointKind endpoint) const;

  /// A 503 if it is closed, or the node has all the clients it may have, connected or pending, or
  /// gets them too fast.
  std::optional<HttpResponse> check_limits();

  /// The part of that which the node's descriptors and memory decide. A route whose request has a
  /// body asks again after it, since any number of others may have come in meanwhile.
  std::optional<HttpResponse> check_room() const;

  /// The start of a transport's route: check_sender(), check_limits(), then `check`, and CORS on
  /// the responses.
  Route route(EndpointKind endpoint, Route::Check check);

  /// Lets the page read the response, unless the admission has refused the request. For routes that
  /// call check_sender() first.
  static void add_cors(const HttpRequest& request, HttpResponse& response);

  Greeting greeting_of(const HttpRequest& request) const;

 private:
  bool take_turn(std::int64_t per_second);

  const Reloadable<Settings>& settings_;
  const Clients& clients_;
  const ConnectionBudget& budget_;
  const Clock& clock_;
  std::atomic<bool> closed_ = false;

  std::mutex rate_mutex_;
  TimePoint booked_until_;  // Each connection books 1/N of a second, up to one second ahead.
};

}  // namespace gyre
