#pragma once

#include <atomic>
#include <string>

#include "server/http/connections.hpp"
#include "server/http/router.hpp"
#include "server/node/core.hpp"
#include "server/transport/client_admission.hpp"

namespace gyre {

/// The routes of a node's transports, API and admin page, and the connections that use them. It
/// opens no socket itself: the server's listeners, or the fuzzer, hand sockets to it.
///
/// Threads: as NodeCore. Ownership: borrows its arguments.
class Endpoints {
 public:
  Endpoints(const config::Config& config, LoopGroup& loops, NodeCore& core);

  /// Call it once, before the loops run.
  void add_routes(std::string node_name);

  /// The router of the external port.
  Router& external() { return external_; }
  /// The router of the internal port, or of the external one if there is no internal port.
  Router& internal() { return config_.http_server.has_internal_listener() ? internal_ : external_; }

  Connections& connections() { return connections_; }

  // Any thread.

  void refuse_new_clients() { admission_.close(); }
  bool refuses_new_clients() const { return admission_.closed(); }
  /// Tells the API's routes that the drain is over and the node is stopping.
  void mark_stopping() { stopping_ = true; }

 private:
  const config::Config& config_;
  NodeCore& core_;
  std::atomic<bool> stopping_ = false;
  Router external_;
  Router internal_;
  Connections connections_;
  ClientAdmission admission_;
};

}  // namespace gyre
