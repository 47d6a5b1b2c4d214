#pragma once

#include <atomic>
#include <deque>
#include <list>
#include <memory>
#include <string>
#include <string_view>

#include "server/api/settings.hpp"
#include "server/cluster/orders.hpp"
#include "server/cluster/shared_bans.hpp"
#include "server/engine/memory/broker.hpp"
#include "server/engine/memory/presence.hpp"
#include "server/http/connections.hpp"
#include "server/http/router.hpp"
#include "server/hub/hub.hpp"
#include "server/session/queries.hpp"
#include "server/session/rate_limits.hpp"
#include "server/session/settings.hpp"
#include "server/transport/client_admission.hpp"
#include "tests/fuzz/peer.hpp"
#include "tests/fuzz/stepped_loop.hpp"

namespace gyre::fuzz {

inline constexpr std::string_view kTokenSecret = "secret";

/// Every transport is on, and clients may do anything. Channels outside a namespace have history,
/// presence, deltas and filters; `cache`, `batch`, `slow` and `proxied` are the namespaces.
config::Config permissive_config();

/// Stands for the application's backend: gives the answers in order, and then an empty result.
struct ScriptedBackend final : HttpClient {
  void send(Request request, Completion<Result> done) override;

  std::deque<Result> answers;
};

/// A node from HTTP down to the memory engine, with no thread, socket or real time.
class OfflineNode final : private ControlChannel {
 public:
  explicit OfflineNode(config::Config config = permissive_config());

  /// A new connection, which lives as long as the node.
  Peer& accept();
  /// Adds a JSON and a Protobuf client of the user "u", each subscribed to "a" and "slow:a".
  void add_audience();

  /// What a route answers to a POST.
  HttpResponse post(std::string_view path, std::string_view body);
  /// As if from the broker.
  void hear_node(std::string_view message);
  void hear_event(ChannelEvent event);

  ScriptedBackend& backend() const { return static_cast<ScriptedBackend&>(*http_.front()); }
  void pass(Duration duration) { home_.pass(duration); }

  /// Checks all that the peers were sent, hangs them up, and checks that nothing is left of them.
  void finish();

 private:
  void start(ControlListener& listener) override { listener_ = &listener; }
  void send(std::string_view node, std::string_view message, EngineCompletion<Done> done) override;

  const config::Config config_;
  SteppedLoop home_;
  Loop& loop_ = home_.loop;
  const std::string id_ = "self";
  ControlListener* listener_ = nullptr;

  MemoryBroker broker_{home_.clock};
  MemoryPresence presence_;
  Hub hub_{config_.client, home_.group, broker_};
  const Channels channels_{broker_, presence_, hub_};

  const HttpClients http_;
  Reloadable<Settings> settings_{
      home_.group, std::make_shared<const Settings>(config_, home_.clock, *http_.front(), http_)};
  const CurrentRules rules_ = [this]() -> const ChannelRules& { return settings_.current().rules; };
  const Reloadable<ApiSettings> api_settings_{
      home_.group, std::make_shared<const ApiSettings>(
                       ApiSettings{config_.http_api, config_.admin, config_.http_server})};
  Bans bans_{home_.clock};
  RateLimits limits_{config_.client.rate_limit, rules_, home_.clock};
  Clients clients_{home_.group};

  cluster::Peers nodes_{{ControlRoute{this}}, loop_, id_};
  cluster::Orders orders_{nodes_, clients_};
  cluster::SharedBans shared_bans_{bans_, clients_, nodes_, nullptr};
  Queries queries_{home_.group, channels_};
  const SessionContext sessions_{config_, settings_, bans_,    limits_, channels_,
                                 hub_,    clients_,  queries_, id_,     &orders_};

  const std::atomic<bool> stopping_ = false;
  Router router_;
  std::list<Peer> peers_;
  Connections connections_{1};
  ClientAdmission gate_{settings_, clients_, connections_.budget(), home_.clock};
  Async<EngineResult<Done>> joining_;
};

}  // namespace gyre::fuzz
