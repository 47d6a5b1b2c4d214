#include "server/client/keep_alive.hpp"

#include <algorithm>

namespace gyre {

void KeepAlive::start() {
  if (!sends_pings()) return;
  Loop& loop = owner_.loop();
  loop.schedule(timer_, Loop::aligned(loop.now() + loop.jittered(ping_interval_), ping_interval_));
}

bool KeepAlive::on_pong() {
  if (unanswered_ == 0) return false;
  if (--unanswered_ == 0) {
    latency_ms_ = static_cast<std::int32_t>(since_ping() / std::chrono::milliseconds{1});
  }
  renew_deadline();
  return true;
}

void KeepAlive::resume() {
  --suspensions_;
  if (awaits_pong()) renew_deadline();
}

void KeepAlive::extend_deadline() {
  pong_due_ = owner_.loop().now() + pong_timeout_;
  set_timer();
}

void KeepAlive::renew_deadline() {
  pong_due_ = owner_.loop().now() + pong_timeout_;
  if (timer_.pending()) set_timer();
}

void KeepAlive::set_timer() {
  owner_.loop().schedule(timer_, awaits_pong() ? std::min(pong_due_, ping_due()) : ping_due());
}

void KeepAlive::on_timer() {
  const TimePoint now = owner_.loop().now();
  if (awaits_pong() && now >= pong_due_) return owner_.on_pong_timeout();
  if (now < ping_due()) return set_timer();

  if (unanswered_ == 0) pong_due_ = now + pong_timeout_;
  ++unanswered_;
  next_ping_ = now + ping_interval_;
  set_timer();
  owner_.send_ping();
}

}  // namespace gyre
