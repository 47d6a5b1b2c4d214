#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "proto/messages.hpp"
#include "server/hub/encoding.hpp"
#include "server/metrics/instruments.hpp"
#include "server/metrics/labels.hpp"

namespace gyre {

class KeepAlive;

/// Records the metrics of one client, under the labels that describe it. It takes four bytes.
///
/// Threads: the client's loop.
class ClientMeter {
 public:
  explicit ClientMeter(std::string_view transport)
      : transport_{metrics::transport_named(transport)} {}
  ClientMeter(const ClientMeter&) = delete;
  ClientMeter& operator=(const ClientMeter&) = delete;
  ~ClientMeter() { count_as_closed(); }

  metrics::Transport transport() const { return transport_; }

  /// The arguments are from the connect command, and may be empty.
  void on_connected(std::string_view name, std::string_view version);
  void on_close(const proto::Disconnect& why);
  void on_close_frame(const proto::Disconnect& why) const;

  void on_command(const proto::Command& command, std::size_t bytes) const;
  void on_pong(const KeepAlive& keep_alive) const;
  static void on_executed(const proto::Command& command, metrics::Stopwatch since_start);

  /// These encode a message for the client, and count it unless that fails.
  Packet encode(Dialect dialect, const proto::Reply& reply) const;
  Packet encode(Dialect dialect, proto::Push push) const;
  Packet encode(Dialect dialect, const proto::Command& refused, const proto::Error& error) const;
  /// Counts a message that is encoded already, and returns it.
  Packet counted(metrics::Frame frame, Packet packet) const;

  /// `count` is 1 or -1.
  void add_subscriptions(int count) const;
  /// `publications` is the number recovered, and is unset if the attempt failed.
  static void on_recovery(std::optional<std::size_t> publications);

 private:
  void count_as_closed();

  const metrics::Transport transport_;
  metrics::Provided name_ = metrics::Provided::no;
  metrics::Provided version_ = metrics::Provided::no;
  bool connected_ = false;
};

}  // namespace gyre
