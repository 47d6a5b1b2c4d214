#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "server/api/context.hpp"
#include "server/api/settings.hpp"
#include "server/auth/ban_store.hpp"
#include "server/auth/bans.hpp"
#include "server/client/channel_readers.hpp"
#include "server/client/rate_limits.hpp"
#include "server/client/registry.hpp"
#include "server/client/settings.hpp"
#include "server/cluster/catch_up.hpp"
#include "server/cluster/orders.hpp"
#include "server/cluster/pattern_gaps.hpp"
#include "server/cluster/shared_bans.hpp"
#include "server/cluster/shared_settings.hpp"
#include "server/cluster/traces.hpp"
#include "server/events/reporter.hpp"
#include "server/hub/hub.hpp"
#include "server/hub/map_service.hpp"
#include "server/poll/shared_polls.hpp"
#include "server/trace/tracer.hpp"

namespace gyre {

/// What a NodeCore is built on. The server passes real parts, and tests pass their own.
struct NodeDependencies {
  std::string node_id;
  EngineParts engines;               ///< Must have a broker and a presence store.
  std::vector<ControlRoute> routes;  ///< To the other nodes. Empty if there can be none.
  const HttpClients& http_clients;   ///< One for each loop.
  std::optional<std::filesystem::path> ban_file;
  /// Reports the changes of `engines.maps`, if `engines.broker` does not.
  Broker* map_broker = nullptr;
};

/// The parts of a node that need no socket, wired together. The server, the unit tests and the
/// fuzzer all build this. The members are in order of construction, so each uses only earlier ones.
///
/// Threads: construct it before the loops run, and destroy it after they have stopped. Each part
/// states its own rules. Ownership: borrows `config`, the loops, the engines and the HTTP clients.
class NodeCore {
  const config::Config& config_;  // As at start-up. Options that reload are read from `settings`.
  LoopGroup& loops_;
  const Clock& clock_ = loops_.clock();
  const NodeDependencies dependencies_;
  const EngineParts& engines_ = dependencies_.engines;
  const std::unique_ptr<Broker> broker_pair_ = make_broker_pair();  // Null without a map broker.
  Broker& broker_ = broker_pair_ ? *broker_pair_ : *engines_.broker;

 public:
  NodeCore(const config::Config& config, LoopGroup& loops, NodeDependencies dependencies);

  /// Joins the cluster, checks that it has the same settings, and loads the bans. Call it on the
  /// first loop once the engines are open, and accept no client before it has succeeded.
  Async<EngineResult<Done>> join(std::string node_name);

  /// All that a reload replaces.
  struct Snapshot {
    std::shared_ptr<const Settings> settings;
    std::shared_ptr<const ApiSettings> api_settings;
  };

  /// Compiles `config`, and changes nothing. The result keeps the proxies and the fetched keys of
  /// `predecessor`, which may be null.
  Snapshot compile(const config::Config& config, const Settings* predecessor) const;
  /// Makes `loop` use the snapshot. Call it on that loop, from a task of its own.
  void apply(const Loop& loop, const Snapshot& snapshot);

  /// Why the node should get no clients just now because of the cluster, if so. Any thread.
  std::optional<std::string> unhealthy_reason() const;

  ApiContext api_context(std::string node_name);

  Tracer tracer;
  cluster::DeliveryGate delivery_gate{broker_, clock_};
  Hub hub{
      config_.client, loops_, engines_.control != nullptr ? delivery_gate : broker_, tracer,
      [this](auto pattern, auto channel) { return rules().pattern_delivers(pattern, channel); }};
  const ChannelService channels{*engines_.broker, *engines_.presence, hub, tracer};
  const MapService maps{engines_.maps, tracer};

  Snapshot latest = compile(config_, nullptr);  ///< Only for the thread that reloads.
  Reloadable<Settings> settings{loops_, latest.settings};
  Reloadable<ApiSettings> api_settings{loops_, latest.api_settings};
  const CurrentRules rules = [this]() -> const ChannelRules& { return settings.current().rules; };
  SharedPolls polls{loops_, settings, config_.shared_poll, hub, *engines_.broker, tracer};

  Bans bans{clock_};
  const std::unique_ptr<BanStore> ban_store = make_ban_store();  ///< Null without a ban file.
  RateLimits rate_limits{config_.client.rate_limit, rules, clock_, engines_.buckets};
  ClientRegistry clients{loops_};
  const std::unique_ptr<events::Reporter> reporter = make_reporter();  ///< Null unless enabled.

  cluster::Peers peers{dependencies_.routes, loops_[0], dependencies_.node_id};
  cluster::Orders orders{peers, clients};
  cluster::SharedBans shared_bans{bans, clients, peers, engines_.records, ban_store.get()};
  cluster::CatchUp catch_up{peers, orders.missed(), shared_bans, delivery_gate};
  cluster::PatternGaps pattern_gaps{peers, hub};
  cluster::Traces traces{tracer, clients, peers};

  ChannelReaders readers{loops_, channels};
  const ClientContext client_context = make_client_context();

 private:
  std::unique_ptr<Broker> make_broker_pair();
  std::unique_ptr<BanStore> make_ban_store();
  std::unique_ptr<events::Reporter> make_reporter();
  ClientContext make_client_context();
};

cluster::SharedSettings shared_settings_of(const config::Config& config);

}  // namespace gyre
