// Puts the parts of a node together.

#include "server/node/node.hpp"

#include <atomic>
#include <future>
#include <memory>
#include <optional>
#include <stdexcept>
#include <vector>

#include "server/admin/routes.hpp"
#include "server/api/health.hpp"
#include "server/api/routes.hpp"
#include "server/auth/bans.hpp"
#include "server/auth/saved_bans.hpp"
#include "server/cluster/agreement.hpp"
#include "server/cluster/catch_up.hpp"
#include "server/cluster/orders.hpp"
#include "server/cluster/shared_bans.hpp"
#include "server/events/reporter.hpp"
#include "server/http/http_connection.hpp"
#include "server/http_client/client.hpp"
#include "server/hub/hub.hpp"
#include "server/metrics/process.hpp"
#include "server/net/certificates.hpp"
#include "server/net/tcp_listener.hpp"
#include "server/net/tls_socket.hpp"
#include "server/node/engines.hpp"
#include "server/node/limits.hpp"
#include "server/node/monitor.hpp"
#include "server/runtime/asio_reactor.hpp"
#include "server/runtime/log.hpp"
#include "server/runtime/loop_threads.hpp"
#include "server/node/heap_trimmer.hpp"
#include "server/runtime/process.hpp"
#include "server/runtime/queue_budget.hpp"
#include "server/runtime/random.hpp"
#include "server/session/clients.hpp"
#include "server/session/queries.hpp"
#include "server/session/rate_limits.hpp"
#include "server/session/settings.hpp"
#include "server/transport/routes.hpp"
#include "util/version.hpp"

namespace gyre {
namespace {

// A loop that is later than this still takes the new settings, but is not waited for.
constexpr std::chrono::minutes kReconfigureTimeout{1};

HttpClients make_http_clients(const LoopGroup& loops) {
  HttpClients clients;
  while (clients.size() < loops.size()) {
    clients.push_back(make_http_client(io_context_of(loops[clients.size()])));
  }
  return clients;
}

std::shared_ptr<const ApiSettings> api_settings_of(const config::Config& config) {
  return std::make_shared<const ApiSettings>(
      ApiSettings{config.http_api, config.admin, config.http_server});
}

class AssembledNode final : public Node {
 public:
  explicit AssembledNode(const config::Config& config) : config_{config} {
    const config::HttpServer& http = config.http_server;
    listen(http.address, http.port, &Certificates::external, external_);
    if (http.has_internal_listener()) {
      listen(http.internal_address.empty() ? http.address : http.internal_address,
             http.internal_port.value_or(http.port), &Certificates::internal, internal_);
    }
    apply(first_limits_);
    for (std::size_t i = 0; i < loops_.size(); ++i) apply(first_limits_, loops_[i]);
    add_routes(http.has_internal_listener() ? internal_ : external_);
  }

  ~AssembledNode() override {
    threads_.stop();
    engines_.close();
  }

  void start() override {
    const bool uses_io_uring = config_.node.io_uring && open_send_rings();
    threads_.start();
    if (const auto loaded = await([this] { return shared_bans_.load_file(); }); !*loaded) {
      throw std::runtime_error{"cannot load the bans: " + loaded->error().message};
    }
    if (const auto opened = await([this] { return engines_.open(); }); !*opened) {
      throw std::runtime_error{opened->error().message};
    }
    if (const auto joined = await([this] { return join(); }); !*joined) {
      stop(clock_.now() + config_.shutdown.timeout);
      throw std::runtime_error{joined->error().message};
    }

    first_limits_.log(config_);
    if (listeners_.size() > 1) {
      log::info("listening for internal endpoints",
                {{"address", listeners_[1]->address()}, {"port", listeners_[1]->port()}});
    }
    log::info("listening", {{"address", listeners_[0]->address()},
                            {"port", listeners_[0]->port()},
                            {"version", version()},
                            {"threads", loops_.size()},
                            {"sends", uses_io_uring ? "io_uring" : "plain"},
                            {"descriptor_limit", descriptor_limit()}});
  }

