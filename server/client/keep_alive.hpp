#pragma once

#include <cstdint>

#include "config/sections/client.hpp"
#include "server/runtime/loop.hpp"

namespace gyre {

/// Calls `send_ping` every `client.ping_interval`, and `on_timeout` when a pong is overdue.
///
/// Threads: its loop's. Ownership: borrows the loop.
class KeepAlive {
 public:
  /// If `on_timeout` is empty, no pong is expected.
  KeepAlive(Loop& loop, const config::Client& config, Waker send_ping, Waker on_timeout)
      : loop_{loop},
        ping_interval_{config.ping_interval},
        pong_timeout_{config.pong_timeout},
        send_ping_{send_ping},
        on_timeout_{on_timeout} {}

  bool sends_pings() const { return ping_interval_.count() > 0; }
  bool expects_pongs() const { return on_timeout_ && pong_timeout_.count() > 0; }

  void start();
  void stop() { timer_.cancel(); }

  /// Returns false if no ping was waiting for a pong.
  bool on_pong();

  Duration since_ping() const { return loop_.now() - (next_ping_ - ping_interval_); }

  /// How long the last ping took to be answered. Negative if none has been answered yet.
  std::int32_t latency_ms() const { return latency_ms_; }

  /// Suspends the pong deadline while the server is not reading input. Pings go on, since a client
  /// disconnects without them. After the last resume() the peer has the whole timeout again.
  void suspend() { ++suspensions_; }
  void resume();

  /// Gives the peer another `client.pong_timeout`. Only `on_timeout` may call it.
  void extend_deadline();

 private:
  bool awaits_pong() const { return unanswered_ > 0 && suspensions_ == 0 && expects_pongs(); }
  TimePoint ping_due() const { return Loop::aligned(next_ping_, ping_interval_); }
  void renew_deadline();
  void set_timer();
  void on_timer();

  Loop& loop_;
  const Duration ping_interval_;
  const Duration pong_timeout_;
  const Waker send_ping_;
  const Waker on_timeout_;
  Timer timer_{Waker::to<&KeepAlive::on_timer>(*this)};
  TimePoint next_ping_;
  TimePoint pong_due_;
  std::int32_t latency_ms_ = -1;
  std::uint32_t suspensions_ = 0;
  std::uint32_t unanswered_ = 0;
};

}  // namespace gyre
