#include "server/events/webhook_sender.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

namespace gyre::events {

WebhookSender::WebhookSender(Loop& loop, Webhook& webhook, Task on_delivered)
    : loop_{loop}, webhook_{webhook}, on_delivered_{std::move(on_delivered)} {}

void WebhookSender::send(EventBatch batch) {
  assert(!busy());
  batch_ = std::move(batch);
  retry_delay_ = kMinRetryDelay;
  loop_.defer(next_attempt_);
}

void WebhookSender::abandon() {
  next_attempt_.cancel();
  attempt_ = {};
  batch_.reset();
}

void WebhookSender::begin_shutdown() {
  shutting_down_ = true;
  webhook_.forget_requested_wait();
  if (busy() && !attempt_.running()) loop_.schedule(next_attempt_, Duration{});
}

Async<> WebhookSender::attempt() {
  if (!batch_) co_return Done{};
  if (const Duration wait = webhook_.requested_wait(); wait > Duration{}) {
    given_up_ = shutting_down_ && webhook_.outage() + wait >= kMaxOutageAtShutdown;
    loop_.schedule(next_attempt_, wait);
    co_return Done{};
  }
  auto posting = webhook_.post(*batch_);
  const bool delivered = co_await posting;
  given_up_ = !delivered && shutting_down_ && webhook_.outage() >= kMaxOutageAtShutdown;
  if (delivered) {
    batch_.reset();
    on_delivered_();
  } else {
    loop_.schedule(next_attempt_, loop_.jittered(shutting_down_ ? kMinRetryDelay : retry_delay_));
    retry_delay_ = std::min<Duration>(2 * retry_delay_, kMaxRetryDelay);
  }
  co_return Done{};
}

}  // namespace gyre::events
