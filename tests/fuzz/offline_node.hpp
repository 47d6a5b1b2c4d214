#pragma once

#include <deque>
#include <list>
#include <string>
#include <string_view>
#include <vector>

#include "server/consumers/message.hpp"
#include "server/engine/memory/broker.hpp"
#include "server/engine/memory/map_store.hpp"
#include "server/engine/memory/presence.hpp"
#include "server/node/core.hpp"
#include "server/node/endpoints.hpp"
#include "tests/fuzz/peer.hpp"
#include "tests/fuzz/stepped_loop.hpp"

namespace gyre::fuzz {

inline constexpr std::string_view kTokenSecret = "secret";

/// Every transport is on, and clients may do anything. Channels outside a namespace have history,
/// presence, deltas and filters; `cache`, `batch`, `slow` and `proxied` are the namespaces of
/// streams. Those of maps are `cursors`, `lobby` and `board`, one for each mode, and `checked`,
/// which has proxies. `clients` and `users` have the presence maps of `lobby` and `cache`.
config::Config permissive_config();

/// A fake of the application's backend. It returns `responses` in order, and then empty results.
struct ScriptedBackend final : HttpClient {
  void send(Request request, Completion<Result> done) override;

  std::deque<Result> responses;
};

/// A node from HTTP down to the memory engine, with no thread, socket or real time.
class OfflineNode final : private ControlChannel {
 public:
  explicit OfflineNode(config::Config config = permissive_config());

  /// A new connection, which lives as long as the node.
  Peer& accept();
  /// Adds a JSON and a Protobuf client of the user "u", each subscribed to "a", "slow:a",
  /// "cursors:a" and "board:a".
  void add_subscribers();

  /// Returns a route's response to a POST.
  HttpResponse post(std::string_view path, std::string_view body);
  /// Runs messages as a consumer does, and returns how many of the first are finished.
  std::size_t consume(const config::Consumer& options, std::vector<consumers::Message> messages);
  /// These deliver a node message or a channel event as if it came from the broker.
  void receive_node_message(std::string_view message);
  void receive_event(ChannelEvent event);

  ScriptedBackend& backend() const { return static_cast<ScriptedBackend&>(*http_.front()); }
  /// Lets time pass, and then expires keys.
  void pass(Duration duration);
  /// Empty if the channel is no map.
  std::string epoch_of_map(std::string_view channel);

  /// Checks everything the peers received, disconnects them, and checks that no state is left.
  void finish();

 private:
  void start(ControlListener& listener) override { listener_ = &listener; }
  void send(std::string_view node, std::string_view message, EngineCompletion<Done> done) override;

  const config::Config config_;
  SteppedLoop stepper_;
  Loop& loop_ = stepper_.loop;
  const std::string id_ = "self";
  ControlListener* listener_ = nullptr;

  MemoryBroker broker_{stepper_.clock};
  MemoryMapStore maps_{stepper_.clock, broker_};
  MemoryPresence presence_;
  const HttpClients http_;
  NodeCore core_{config_,
                 stepper_.group,
                 {id_,
                  {.broker = &broker_, .presence = &presence_, .maps = &maps_},
                  {ControlRoute{this}},
                  http_}};
  std::list<Peer> peers_;
  Endpoints endpoints_{config_, stepper_.group, core_};
  Async<EngineResult<Done>> joining_;
};

}  // namespace gyre::fuzz
