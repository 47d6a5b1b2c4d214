#pragma once

#include <cstddef>

#include "config/config.hpp"
#include "config/schema/report.hpp"
#include "server/net/connection_budget.hpp"

namespace gyre {

/// The limits that follow from a node's configuration, its descriptor limit and memory_limit().
struct NodeLimits {
  /// Throws, with a line for the operator, if `descriptor_limit` leaves no room for clients.
  NodeLimits(const config::Config& config, std::size_t loops, std::size_t descriptor_limit);

  /// Logs the limits, and warns of options that ask for more than the node has.
  void log(const config::Config& config) const;

  std::size_t descriptors;
  std::size_t history_bytes;
  std::size_t map_bytes;  ///< Zero if the node keeps no maps in memory.
  std::size_t queue_bytes;
  ConnectionLimits connections;
  /// With this many accepted sockets open, a port stops accepting until some close.
  std::size_t max_sockets = 0;
  std::size_t max_sockets_for_internal_port = 0;
  std::size_t backend_calls;  ///< The descriptors set aside for calls to the backend.
  std::size_t idle_backend_connections_per_loop = 0;
  bool clients_are_limited_by_memory = false;
};

/// Lowers each `max_concurrent_calls` that is not set, if together those proxies could take more
/// than their share of the descriptors. Each change is a note in `report`.
void fit_proxy_calls(config::Config& config, std::size_t descriptors, config::Report& report);

}  // namespace gyre