  void reconfigure(const config::Config& config) override {
    const NodeLimits limits{config, loops_.size(), descriptor_limit()};
    const auto settings = make_settings(config, newest_settings_.get());
    const auto certificates =
        std::make_shared<const Certificates>(config.http_server, newest_certificates_.get());
    if (agreement_ != nullptr) {
      const auto check = [&] {
        return agreement_->check_reload(cluster::shared_settings_of(config));
      };
      if (const auto agreed = await(check); !*agreed)
        throw std::runtime_error{agreed->error().message};
    }
    newest_settings_ = settings;
    newest_certificates_ = certificates;
    apply(limits);
    engines_.reconfigure(config);
    const auto api_settings = api_settings_of(config);
    const auto replace = [this, settings, api_settings, certificates, limits](Loop& loop,
                                                                              const Task& done) {
      settings_.replace(loop, settings);
      api_settings_.replace(loop, api_settings);
      certificates_.replace(loop, certificates);
      apply(limits, loop);
      done();
    };
    threads_.run_on_each(replace, clock_.now() + kReconfigureTimeout);
    limits.log(config);
  }

  bool uses_proxy(const std::string& key) const override {
    return newest_settings_->backend.uses(key);
  }

  void drain(Duration period, std::function<void()> done) override {
    gate_.close();
    connections_.drain(loops_, period, std::move(done));
  }

  std::optional<std::string_view> stop(TimePoint deadline) override {
    gate_.close();
    stopping_ = true;
    const auto withdraw = [this](Loop& loop, const Task& done) {
      if (loop.index() == 0) {
        for (const auto& listener : listeners_) listener->close();
      }
      done();
    };
    // Orders stop waiting for a node at its farewell, so that comes once it has no client left.
    // `done` goes through the mailbox, so that the farewell is under way before the next step.
    const auto busy_loops = std::make_shared<std::atomic<std::size_t>>(loops_.size());
    const auto shut_down = [this, busy_loops](Loop& loop, const Task& done) {
      connections_.shut_down(loop, [&loop, done] { loop.post(done); });
      if (--*busy_loops == 0) loops_[0].post([this] { peers_.leave(); });
    };
    // In two steps, so that no loop gets a new connection after the word to shut down.
    if (!threads_.run_on_each(withdraw, deadline) || !threads_.run_on_each(shut_down, deadline)) {
      return "connections were still open after shutdown.timeout";
    }
    if (events_ && !await([this, deadline] { return events_->stop(deadline); }, deadline)) {
      return "events were still being sent after shutdown.timeout";
    }
    if (!await([this] { return engines_.drain(); }, deadline)) {
      return "calls to the engine were still under way after shutdown.timeout";
    }
    if (!await([this] { return shared_bans_.drain_file(); }, deadline)) {
      return "bans were still being saved after shutdown.timeout";
    }
    threads_.stop();
    return std::nullopt;
  }

 private:
  // Before the loops run. One that gets no ring sends the plain way.
  bool open_send_rings() {
    for (std::size_t i = 0; i < loops_.size(); ++i) {
      if (!loops_[i].flushes().use_io_uring()) return false;
    }
    return true;
  }

  // The limits that are kept for the node as a whole.
  void apply(const NodeLimits& limits) {
    queue_budget_.set_limit(limits.queue_bytes);
    listeners_.back()->limit_sockets(limits.max_sockets_for_internal_port);
    listeners_.front()->limit_sockets(limits.max_sockets);
  }

  // On that loop, or before it runs.
  void apply(const NodeLimits& limits, const Loop& loop) {
    connections_.budget().set_limits(loop, limits.connections);
    http_clients_[loop.index()]->limit_idle_connections(limits.idle_backend_connections_per_loop);
  }

  HeapTrimmer::Usage usage() const { return {metrics::resident_bytes(), clients_.client_count()}; }

