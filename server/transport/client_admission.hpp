#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "server/client/transport.hpp"
#include "server/http/message.hpp"
#include "server/http/router.hpp"
#include "server/runtime/clock.hpp"
#include "server/runtime/reloadable.hpp"
#include "server/transport/origin_check.hpp"

namespace gyre {

class ClientRegistry;
class ConnectionBudget;
struct Settings;

/// Decides whether a request to a client endpoint may connect: it checks the origin and the node's
/// connection limits, and adds the CORS headers.
///
/// Threads: any loop, except where marked. Ownership: borrows its arguments.
class ClientAdmission {
 public:
  ClientAdmission(const Reloadable<Settings>& settings, const ClientRegistry& clients,
                  const ConnectionBudget& budget, const Clock& clock)
      : settings_{settings}, clients_{clients}, budget_{budget}, clock_{clock} {}

  /// Refuses all further clients. Any thread.
  void close() { closed_ = true; }
  bool closed() const { return closed_; }

  /// Returns a 403 if the request comes from a page that may not connect, or if an untrusted peer
  /// sets client.user_id_http_header. Returns a 400 if that header is repeated.
  std::optional<HttpResponse> check_sender(const HttpRequest& request, EndpointKind endpoint) const;

  /// Returns a 503 after close(), or if the node is at its limit on connected clients, on pending
  /// clients or on the connection rate.
  std::optional<HttpResponse> check_limits();

  /// The part of check_limits() that depends on the node's descriptors and memory. A route whose
  /// request has a body checks again after the body, because many clients may have connected since.
  std::optional<HttpResponse> check_capacity() const;

  /// A route that runs check_sender(), check_limits() and then `check`, and adds the CORS headers.
  /// The caller adds the handler.
  Route route(EndpointKind endpoint, Route::Check check);

  /// Lets the page read the response, unless this class refused the request. Only for routes that
  /// call check_sender() first.
  static void add_cors(const HttpRequest& request, HttpResponse& response);

  RequestIdentity request_identity_of(const HttpRequest& request) const;

 private:
  bool take_rate_token(std::int64_t per_second);

  const Reloadable<Settings>& settings_;
  const ClientRegistry& clients_;
  const ConnectionBudget& budget_;
  const Clock& clock_;
  std::atomic<bool> closed_ = false;

  std::mutex rate_mutex_;
  // Each connection moves this on by 1/N of a second, up to one second ahead.
  TimePoint rate_used_until_;
};

}  // namespace gyre
