#include "server/session/keep_alive.hpp"

namespace gyre {

void KeepAlive::start() {
  if (sends_pings()) loop_.schedule(timer_, loop_.jittered(config_.ping_interval));
}

bool KeepAlive::on_pong() {
  if (!unanswered_) {
    if (excused_ == 0) return false;
    --excused_;
    return true;
  }
  unanswered_ = false;
  const Duration latency = loop_.now() - (next_ping_ - config_.ping_interval);
  latency_ms_ = static_cast<std::int32_t>(latency / std::chrono::milliseconds{1});
  if (timer_.pending()) loop_.schedule(timer_, next_ping_);
  return true;
}

void KeepAlive::resume() {
  --suspensions_;
  if (awaits_pong() && timer_.pending()) loop_.schedule(timer_, config_.pong_timeout);
}

bool KeepAlive::excuse() {
  if (excused_ == (1U << kExcusedBits) - 1) return false;
  ++excused_;
  unanswered_ = false;
  loop_.schedule(timer_, next_ping_);
  return true;
}

void KeepAlive::on_timer() {
  if (awaits_pong()) {
    return suspensions_ > 0 ? loop_.schedule(timer_, config_.pong_timeout) : on_silence_();
  }
  unanswered_ = true;
  next_ping_ = loop_.now() + config_.ping_interval;
  loop_.schedule(timer_, expects_pongs() ? config_.pong_timeout : config_.ping_interval);
  send_ping_();
}

}  // namespace gyre
