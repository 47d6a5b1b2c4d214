#include "server/node/limits.hpp"

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <utility>

#include "config/loader/in_use.hpp"
#include "server/auth/jwks_cache.hpp"
#include "server/runtime/log.hpp"
#include "server/runtime/memory_shares.hpp"

namespace gyre {
namespace {

// Descriptors.

// The standard streams, the listeners, the log, SQLite, NATS, and the files of a reload or a ban.
constexpr std::size_t kProcessDescriptors = 32;
constexpr std::size_t kLoopDescriptors = 5;  // Two of epoll, eventfd, timerfd and io_uring.
// The master, the feed and the sentinels, and their replacements during a failover.
constexpr std::size_t kRedisShardDescriptors = 8;
// A Cluster takes one more for each master, and how many it has is not known in advance.
constexpr std::size_t kRedisClusterDescriptors = 64;
constexpr std::size_t kWebhookCalls = 2;

// These are divisors of the descriptor limit.
constexpr std::size_t kDefaultProxyCallsDivisor = 8;
constexpr std::size_t kBackendCallsDivisor = 2;
constexpr std::size_t kIdleBackendDivisor = 16;
constexpr std::size_t kReserveDivisor = 8;

constexpr std::size_t kLargestReserve = 512;
constexpr std::size_t kReservePerLoop = 4;
constexpr std::size_t kKeptForInternalPort = 8;

// Memory: a connection with a few subscriptions, with the kernel's part of its socket.

constexpr std::size_t kPlainConnectionBytes = 10 << 10;
constexpr std::size_t kTlsConnectionBytes = 28 << 10;

std::size_t saturating_subtract(std::size_t total, std::size_t taken) {
  return total - std::min(total, taken);
}

std::size_t redis_descriptors(const config::Config& config) {
  std::size_t count = 0;
  for (const config::Redis* redis : std::initializer_list<const config::Redis*>{
           &config.engine.redis, &config.broker.redis, &config.presence_manager.redis,
           &config.map_broker.redis, &config.client.rate_limit.redis_user_command.redis}) {
    for (const config::RedisShard& shard : redis->shards) {
      const bool is_cluster = shard.kind == config::RedisShard::Kind::cluster;
      count += is_cluster ? kRedisClusterDescriptors : kRedisShardDescriptors;
    }
  }
  return count;
}

std::size_t max_proxy_calls(const config::Config& config) {
  std::size_t calls = 0;
  for (const auto& [key, proxy, used] : config::proxies_of(config)) {
    if (used) calls += static_cast<std::size_t>(proxy->max_concurrent_calls);
  }
  return calls;
}

// Each URL has one fetch at a time, and a template stands for many URLs.
std::size_t max_key_fetches(const config::Token& token) {
  if (token.jwks_public_endpoint.empty()) return 0;
  return token.jwks_public_endpoint.find("{{") == std::string::npos ? 1 : JwksCache::kMaxUrls;
}

std::size_t max_backend_calls(const config::Config& config) {
  const config::SubscriptionToken& subscription = config.client.subscription_token;
  return max_proxy_calls(config) + max_key_fetches(config.client.token) +
         (subscription.enabled ? max_key_fetches(subscription) : 0) +
         (config.events.enabled ? kWebhookCalls : 0);
}

std::size_t bytes_for_maps(const config::Config& config) {
  const bool in_redis = config::map_storage_of(config).type == config::EngineType::redis;
  if (in_redis || !config::has_maps(config.channel)) return 0;
  return memory_shares::kMaps.unless_set(config.channel.map_memory_limit);
}

std::size_t bytes_besides_connections(const NodeLimits& limits) {
  return limits.history_bytes + limits.map_bytes + limits.queue_bytes +
         memory_shares::kSendBuffers.bytes() + limits.connections.api_body_bytes +
         limits.connections.input_bytes;
}

std::size_t budgeted_bytes() { return memory_limit() / 100 * memory_shares::kBudgetedPercent; }

std::size_t clients_that_fit_in_memory(const config::Config& config, const NodeLimits& limits) {
  // If the options take more memory than there is, clients still get a quarter, and log() warns.
  const std::size_t bytes = std::max(
      saturating_subtract(budgeted_bytes(), bytes_besides_connections(limits)), memory_limit() / 4);
  const std::size_t fitting =
      bytes / (config.http_server.tls.enabled ? kTlsConnectionBytes : kPlainConnectionBytes);
  // client.connection_limit takes precedence. The extra eighth is for clients that are connecting
  // or closing, which that option does not count.
  const auto wanted = static_cast<std::size_t>(config.client.connection_limit);
  return std::max(fitting, wanted + wanted / 8);
}

}  // namespace

NodeLimits::NodeLimits(const config::Config& config, std::size_t loops,
                       std::size_t descriptor_limit)
    : descriptors{descriptor_limit},
      history_bytes{memory_shares::kHistory.unless_set(config.channel.history_memory_limit)},
      map_bytes{bytes_for_maps(config)},
      queue_bytes{memory_shares::kClientQueues.unless_set(config.client.total_queue_max_size)},
      connections{.reserve = std::min(descriptors / kReserveDivisor, kLargestReserve) +
                             kReservePerLoop * loops,
                  .pending = static_cast<std::size_t>(config.client.pending_connection_limit),
                  .input_bytes = memory_shares::kUnfinishedInput.bytes(),
                  .api_body_bytes = memory_shares::kApiBodies.bytes()},
      backend_calls{std::min(max_backend_calls(config), descriptors / kBackendCallsDivisor)} {
  idle_backend_connections_per_loop =
      std::min(backend_calls, std::max<std::size_t>(descriptors / kIdleBackendDivisor / loops, 1));
  const std::size_t not_accepted = kProcessDescriptors + kLoopDescriptors * loops +
                                   redis_descriptors(config) + backend_calls +
                                   idle_backend_connections_per_loop * loops;
  // A new socket is accepted before the one that it evicts is closed.
  const std::size_t overlap = connections.reserve / 4;
  const std::size_t kept = not_accepted + connections.reserve + overlap + kKeptForInternalPort;
  if (descriptors <= kept) {
    throw std::runtime_error{"the descriptor limit of " + std::to_string(descriptors) +
                             " leaves no room for clients; raise it with `ulimit -n " +
                             std::to_string(std::max<std::size_t>(2 * kept, 4096)) + "`"};
  }

  const std::size_t by_memory = clients_that_fit_in_memory(config, *this);
  clients_are_limited_by_memory = by_memory < descriptors - kept;
  connections.clients = std::min(by_memory, descriptors - kept);
  max_sockets = connections.clients + connections.reserve + overlap;
  max_sockets_for_internal_port = max_sockets + kKeptForInternalPort;
}

void NodeLimits::log(const config::Config& config) const {
  log::info(
      "limits",
      {{"memory", memory_limit()},
       {"history", history_bytes},
       {"maps", map_bytes},
       {"client_queues", queue_bytes},
       {"send_buffers", memory_shares::kSendBuffers.bytes()},
       {"unfinished_input", connections.input_bytes},
       {"api_bodies", connections.api_body_bytes},
       {"api_body", memory_shares::kApiBody.unless_set(config.http_api.max_request_body_size)},
       {"descriptors", descriptors},
       {"clients", connections.clients},
       {"clients_limited_by", clients_are_limited_by_memory ? "memory" : "descriptors"},
       {"sockets", connections.clients + connections.reserve},
       {"backend_calls", backend_calls}});
  if (bytes_besides_connections(*this) > budgeted_bytes()) {
    log::warn(std::string{map_bytes > 0 ? "channel.map_memory_limit, " : ""} +
                  "channel.history_memory_limit and client.total_queue_max_size exceed the memory",
              {{"memory", memory_limit()}, {"remedy", "lower them, or remove them"}});
  }
  if (std::cmp_greater(config.client.connection_limit, connections.clients)) {
    log::warn("client.connection_limit is more than the descriptor limit allows",
              {{"clients", connections.clients}, {"remedy", "raise ulimit -n"}});
  }
  if (max_backend_calls(config) > backend_calls) {
    log::warn("calls to the backend may take the descriptors of clients, the engine and the API",
              {{"calls", max_backend_calls(config)},
               {"remedy", "lower max_concurrent_calls, or raise ulimit -n"}});
  }
}

void fit_proxy_calls(config::Config& config, std::size_t descriptors, config::Report& report) {
  const auto default_calls = static_cast<std::size_t>(config::Proxy{}.max_concurrent_calls);
  const auto option_of = [](const auto& entry) { return entry.key + ".max_concurrent_calls"; };
  auto proxies = config::proxies_of(config);
  std::erase_if(proxies, [&](const auto& entry) {
    return !entry.used || report.is_set(option_of(entry)) ||
           std::cmp_not_equal(entry.proxy->max_concurrent_calls, default_calls);
  });
  const std::size_t needed = default_calls * proxies.size() * kDefaultProxyCallsDivisor;
  if (needed <= descriptors) return;

  const std::size_t calls = std::max<std::size_t>(default_calls * descriptors / needed, 1);
  for (const auto& entry : proxies) {
    entry.proxy->max_concurrent_calls = static_cast<std::int64_t>(calls);
    report.add({config::Severity::note, "", option_of(entry),
                "defaults to " + std::to_string(calls) + " to fit the descriptor limit",
                "set it, or raise ulimit -n to " + std::to_string(needed)});
  }
}

}  // namespace gyre
