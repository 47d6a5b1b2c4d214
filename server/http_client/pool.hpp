#pragma once

#include <algorithm>
#include <cstddef>
#include <list>
#include <map>
#include <memory>

#include "server/http_client/request.hpp"
#include "server/net/outbound_connection.hpp"

namespace gyre {

/// The connections that wait for their next call.
///
/// Threads: the one that runs their context.
class ConnectionPool {
 public:
  static constexpr std::size_t kMaxPerOrigin = 256;
  static constexpr std::size_t kMaxInAll = 4096;

  ConnectionPool() = default;
  ConnectionPool(const ConnectionPool&) = delete;
  ConnectionPool& operator=(const ConnectionPool&) = delete;

  /// For all origins together. A lower limit closes none of those that it has.
  void set_limit(std::size_t count) { limit_ = std::min(count, kMaxInAll); }

  /// The one used last that is still open, so that those a burst left over expire; else null.
  std::shared_ptr<OutboundConnection> take(const Origin& origin);

  /// Keeps `connection` for at most `limit`, if there is room.
  void put(const Origin& origin, std::shared_ptr<OutboundConnection> connection, Duration limit);

 private:
  using Connections = std::list<std::shared_ptr<OutboundConnection>>;
  using Origins = std::map<Origin, Connections>;

  void remove(Origins::iterator origin, Connections::iterator place);

  Origins origins_;  // None is empty.
  std::size_t size_ = 0;
  std::size_t limit_ = kMaxInAll;
};

}  // namespace gyre
