#include "server/node/core.hpp"

#include <utility>

#include "config/map_storage.hpp"
#include "server/cluster/compatibility_check.hpp"
#include "server/engine/broker_pair.hpp"

namespace gyre {

cluster::SharedSettings shared_settings_of(const config::Config& config) {
  cluster::SharedSettings settings =
      cluster::shared_settings_of(config.effective_broker(), config.effective_presence_manager(),
                                  config.broker.nats, config.channel);
  if (config::has_maps(config.channel)) {
    const config::MapStorage storage = config::map_storage_of(config);
    settings.push_back(cluster::map_store_setting(storage.type, *storage.redis));
  }
  return settings;
}

NodeCore::NodeCore(const config::Config& config, LoopGroup& loops, NodeDependencies dependencies)
    : config_{config}, loops_{loops}, dependencies_{std::move(dependencies)} {}

Async<EngineResult<Done>> NodeCore::join(std::string node_name) {
  traces.set_node_name(node_name);
  cluster::CompatibilityCheck* const compatibility = peers.compatibility();
  if (compatibility != nullptr) compatibility->set_settings(shared_settings_of(config_));
  auto joining = peers.join(std::move(node_name));
  if (const auto joined = co_await joining; !joined) {
    co_return EngineError{"cannot join the other nodes: " + joined.error().message};
  }
  if (compatibility != nullptr) {
    auto checking = compatibility->check_start();
    if (EngineResult<Done> compatible = co_await checking; !compatible) co_return compatible;
  }
  auto loading = shared_bans.load();
  if (const auto loaded = co_await loading; !loaded) {
    co_return EngineError{"cannot load the bans: " + loaded.error().message};
  }
  if (reporter) reporter->start();
  co_return Done{};
}

NodeCore::Snapshot NodeCore::compile(const config::Config& config,
                                     const Settings* predecessor) const {
  const HttpClients& http = dependencies_.http_clients;
  const bool has_nats = config.effective_broker().type == config::EngineType::nats;
  const BrokerTraits broker{.has_own_wildcards = has_nats && config.broker.nats.allow_wildcards,
                            .drops_tags = has_nats && config.broker.nats.raw_mode.enabled};
  const ClientSections sections{config.client,     config.channel,     config.rpc,
                                config.proxies,    config.http_server, broker,
                                config.shared_poll};
  return {std::make_shared<const Settings>(sections, clock_, *http.front(), http, predecessor),
          std::make_shared<const ApiSettings>(
              ApiSettings{config.http_api, config.admin, config.http_server})};
}

void NodeCore::apply(const Loop& loop, const Snapshot& snapshot) {
  settings.replace(loop, snapshot.settings);
  api_settings.replace(loop, snapshot.api_settings);
}

std::optional<std::string> NodeCore::unhealthy_reason() const {
  if (!delivery_gate.is_open()) return "the node is catching up on what it missed while cut off";
  return peers.alone() ? std::nullopt : peers.compatibility()->unhealthy_reason();
}

ApiContext NodeCore::api_context(std::string node_name) {
  return {.settings = api_settings,
          .clock = clock_,
          .rules = rules,
          .channels = channels,
          .maps = maps,
          .polls = polls,
          .hub = hub,
          .clients = clients,
          .peers = peers,
          .orders = orders,
          .bans = shared_bans,
          .traces = traces,
          .tracer = tracer,
          .node_id = dependencies_.node_id,
          .node_name = std::move(node_name),
          .started = clock_.now(),
          .events = reporter.get()};
}

ClientContext NodeCore::make_client_context() {
  return {.settings = settings,
          .bans = bans,
          .limits = rate_limits,
          .channels = channels,
          .maps = maps,
          .polls = polls,
          .hub = hub,
          .clients = clients,
          .readers = readers,
          .tracer = tracer,
          .node_id = dependencies_.node_id,
          .presence_covers_all_nodes =
              config_.effective_presence_manager().type != config::EngineType::memory,
          .other_nodes = peers.alone() ? nullptr : &orders,
          .observer = reporter.get()};
}

std::unique_ptr<Broker> NodeCore::make_broker_pair() {
  if (dependencies_.map_broker == nullptr) return nullptr;
  return std::make_unique<BrokerPair>(*engines_.broker, *dependencies_.map_broker,
                                      [this](std::string_view channel) {
                                        const auto* options = rules().find(channel);
                                        return options != nullptr && options->is_map();
                                      });
}

std::unique_ptr<BanStore> NodeCore::make_ban_store() {
  return dependencies_.ban_file
             ? std::make_unique<BanStore>(loops_[0], bans, *dependencies_.ban_file)
             : nullptr;
}

std::unique_ptr<events::Reporter> NodeCore::make_reporter() {
  if (!config_.events.enabled) return nullptr;
  return std::make_unique<events::Reporter>(config_.events, loops_[0],
                                            *dependencies_.http_clients.front(), engines_.occupancy,
                                            dependencies_.node_id);
}

}  // namespace gyre
