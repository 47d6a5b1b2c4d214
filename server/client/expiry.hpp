#pragma once

#include <cstdint>
#include <string_view>

#include "proto/messages.hpp"
#include "server/runtime/async.hpp"
#include "server/runtime/lazy_timer.hpp"

namespace gyre {

class Client;
class Proxy;
class Subscription;

/// The `expires` and `ttl` that a client is told for `expire_at`. Both arguments are Unix seconds,
/// and an `expire_at` of 0 means never. The result is at most a year.
proto::Refresh time_to_live(std::int64_t expire_at, std::int64_t now);

/// Ends a connection that does not connect in time, and a connection or a subscription that has
/// expired. If there is a refresh proxy, it first asks the backend for an extension.
///
/// Threads: the client's loop. Ownership: the client's.
class Expiry {
 public:
  /// Gives the client `client.stale_close_delay` to connect.
  explicit Expiry(Client& client);

  /// While the client's input waits for the server, missing that deadline is not its own fault.
  void set_input_waiting(bool is_waiting) { is_input_waiting_ = is_waiting; }

  /// Replaces the connection's deadline, and returns what the client may be told of it.
  proto::Refresh set(std::int64_t expire_at);
  void stop() { deadline_.cancel(); }

  /// Calls Subscription::tick(), unless the subscription has expired and must end instead.
  void tick_or_expire(Subscription& subscription);

 private:
  Timer& deadline() { return deadline_.get<&Expiry::on_deadline>(*this); }
  void on_deadline();
  void expire(Subscription& subscription, std::string_view reason);
  Async<> refresh_connection(Proxy& proxy);
  Async<> refresh_subscription(Proxy& proxy, Subscription& expired);

  Client& client_;
  LazyTimer deadline_;
  bool is_queued_ = false;  // The deadline has passed, and now waits in the queue for Work::close.
  bool is_input_waiting_ = false;
};

}  // namespace gyre
