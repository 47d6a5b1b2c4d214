#pragma once

#include <cstdint>

#include "config/sections/client.hpp"
#include "server/runtime/loop.hpp"

namespace gyre {

/// Has its owner send a ping every `client.ping_interval`, and tells it when a pong is overdue.
///
/// Threads: its loop's. Ownership: borrows the owner.
class KeepAlive {
 public:
  class Owner {
   public:
    virtual Loop& loop() const = 0;
    virtual void send_ping() = 0;
    virtual void on_pong_timeout() = 0;

   protected:
    ~Owner() = default;
  };

  KeepAlive(Owner& owner, const config::Client& config, bool expects_pongs)
      : owner_{owner},
        ping_interval_{config.ping_interval},
        pong_timeout_{expects_pongs ? config.pong_timeout : Duration{}} {}

  bool sends_pings() const { return ping_interval_.count() > 0; }
  bool expects_pongs() const { return pong_timeout_.count() > 0; }

  void start();
  void stop() { timer_.cancel(); }

  /// Returns false if no ping was waiting for a pong.
  bool on_pong();

  Duration since_ping() const { return owner_.loop().now() - (next_ping_ - ping_interval_); }

  /// How long the last ping took to be answered. Negative if none has been answered yet.
  std::int32_t latency_ms() const { return latency_ms_; }

  /// Suspends the pong deadline while the server is not reading input. Pings go on, since a client
  /// disconnects without them. After the last resume() the peer has the whole timeout again.
  void suspend() { ++suspensions_; }
  void resume();

  /// Gives the peer another `client.pong_timeout`. Only on_pong_timeout() may call it.
  void extend_deadline();

 private:
  bool awaits_pong() const { return unanswered_ > 0 && suspensions_ == 0 && expects_pongs(); }
  TimePoint ping_due() const { return Loop::aligned(next_ping_, ping_interval_); }
  void renew_deadline();
  void set_timer();
  void on_timer();

  Owner& owner_;
  const Duration ping_interval_;
  const Duration pong_timeout_;
  Timer timer_{Waker::to<&KeepAlive::on_timer>(*this)};
  TimePoint next_ping_;
  TimePoint pong_due_;
  std::int32_t latency_ms_ = -1;
  std::uint32_t suspensions_ = 0;
  std::uint32_t unanswered_ = 0;
};

}  // namespace gyre