  // Runs a coroutine on the first loop, and waits for its value. Nothing if the deadline comes
  // first.
  template <class Start, class T = decltype(std::declval<Start>()().await_resume())>
  std::optional<T> await(Start start, std::optional<TimePoint> deadline = {}) {
    const auto promise = std::make_shared<std::promise<T>>();
    std::future<T> value = promise->get_future();
    loops_[0].post([this, start, promise] { step_ = fulfil(promise, start()); });
    if (deadline && value.wait_until(*deadline) != std::future_status::ready) return std::nullopt;
    return value.get();
  }

  template <class T>
  static Async<> fulfil(std::shared_ptr<std::promise<T>> promise, Async<T> task) {
    promise->set_value(co_await task);
    co_return Done{};
  }

  Async<EngineResult<Done>> join() {
    if (agreement_ != nullptr) agreement_->state(cluster::shared_settings_of(config_));
    auto joining = peers_.join(name());
    if (const auto joined = co_await joining; !joined) {
      co_return EngineError{"cannot join the other nodes: " + joined.error().message};
    }
    if (agreement_ != nullptr) {
      auto checking = agreement_->check_start();
      if (EngineResult<Done> agreed = co_await checking; !agreed) co_return agreed;
    }
    auto loading = shared_bans_.load();
    if (const auto loaded = co_await loading; !loaded) {
      co_return EngineError{"cannot load the bans: " + loaded.error().message};
    }
    if (events_) events_->start();
    heap_trimmer_.start();
    for (const auto& listener : listeners_) listener->start();
    co_return Done{};
  }

  std::string name() const {
    if (!config_.node.name.empty()) return config_.node.name;
    return host_name() + '_' + std::to_string(listeners_[0]->port());
  }

  std::shared_ptr<const Settings> make_settings(const config::Config& config,
                                                const Settings* predecessor) const {
    return std::make_shared<const Settings>(config, clock_, *http_clients_.front(), http_clients_,
                                            predecessor);
  }

  std::optional<std::string> trouble() const {
    if (gate_.closed()) return "the node is shutting down";
    if (auto cause = engines_.trouble()) return cause;
    if (!delivery_gate_.is_open()) return "the node is catching up on what it missed while cut off";
    return agreement_ != nullptr ? agreement_->trouble() : std::nullopt;
  }

  void listen(const std::string& address, std::int64_t port,
              Certificates::Identity Certificates::* identity, const Router& router) {
    using Kind = ConnectionBudget::Kind;
    const Kind kind = &router == &internal_ ? Kind::pending_internal : Kind::pending;
    // Each listener has its own, so that a crowd of clients does not hold up the internal port.
    std::vector<std::shared_ptr<HandshakeQueue>> handshakes;
    while (handshakes.size() < loops_.size()) {
      handshakes.push_back(std::make_shared<HandshakeQueue>(
          loops_[handshakes.size()], memory_shares::kTlsHandshakes.bytes() / loops_.size()));
    }
    listeners_.push_back(std::make_unique<TcpListener>(
        loops_, address, static_cast<std::uint16_t>(port),
        [this, identity, handshakes, &router, kind](Loop& loop, std::unique_ptr<Socket> socket) {
          const TlsContext& context = (certificates_.of(loop).*identity).context;
          if (context) {
            socket = make_tls_socket(handshakes[loop.index()],
                                     connections_.budget().unfinished_input(loop), context,
                                     std::move(socket));
          }
          serve_http(connections_, loop, router, std::move(socket), kind);
        }));
  }

  void add_routes(Router& internal) {
    const TransportContext transports{sessions_, connections_, gate_, peers_};
    add_websocket_routes(external_, transports);
    add_stream_routes(external_, transports);
    add_init_route(external_, transports);

    const ApiContext api{api_settings_, clock_,       rules_,     channels_,    hub_,
                         clients_,      peers_,       orders_,    shared_bans_, id_,
                         name(),        clock_.now(), &stopping_, events_.get()};
    add_api_routes(config_.http_api.external ? external_ : internal, api, config_.http_api);
    add_admin_routes(config_.admin.external ? external_ : internal, api, *api_settings_of(config_),
                     hub_, connections_);
    add_health_routes(internal, config_.health, api_settings_, [this] { return trouble(); });
    monitor_.add_route(internal, api_settings_);
  }

