#pragma once

#include <cstdint>

#include "config/sections/client.hpp"
#include "server/runtime/loop.hpp"

namespace gyre {

/// Has a ping sent every `ping_interval`, and notices when one goes unanswered.
///
/// Threads: its loop's. Ownership: borrows all it is given.
class KeepAlive {
 public:
  /// With no `on_silence`, no pong is expected.
  KeepAlive(Loop& loop, const config::Client& config, Waker send_ping, Waker on_silence)
      : loop_{loop}, config_{config}, send_ping_{send_ping}, on_silence_{on_silence} {}

  bool sends_pings() const { return config_.ping_interval.count() > 0; }
  bool expects_pongs() const { return on_silence_ && config_.pong_timeout.count() > 0; }

  void start();
  void stop() { timer_.cancel(); }

  /// False if no ping was waiting for it.
  bool on_pong();

  Duration since_ping() const { return loop_.now() - (next_ping_ - config_.ping_interval); }

  /// How long the last ping took to be answered. Negative: none has been.
  std::int32_t latency_ms() const { return latency_ms_; }

  /// While we are not reading, the pong may well have been sent. Pings go on, since a client leaves
  /// without them. After the last resume() the peer has its whole time again.
  void suspend() { ++suspensions_; }
  void resume();

  /// For `on_silence` to call: gives the peer another `pong_timeout`.
  void extend_deadline();

 private:
  bool awaits_pong() const { return unanswered_ > 0 && suspensions_ == 0 && expects_pongs(); }
  void renew_deadline();
  void set_timer();
  void on_timer();

  Loop& loop_;
  const config::Client& config_;
  const Waker send_ping_;
  const Waker on_silence_;
  Timer timer_{Waker::to<&KeepAlive::on_timer>(*this)};
  TimePoint next_ping_;
  TimePoint pong_due_;
  std::int32_t latency_ms_ = -1;
  std::uint32_t suspensions_ = 0;
  std::uint32_t unanswered_ = 0;
};

}  // namespace gyre
