#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "config/sections/events.hpp"
#include "server/auth/keys.hpp"
#include "server/events/event.hpp"
#include "server/events/event_metrics.hpp"
#include "server/http_client/client.hpp"
#include "server/runtime/async.hpp"

namespace gyre::events {

/// A longer `Retry-After` is cut to this, so that a mistaken one cannot stop events for days.
inline constexpr std::chrono::seconds kMaxRetryAfter{300};

/// The wait that the response's `Retry-After` asks for (RFC 9110, section 10.2.3), or zero if it
/// has no valid one. A date is measured from the response's own `Date`, since the two clocks may
/// differ, and from `unix_now` if there is none.
std::chrono::seconds retry_after(const HttpClient::Response& response, std::int64_t unix_now);

/// Posts to the backend's endpoint, following the Standard Webhooks specification. An outage is
/// logged when it begins and when it ends, and at most once a minute. If the backend starts later
/// than the node, there is no warning until more than the initial `reset` is waiting.
///
/// Threads: the loop's, on which `client` completes too. Ownership: borrows its arguments.
class Webhook {
 public:
  /// `config` has been validated.
  Webhook(const config::Events& config, Loop& loop, HttpClient& client,
          const BacklogGauge& backlog);

  /// Makes one attempt. Returns true if the backend accepted the batch.
  Async<bool> post(const EventBatch& batch);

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
  const BacklogGauge& backlog_;
  const HmacKey key_;
  const TlsContext tls_;

  std::optional<TimePoint> failing_since_;
  TimePoint retry_at_;
  TimePoint quiet_until_;
  bool outage_is_logged_ = false;
  bool has_delivered_ = false;
};

}  // namespace gyre::events