  std::unique_ptr<SavedBans> make_saved_bans() {
    const auto path = choose_ban_file(config_.bans.file, parts_.records != nullptr);
    return path ? std::make_unique<SavedBans>(loops_[0], bans_, *path) : nullptr;
  }

  const config::Config& config_;  // As at the start. What reloads is read from settings_.
  const SystemClock clock_;
  LoopThreads threads_{clock_, config_.node.threads > 0
                                   ? static_cast<std::size_t>(config_.node.threads)
                                   : usable_cpus()};
  LoopGroup& loops_ = threads_.loops();
  const NodeLimits first_limits_{config_, loops_.size(), descriptor_limit()};
  QueueBudget queue_budget_{loops_, first_limits_.queue_bytes};

  const std::string id_ = random_uuid();
  Engines engines_{config_, loops_, id_};
  const EngineParts& parts_ = engines_.parts();
  cluster::DeliveryGate delivery_gate_{*parts_.broker, clock_};
  Hub hub_{config_.client, loops_, parts_.control != nullptr ? delivery_gate_ : *parts_.broker};
  const Channels channels_{*parts_.broker, *parts_.presence, hub_};

  const HttpClients http_clients_ = make_http_clients(loops_);
  std::shared_ptr<const Settings> newest_settings_ = make_settings(config_, nullptr);
  Reloadable<Settings> settings_{loops_, newest_settings_};
  const CurrentRules rules_ = [this]() -> const ChannelRules& { return settings_.current().rules; };
  Reloadable<ApiSettings> api_settings_{loops_, api_settings_of(config_)};
  Bans bans_{clock_};
  const std::unique_ptr<SavedBans> saved_bans_ = make_saved_bans();
  RateLimits limits_{config_.client.rate_limit, rules_, clock_, parts_.buckets};
  Clients clients_{loops_};
  const std::unique_ptr<events::Reporter> events_ =
      config_.events.enabled
          ? std::make_unique<events::Reporter>(config_.events, loops_[0], *http_clients_.front(),
                                               parts_.occupancy, id_)
          : nullptr;

  cluster::Peers peers_{engines_.routes(), loops_[0], id_};
  cluster::Agreement* const agreement_ = peers_.agreement();  // Null if there can be no other node.
  cluster::Orders orders_{peers_, clients_};
  cluster::SharedBans shared_bans_{bans_, clients_, peers_, parts_.records, saved_bans_.get()};
  cluster::CatchUp catch_up_{peers_, orders_.missed(), shared_bans_, delivery_gate_};

  Queries queries_{loops_, channels_};
  const SessionContext sessions_{
      config_,      settings_, bans_,    limits_, channels_,
      hub_,         clients_,  queries_, id_,     peers_.alone() ? nullptr : &orders_,
      events_.get()};

  const Monitor monitor_{config_, loops_, engines_, hub_, clients_};
  HeapTrimmer heap_trimmer_{loops_[0], [this] { return usage(); }, release_free_memory};
  std::shared_ptr<const Certificates> newest_certificates_ =
      std::make_shared<const Certificates>(config_.http_server);
  Reloadable<Certificates> certificates_{loops_, newest_certificates_};
  std::atomic<bool> stopping_ = false;
  Router external_;
  Router internal_;
  Connections connections_{loops_.size()};
  ClientAdmission gate_{settings_, clients_, connections_.budget(), clock_};
  std::vector<std::unique_ptr<TcpListener>> listeners_;  // The external one first.
  Async<> step_;                                         // Of start-up, a reload or shutdown.
};

}  // namespace

std::unique_ptr<Node> make_node(const config::Config& config) {
  return std::make_unique<AssembledNode>(config);
}

}  // namespace gyre
