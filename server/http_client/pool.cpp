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
                         Duration timeout) {
  if (size_ >= limit_) return;
  const auto entry = origins_.try_emplace(origin).first;
  IdleList& connections = entry->second;
  if (connections.size() == kMaxPerOrigin) return;
  const auto position = connections.insert(connections.begin(), std::move(connection));
  ++size_;
  (*position)->begin_idle(timeout, [this, entry, position] { remove(entry, position); });
}

void ConnectionPool::remove(Origins::iterator origin, IdleList::iterator position) {
  origin->second.erase(position);
  if (origin->second.empty()) origins_.erase(origin);
  --size_;
}

}  // namespace gyre
