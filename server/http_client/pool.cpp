#include "server/http_client/pool.hpp"

namespace gyre {

std::shared_ptr<OutboundConnection> ConnectionPool::take(const Origin& origin) {
  for (auto found = origins_.find(origin); found != origins_.end(); found = origins_.find(origin)) {
    std::shared_ptr<OutboundConnection> connection = found->second.front();
    remove(found, found->second.begin());
    if (connection->end_idle()) return connection;
  }
  return nullptr;
}

void ConnectionPool::put(const Origin& origin, std::shared_ptr<OutboundConnection> connection,
                         Duration limit) {
  if (size_ >= limit_) return;
  const auto entry = origins_.try_emplace(origin).first;
  Connections& connections = entry->second;
  if (connections.size() == kMaxPerOrigin) return;
  const auto place = connections.insert(connections.begin(), std::move(connection));
  ++size_;
  (*place)->begin_idle(limit, [this, entry, place] { remove(entry, place); });
}

void ConnectionPool::remove(Origins::iterator origin, Connections::iterator place) {
  origin->second.erase(place);
  if (origin->second.empty()) origins_.erase(origin);
  --size_;
}

}  // namespace gyre
