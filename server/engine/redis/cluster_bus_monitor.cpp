#include "server/engine/redis/cluster_bus_monitor.hpp"

#include <algorithm>
#include <utility>

namespace gyre::redis {
namespace {

// CLUSTER LINKS describes a link as a list of names, each followed by its value.
Value property_of(Value link, std::string_view name) {
  for (std::size_t i = 0; i < link.size(); i += 2) {
    if (link[i].text() == name) return link[i + 1];
  }
  return Value{};
}

}  // namespace

Async<bool> ClusterBusMonitor::has_reconnected_link(RedisConnection& server,
                                                    std::vector<std::string> master_ids) {
  if (std::exchange(server_, server.endpoint()) != server.endpoint()) created_.clear();
  std::erase_if(created_, [&](const auto& link) {
    return std::ranges::find(master_ids, link.first) == master_ids.end();
  });

  auto asking = server.ask({"CLUSTER", "LINKS"});
  const EngineResult<Reply> links = co_await asking;
  bool found = false;
  for (std::size_t i = 0; links && i < links->size(); ++i) {
    const Value link = (*links)[i];
    if (property_of(link, "direction").text() != "from") continue;
    const std::int64_t created = property_of(link, "create-time").integer();
    const auto known = created_.try_emplace(std::string{property_of(link, "node").text()}, created);
    if (std::exchange(known.first->second, created) != created) found = true;
  }
  co_return found;
}

}  // namespace gyre::redis
