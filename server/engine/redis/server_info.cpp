#include "server/engine/redis/server_info.hpp"

#include "server/engine/redis/resp.hpp"

namespace gyre::redis {
namespace {

// Each replica has a line such as "slave0:ip=10.0.0.6,port=6379,state=online,offset=14,lag=0".
std::size_t count_replicas_in_sync(std::string_view reply) {
  constexpr std::string_view kLag = ",lag=";
  std::size_t count = 0;
  for (std::size_t i = 0;; ++i) {
    const std::string_view replica = info_field(reply, "slave" + std::to_string(i));
    const std::size_t lag_at = replica.find(kLag);
    if (lag_at == std::string_view::npos) return count;
    const std::chrono::seconds lag{leading_number(replica.substr(lag_at + kLag.size()))};
    if (replica.find("state=online") != std::string_view::npos &&
        lag < ServerInfo::kMaxReplicaLag) {
      ++count;
    }
  }
}

}  // namespace

ServerInfo ServerInfo::parse(std::string_view reply) {
  const auto field = [reply](std::string_view name) { return info_field(reply, name); };
  const std::string_view policy = field("maxmemory_policy");
  // Dragonfly calls its policy "eviction".
  const bool evicts_any_key =
      field("maxmemory") != "0" && (policy.starts_with("allkeys-") || policy == "eviction");
  return {.run_id = std::string{field("run_id")},
          .replication_id = std::string{field("master_replid")},
          .promoted = field("master_replid2").find_first_not_of('0') != std::string_view::npos,
          .is_replica = field("role") == "slave" || field("role") == "replica",
          .replicas_in_sync = count_replicas_in_sync(reply),
          .policy_evicting_any_key = std::string{evicts_any_key ? policy : ""}};
}

}  // namespace gyre::redis
