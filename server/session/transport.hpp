#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "proto/messages.hpp"
#include "server/hub/encoding.hpp"
#include "writer/writer.hpp"

namespace gyre {

/// What the HTTP request that opened a connection says about its client.
struct Greeting {
  std::string user;  ///< Who it is if nothing else says so. Empty: nobody.
  std::vector<std::pair<std::string, std::string>> headers;  ///< Those that some proxy passes on.
};

/// How a transport differs, as far as the protocol can tell.
struct TransportTraits {
  Dialect dialect = Dialect::json;
  bool pings = true;             ///< False: it keeps the connection alive by its own means.
  bool disconnect_push = false;  ///< A close is announced by a push.
  bool emulated = false;         ///< Commands come through the emulation endpoint.
};

/// What a session needs of its connection besides the writer. No call may destroy the session.
class Transport {
 public:
  /// A literal: its section of the configuration. Also asked while the session is being made.
  virtual std::string_view name() const = 0;

  /// The last call: close the writer, then the connection.
  virtual void close(const proto::Disconnect& why, Writer::Pending pending) = 0;

  /// The session accepts input. It may have done so before.
  virtual void resume_input() = 0;

  /// Whether the peer has hung up without close() having been called yet.
  virtual bool peer_left() const { return false; }

  /// The connect result is about to be queued.
  virtual void on_connected() {}
  /// After the error reply; on a one-way transport, before the close that stands for it.
  virtual void on_connect_error(const proto::Error& /*error*/) {}

  /// The secret by which the emulation endpoint or the server API can address the connection.
  virtual std::string_view session_id() const { return {}; }

 protected:
  ~Transport() = default;
};

}  // namespace gyre
