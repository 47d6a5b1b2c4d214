#include "server/node/node.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <stdexcept>
#include <utility>

#include "server/api/health.hpp"
#include "server/cluster/compatibility_check.hpp"
#include "server/http/http_connection.hpp"
#include "server/metrics/process.hpp"
#include "server/net/tls_socket.hpp"
#include "server/runtime/asio_reactor.hpp"
#include "server/runtime/log.hpp"
#include "server/runtime/process.hpp"
#include "server/runtime/random.hpp"
#include "util/version.hpp"

namespace gyre {
namespace {

// A loop that takes longer than this still gets the new settings, but the reload stops waiting.
constexpr std::chrono::minutes kReconfigureTimeout{1};

HttpClients make_http_clients(const LoopGroup& loops) {
  HttpClients clients;
  for (const Loop& loop : loops) clients.push_back(make_http_client(io_context_of(loop)));
  return clients;
}

template <class T>
Async<> fulfil(std::shared_ptr<std::promise<T>> promise, Async<T> task) {
  promise->set_value(co_await task);
  co_return Done{};
}

}  // namespace

template <class Start, class T>
std::optional<T> Node::run_step(Start start, std::optional<TimePoint> deadline) {
  const auto promise = std::make_shared<std::promise<T>>();
  std::future<T> value = promise->get_future();
  loops_[0].post([this, start, promise] { step_ = fulfil(promise, start()); });
  if (deadline && value.wait_until(*deadline) != std::future_status::ready) return std::nullopt;
  return value.get();
}

Node::Node(const config::Config& config)
    : config_{config},
      id_{random_uuid()},
      threads_{clock_, config.node.threads > 0 ? static_cast<std::size_t>(config.node.threads)
                                               : usable_cpus()},
      initial_limits_{config, loops_.size(), descriptor_limit()},
      http_clients_{make_http_clients(loops_)},
      core_{config,
            loops_,
            {id_, engines_.parts(), engines_.routes(), http_clients_,
             choose_ban_file(config.bans.file, engines_.parts().records != nullptr),
             engines_.map_broker()}},
      heap_trimmer_{loops_[0],
                    [this]() -> HeapTrimmer::Usage {
                      return {metrics::resident_bytes(), core_.clients.client_count()};
                    },
                    release_free_memory},
      latest_certificates_{std::make_shared<const Certificates>(config.http_server)} {
  const config::HttpServer& http = config.http_server;
  listen(http.address, http.port, &Certificates::external, endpoints_.external());
  if (http.has_internal_listener()) {
    listen(http.internal_address.empty() ? http.address : http.internal_address,
           http.internal_port.value_or(http.port), &Certificates::internal, endpoints_.internal());
  }
  apply_node_limits(initial_limits_);
  for (const Loop& loop : loops_) apply_loop_limits(initial_limits_, loop);

  consumers_.emplace(config.consumers, core_.api_context(name()), loops_[0]);
  endpoints_.add_routes(name());
  add_health_routes(endpoints_.internal(), config.health, core_.api_settings,
                    [this] { return unhealthy_reason(); });
  monitor_.add_route(endpoints_.internal(), core_.api_settings);
}

Node::~Node() {
  threads_.stop();
  engines_.close();
}

void Node::listen(const std::string& address, std::int64_t port,
                  Certificates::Identity Certificates::* identity, const Router& router) {
  using Kind = ConnectionBudget::Kind;
  const Kind kind = identity == &Certificates::internal ? Kind::pending_internal : Kind::pending;
  // Each listener has its own queues, so that a burst of clients does not delay the internal port.
  std::vector<std::shared_ptr<HandshakeQueue>> handshakes;
  const std::size_t max_bytes = memory_shares::kTlsHandshakes.bytes() / loops_.size();
  for (Loop& loop : loops_) handshakes.push_back(std::make_shared<HandshakeQueue>(loop, max_bytes));
  listeners_.push_back(std::make_unique<TcpListener>(
      loops_, address, static_cast<std::uint16_t>(port),
      [this, identity, handshakes, &router, kind](Loop& loop, std::unique_ptr<Socket> socket) {
        Connections& connections = endpoints_.connections();
        const TlsContext& context = (certificates_.of(loop).*identity).context;
        if (context) {
          socket =
              make_tls_socket(handshakes[loop.index()], connections.budget().unfinished_input(loop),
                              context, std::move(socket));
        }
        serve_http(connections, loop, router, std::move(socket), kind);
      }));
}

void Node::start() {
  const auto use_io_uring = [](Loop& loop) { return loop.flushes().use_io_uring(); };
  const bool uses_io_uring = config_.node.io_uring && std::ranges::all_of(loops_, use_io_uring);
  threads_.start();
  if (const auto loaded = run_step([this] { return core_.shared_bans.load_file(); }); !*loaded) {
    throw std::runtime_error{"cannot load the bans: " + loaded->error().message};
  }
  if (const auto opened = run_step([this] { return engines_.open(); }); !*opened) {
    throw std::runtime_error{opened->error().message};
  }
  if (const auto opened = run_step([this] { return consumers_->open(); }); !*opened) {
    throw std::runtime_error{opened->error().message};
  }
  if (const auto joined = run_step([this] { return join_and_accept(); }); !*joined) {
    stop(clock_.now() + config_.shutdown.timeout);
    throw std::runtime_error{joined->error().message};
  }

  initial_limits_.log(config_);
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

Async<EngineResult<Done>> Node::join_and_accept() {
  auto joining = core_.join(name());
  if (EngineResult<Done> joined = co_await joining; !joined) co_return joined;
  heap_trimmer_.start();
  consumers_->start();
  for (const auto& listener : listeners_) listener->start();
  co_return Done{};
}

void Node::reconfigure(const config::Config& config) {
  const NodeLimits limits{config, loops_.size(), descriptor_limit()};
  const auto snapshot = core_.compile(config, core_.latest.settings.get());
  const auto certificates =
      std::make_shared<const Certificates>(config.http_server, latest_certificates_.get());
  if (cluster::CompatibilityCheck* compatibility = core_.peers.compatibility()) {
    const auto compatible =
        run_step([&] { return compatibility->check_reload(shared_settings_of(config)); });
    if (!*compatible) throw std::runtime_error{compatible->error().message};
  }

  // Nothing fails from here on.
  const bool has_bypassed_patterns =
      cluster::gains_wildcards(core_.latest.settings->channel, config.channel);
  core_.latest = snapshot;
  latest_certificates_ = certificates;
  apply_node_limits(limits);
  engines_.reconfigure(config);
  const auto replace = [this, snapshot, certificates, limits](Loop& loop, const Task& done) {
    core_.apply(loop, snapshot);
    certificates_.replace(loop, certificates);
    apply_loop_limits(limits, loop);
    done();
  };
  threads_.run_on_each(replace, clock_.now() + kReconfigureTimeout);
  if (has_bypassed_patterns)
    run_step([this] { return core_.pattern_gaps.announce_on_all_nodes(); });
  limits.log(config);
}

bool Node::uses_proxy(const std::string& key) const {
  return core_.latest.settings->backend.uses(key);
}

void Node::apply_node_limits(const NodeLimits& limits) {
  queue_budget_.set_limit(limits.queue_bytes);
  listeners_.back()->limit_sockets(limits.max_sockets_for_internal_port);
  listeners_.front()->limit_sockets(limits.max_sockets);
}

// Call it on that loop, or before it runs.
void Node::apply_loop_limits(const NodeLimits& limits, const Loop& loop) {
  endpoints_.connections().budget().set_limits(loop, limits.connections);
  http_clients_[loop.index()]->limit_idle_connections(limits.idle_backend_connections_per_loop);
}

// This comes before any client is closed, or what a consumer took meanwhile could reach nobody.
void Node::stop_consumers(Duration patience) {
  if (consumers_->stop(clock_.now() + patience)) return;
  log::warn("consumers have not acknowledged all their messages, which will be taken again");
}

void Node::drain(Duration period, Task done) {
  endpoints_.refuse_new_clients();
  const TimePoint end = clock_.now() + period;
  stop_consumers(std::min(period, config_.shutdown.timeout) / 2);
  endpoints_.connections().drain(loops_, std::max(end - clock_.now(), period / 2), std::move(done));
}

std::optional<std::string_view> Node::stop(TimePoint deadline) {
  endpoints_.refuse_new_clients();
  stop_consumers((deadline - clock_.now()) / 2);
  endpoints_.mark_stopping();
  const auto close_listeners = [this](Loop& loop, const Task& done) {
    if (loop.index() == 0) {
      for (const auto& listener : listeners_) listener->close();
    }
    done();
  };
  // Other nodes' orders stop waiting for this one when it leaves the cluster, so it leaves only
  // once it has no clients. `done` is posted, so that leaving has begun before the next step.
  const auto busy_loops = std::make_shared<std::atomic<std::size_t>>(loops_.size());
  const auto shut_down = [this, busy_loops](Loop& loop, const Task& done) {
    endpoints_.connections().shut_down(loop, [&loop, done] { loop.post(done); });
    if (--*busy_loops == 0) loops_[0].post([this] { core_.peers.leave(); });
  };
  // These are two steps, so that no loop gets a new connection after it has shut down.
  if (!threads_.run_on_each(close_listeners, deadline) ||
      !threads_.run_on_each(shut_down, deadline)) {
    return "connections were still open after shutdown.timeout";
  }
  if (core_.reporter &&
      !run_step([this, deadline] { return core_.reporter->stop(deadline); }, deadline)) {
    return "events were still being sent after shutdown.timeout";
  }
  if (!run_step([this] { return engines_.drain(); }, deadline)) {
    return "calls to the engine were still under way after shutdown.timeout";
  }
  if (!run_step([this] { return core_.shared_bans.drain_file(); }, deadline)) {
    return "bans were still being saved after shutdown.timeout";
  }
  threads_.stop();
  return std::nullopt;
}

std::string Node::name() const {
  if (!config_.node.name.empty()) return config_.node.name;
  return host_name() + '_' + std::to_string(listeners_[0]->port());
}

// Why the node is not ready for clients, if it is not. Any thread.
std::optional<std::string> Node::unhealthy_reason() const {
  if (endpoints_.refuses_new_clients()) return "the node is shutting down";
  if (auto cause = engines_.unhealthy_reason()) return cause;
  return core_.unhealthy_reason();
}

}  // namespace gyre
