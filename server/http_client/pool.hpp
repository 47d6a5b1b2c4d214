#pragma once

#include <algorithm>
#include <cstddef>
#include <list>
#include <map>
#include <memory>

#include "server/http_client/request.hpp"
#include "server/net/outbound_connection.hpp"

namespace gyre {

/// Idle keep-alive connections, by origin.
///
/// Threads: the one that runs their context.
class ConnectionPool {
 public:
  static constexpr std::size_t kMaxPerOrigin = 256;
  static constexpr std::size_t kMaxTotal = 4096;

  ConnectionPool() = default;
  ConnectionPool(const ConnectionPool&) = delete;
  ConnectionPool& operator=(const ConnectionPool&) = delete;

  /// Limits all origins together. Lowering the limit closes no connection.
  void set_limit(std::size_t count) { limit_ = std::min(count, kMaxTotal); }

  /// Returns the most recently used connection that is still open, or null. That order lets the
  /// surplus from a burst expire.
  std::shared_ptr<OutboundConnection> take(const Origin& origin);

  /// Keeps `connection` for at most `timeout`, if there is room.
  void put(const Origin& origin, std::shared_ptr<OutboundConnection> connection, Duration timeout);

 private:
  using IdleList = std::list<std::shared_ptr<OutboundConnection>>;
  using Origins = std::map<Origin, IdleList>;

  void remove(Origins::iterator origin, IdleList::iterator position);

  Origins origins_;  // No list is empty.
  std::size_t size_ = 0;
  std::size_t limit_ = kMaxTotal;
};

}  // namespace gyre
