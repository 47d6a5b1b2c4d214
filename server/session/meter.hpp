#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "proto/messages.hpp"
#include "server/hub/encoding.hpp"
#include "server/metrics/instruments.hpp"
#include "server/metrics/labels.hpp"

namespace gyre {

class KeepAlive;

/// Counts what one session does, under the labels that describe it. Four bytes.
///
/// Threads: the session's loop.
class SessionMeter {
 public:
  explicit SessionMeter(std::string_view transport)
      : transport_{metrics::transport_named(transport)} {}
  SessionMeter(const SessionMeter&) = delete;
  SessionMeter& operator=(const SessionMeter&) = delete;
  ~SessionMeter() { leave(); }

  metrics::Transport transport() const { return transport_; }

  /// With what the client has said of itself, if anything.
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
  /// The same for one that is encoded already.
  Packet counted(metrics::Frame frame, Packet packet) const;

  /// By 1 or -1.
  void add_subscriptions(int count) const;
  /// With nothing if the attempt failed.
  static void on_recovery(const std::optional<std::vector<proto::SharedPublication>>& missed);

 private:
  void leave();

  const metrics::Transport transport_;
  metrics::Provided name_ = metrics::Provided::no;
  metrics::Provided version_ = metrics::Provided::no;
  bool connected_ = false;
};

}  // namespace gyre
