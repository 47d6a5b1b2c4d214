#include "config/loader/in_use.hpp"

#include <algorithm>
#include <variant>

#include "config/table.hpp"

namespace gyre::config {
namespace {

constexpr const char* kLimiterRedisKey = "client.rate_limit.redis_user_command.redis";

template <class ProxyType, class ConfigType>
std::vector<ProxyEntry<ProxyType>> list_proxies(ConfigType& config) {
  auto& client = config.client.proxy;
  std::vector<ProxyEntry<ProxyType>> all{
      {"client.proxy.connect", &client.connect, client.connect.enabled},
      {"client.proxy.refresh", &client.refresh, client.refresh.enabled},
      {"channel.proxy.subscribe", &config.channel.proxy.subscribe},
      {"channel.proxy.publish", &config.channel.proxy.publish},
      {"channel.proxy.sub_refresh", &config.channel.proxy.sub_refresh},
      {"channel.proxy.map_publish", &config.channel.proxy.map_publish},
      {"channel.proxy.map_remove", &config.channel.proxy.map_remove},
      {"channel.proxy.shared_poll_refresh", &config.channel.proxy.shared_poll_refresh},
      {"rpc.proxy", &config.rpc.proxy},
  };
  for (auto& proxy : config.proxies) all.push_back({item_key(kProxiesKey, proxy.name), &proxy});
  for (const ProxyReference& reference : proxy_references_of(config)) {
    for (auto& entry : all) entry.used |= reference.enabled && entry.proxy == reference.proxy;
  }
  return all;
}

bool runs(const Consumer& consumer, ConsumerType type) {
  return consumer.enabled && consumer.type == type;
}

std::string section_key(const Consumer& consumer, const char* section) {
  return item_key(kConsumersKey, consumer.name) + '.' + section;
}

/// The keys of the sections that are switched off or unused, each with a dot at its end.
std::vector<std::string> unused_sections(Config& config, const Options& options) {
  std::vector<std::string> unused;
  for (const Option& option : options) {
    const auto* is_true = std::get_if<bool*>(&option.member);
    if (is_true == nullptr || !option.key.ends_with(**is_true ? ".disabled" : ".enabled")) continue;
    unused.push_back(option.key.substr(0, option.key.rfind('.') + 1));
  }
  for (const auto& [key, proxy, used] : proxies_of(config)) {
    if (!used) unused.push_back(key + '.');
  }
  for (const char* key : {"engine.redis", "broker.redis", "presence_manager.redis",
                          "map_broker.redis", kLimiterRedisKey}) {
    unused.push_back(std::string{key} + '.');
  }
  for (const auto& [key, redis] : redis_in_use(config)) std::erase(unused, key + '.');
  if (config.effective_broker().type != EngineType::nats) unused.emplace_back("broker.nats.");
  for (const Consumer& consumer : config.consumers) {
    for (const auto& [type, section] : {std::pair{ConsumerType::postgresql, "postgresql."},
                                        {ConsumerType::kafka, "kafka."},
                                        {ConsumerType::redis_stream, "redis_stream."}}) {
      if (!runs(consumer, type)) unused.push_back(section_key(consumer, section));
    }
  }
  return unused;
}

}  // namespace

std::vector<ProxyEntry<Proxy>> proxies_of(Config& config) { return list_proxies<Proxy>(config); }

std::vector<ProxyEntry<const Proxy>> proxies_of(const Config& config) {
  return list_proxies<const Proxy>(config);
}

std::vector<ProxyReference> proxy_references_of(const Config& config) {
  std::vector<ProxyReference> all;
  const auto add = [&](std::string key, bool enabled, const std::string& name, const Proxy& own) {
    const auto found = std::ranges::find(config.proxies, name, &Proxy::name);
    const Proxy* named = found == config.proxies.end() ? nullptr : &*found;
    all.push_back({std::move(key), enabled, name == kDefaultProxy ? &own : named});
  };
  const ChannelProxies& own = config.channel.proxy;
  for (const auto& [key, in] : namespaces_of(config.channel)) {
    add(key + ".subscribe_proxy_name", in->subscribe_proxy_enabled, in->subscribe_proxy_name,
        own.subscribe);
    add(key + ".publish_proxy_name", in->publish_proxy_enabled, in->publish_proxy_name,
        own.publish);
    add(key + ".sub_refresh_proxy_name", in->sub_refresh_proxy_enabled, in->sub_refresh_proxy_name,
        own.sub_refresh);
    add(key + ".map.publish_proxy_name", in->map.publish_proxy_enabled, in->map.publish_proxy_name,
        own.map_publish);
    add(key + ".map.remove_proxy_name", in->map.remove_proxy_enabled, in->map.remove_proxy_name,
        own.map_remove);
    add(key + ".shared_poll.proxy_name", in->is_shared_poll(), in->shared_poll.proxy_name,
        own.shared_poll_refresh);
  }
  const auto add_rpc = [&](const std::string& key, const RpcOptions& in) {
    add(key + ".proxy_name", in.proxy_enabled, in.proxy_name, config.rpc.proxy);
  };
  add_rpc("rpc.without_namespace", config.rpc.without_namespace);
  for (const RpcOptions& in : config.rpc.namespaces) {
    add_rpc(item_key(kRpcNamespacesKey, in.name), in);
  }
  return all;
}

std::vector<std::pair<std::string, const ChannelOptions*>> namespaces_of(const Channel& channel) {
  std::vector<std::pair<std::string, const ChannelOptions*>> all;
  all.emplace_back(kWithoutNamespaceKey, &channel.without_namespace);
  for (const ChannelOptions& options : channel.namespaces) {
    all.emplace_back(item_key(kNamespacesKey, options.name), &options);
  }
  return all;
}

std::vector<std::pair<std::string, Redis*>> redis_in_use(Config& config) {
  std::vector<std::pair<std::string, Redis*>> all;
  const auto add = [&](const std::string& key, Engine& engine, bool used) {
    if (used && engine.type == EngineType::redis) all.emplace_back(key + ".redis", &engine.redis);
  };
  SharedCommandLimits& limiter = config.client.rate_limit.redis_user_command;
  add("engine", config.engine,
      !config.broker.enabled || !config.presence_manager.enabled ||
          (limiter.enabled && limiter.redis.reuse_from_engine));
  add("broker", config.broker, config.broker.enabled);
  add("presence_manager", config.presence_manager, config.presence_manager.enabled);
  if (config.map_broker.type == MapBroker::Type::redis) {
    all.emplace_back("map_broker.redis", &config.map_broker.redis);
  }
  if (limiter.enabled && !limiter.redis.reuse_from_engine) {
    all.emplace_back(kLimiterRedisKey, &limiter.redis);
  }
  for (Consumer& consumer : config.consumers) {
    if (!runs(consumer, ConsumerType::redis_stream)) continue;
    all.emplace_back(section_key(consumer, "redis_stream"), &consumer.redis_stream);
  }
  return all;
}

std::vector<std::pair<std::string, Tls*>> engine_tls_in_use(Config& config) {
  std::vector<std::pair<std::string, Tls*>> all;
  for (const auto& [key, redis] : redis_in_use(config)) {
    all.emplace_back(key + ".tls", &redis->tls);
    all.emplace_back(key + ".sentinel_tls", &redis->sentinel_tls);
  }
  if (config.effective_broker().type == EngineType::nats) {
    all.emplace_back("broker.nats.tls", &config.broker.nats.tls);
  }
  for (Consumer& consumer : config.consumers) {
    if (runs(consumer, ConsumerType::postgresql)) {
      all.emplace_back(section_key(consumer, "postgresql.tls"), &consumer.postgresql.tls);
    } else if (runs(consumer, ConsumerType::kafka)) {
      all.emplace_back(section_key(consumer, "kafka.tls"), &consumer.kafka.tls);
    }
  }
  return all;
}

Options options_in_effect(Config& config) {
  Options options = all_options_of(config);
  const std::vector<std::string> unused = unused_sections(config, options);
  std::erase_if(options, [&](const Option& option) {
    const auto contains_it = [&](const std::string& section) {
      return option.key.starts_with(section);
    };
    return option.ignored || std::ranges::any_of(unused, contains_it);
  });
  return options;
}

}  // namespace gyre::config
