#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "config/sections/events.hpp"
#include "server/events/counters.hpp"
#include "server/events/event.hpp"
#include "server/http_client/client.hpp"
#include "server/runtime/async.hpp"

namespace gyre::events {

/// The backend's endpoint, called as the Standard Webhooks specification says. An outage costs the
/// log two lines, and outages are logged at most once a minute. A backend that starts later than
/// the node is no cause for a warning until it misses more than the `reset` of that start.
///
/// Threads: the loop's, on which `client` completes too. Ownership: borrows its arguments.
class Webhook {
 public:
  /// `config` has been validated.
  Webhook(const config::Events& config, Loop& loop, HttpClient& client, const Backlog& backlog);

  /// One attempt. True if the backend has the batch.
  Async<bool> post(const Batch& batch);

  /// How long every attempt has been failing.
  Duration outage() const { return failing_since_ ? loop_.now() - *failing_since_ : Duration{}; }

  /// How much longer the backend has asked not to be called, by `Retry-After`.
  Duration requested_wait() const { return std::max(retry_at_ - loop_.now(), Duration{}); }
  void forget_requested_wait() { retry_at_ = {}; }

 private:
  HttpClient::Request request_for(const std::string& body) const;
  void on_success();
  void on_failure(const std::string& cause);

  const config::Events& config_;
  Loop& loop_;
  HttpClient& client_;
  const Backlog& backlog_;
  const std::string key_;
  const TlsContext tls_;

  std::optional<TimePoint> failing_since_;
  TimePoint retry_at_;
  TimePoint quiet_until_;
  bool outage_is_logged_ = false;
  bool has_delivered_ = false;
};

}  // namespace gyre::events
