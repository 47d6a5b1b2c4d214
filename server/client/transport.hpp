#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "proto/messages.hpp"
#include "server/hub/encoding.hpp"
#include "writer/writer.hpp"

namespace gyre {

struct CommandError;

/// What the HTTP request that opened a connection says about its client.
struct RequestIdentity {
  std::string user;  ///< From `client.user_id_http_header`. A token or the backend overrides it.
  std::vector<std::pair<std::string, std::string>> headers;  ///< Those that a proxy forwards.
};

/// The differences between transports that matter to the protocol.
struct TransportTraits {
  Dialect dialect = Dialect::json;
  bool pings = true;             ///< False if the transport has pings of its own.
  bool disconnect_push = false;  ///< A close is announced by a push.
  bool emulated = false;         ///< Commands come through the emulation endpoint.
};

/// What a client needs of its connection besides the writer. No call may destroy the client.
class Transport {
 public:
  /// The name of its configuration section, as a literal. Called while the client is constructed.
  virtual std::string_view name() const = 0;

  /// Must close the writer, and then the connection.
  virtual void close(const proto::Disconnect& why, Writer::Pending pending) = 0;

  /// Says that the session accepts input. It may be called when nothing has changed.
  virtual void resume_input() = 0;

  /// Whether the peer has hung up without close() having been called yet.
  virtual bool peer_left() const { return false; }

  /// During the connect: the position from which the connection itself asks to recover a channel,
  /// whatever the connect request says. What it has missed is then replayed, and a gap is an event.
  virtual std::optional<proto::StreamPosition> resume_position(std::string_view /*channel*/,
                                                               bool /*is_recoverable*/) const {
    return std::nullopt;
  }
  /// The client is about to be told of a subscription. `position` is where it then stands, and is
  /// unset unless it is recoverable.
  virtual void on_subscribe(std::string_view /*channel*/,
                            const std::optional<proto::StreamPosition>& /*position*/) {}

  /// The connect result is about to be queued.
  virtual void on_connected() {}
  /// The connect has failed, and the client has not been told yet.
  virtual void on_connect_failed(const CommandError& /*error*/) {}
  /// Called after the error reply or, on a one-way transport, before the close that replaces it.
  virtual void on_connect_error(const proto::Error& /*error*/) {}

  /// The secret by which the emulation endpoint or the server API can address the connection.
  virtual std::string_view session_id() const { return {}; }

 protected:
  ~Transport() = default;
};

}  // namespace gyre
