#pragma once

#include <chrono>
#include <optional>

#include "server/events/webhook.hpp"

namespace gyre::events {

/// Posts one batch, and retries until the backend accepts it. No attempt starts during a
/// `Retry-After`, whichever of the webhook's senders received it.
///
/// Threads: the loop's. Ownership: borrows its arguments.
class WebhookSender {
 public:
  /// The delay after a failure doubles from the minimum to the maximum. Jitter takes off up to
  /// half.
  static constexpr std::chrono::milliseconds kMinRetryDelay{200};
  static constexpr std::chrono::seconds kMaxRetryDelay{5};
  /// The longest outage that a stopping node waits for.
  static constexpr std::chrono::seconds kMaxOutageAtShutdown{5};

  /// `on_delivered` may call send().
  WebhookSender(Loop& loop, Webhook& webhook, Task on_delivered);

  bool busy() const { return batch_.has_value(); }
  /// Only if not busy().
  void send(EventBatch batch);
  void abandon();

  /// Tries at once, even during a `Retry-After`, since the events would otherwise be lost. Later
  /// retries use the minimum delay.
  void begin_shutdown();
  /// Whether it has failed during shutdown, in an outage that is too long to wait for.
  bool has_given_up() const { return given_up_; }

 private:
  void begin_attempt() { attempt_ = attempt(); }
  Async<> attempt();

  Loop& loop_;
  Webhook& webhook_;
  const Task on_delivered_;

  std::optional<EventBatch> batch_;
  Duration retry_delay_ = kMinRetryDelay;
  bool shutting_down_ = false;
  bool given_up_ = false;
  Timer next_attempt_{Waker::to<&WebhookSender::begin_attempt>(*this)};
  Async<> attempt_;
};

}  // namespace gyre::events
