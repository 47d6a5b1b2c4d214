// Puts the parts of a node together, and runs them.

#include "server/node.hpp"

#include <csignal>
#include <cstdlib>
#include <future>
#include <memory>
#include <optional>
#include <stdexcept>
#include <vector>

#include "config/version.hpp"
#include "server/admin/routes.hpp"
#include "server/api/health.hpp"
#include "server/api/routes.hpp"
#include "server/auth/bans.hpp"
#include "server/auth/channel_rules.hpp"
#include "server/auth/token_verifier.hpp"
#include "server/backend/backend.hpp"
#include "server/cluster/orders.hpp"
#include "server/cluster/shared_bans.hpp"
#include "server/engines.hpp"
#include "server/http/client.hpp"
#include "server/http/http_connection.hpp"
#include "server/http/listener.hpp"
#include "server/http/tls_socket.hpp"
#include "server/hub/hub.hpp"
#include "server/runtime/asio_reactor.hpp"
#include "server/runtime/log.hpp"
#include "server/runtime/loop_threads.hpp"
#include "server/runtime/process.hpp"
#include "server/runtime/random.hpp"
#include "server/session/clients.hpp"
#include "server/session/rate_limits.hpp"
#include "server/transport/stream_routes.hpp"
#include "server/transport/websocket_routes.hpp"

namespace gyre {
namespace {

HttpClients make_http_clients(const LoopGroup& loops) {
  HttpClients clients;
  while (clients.size() < loops.size()) {
    clients.push_back(make_http_client(io_context_of(loops[clients.size()])));
  }
  return clients;
}

class Node {
 public:
  explicit Node(const config::Config& config) : config_{config} {
    const config::HttpServer& http = config.http_server;
    listen(http.address, http.port, http.tls, external_);
    if (http.has_internal_listener()) {
      listen(http.internal_address.empty() ? http.address : http.internal_address,
             http.internal_port.value_or(http.port),
             http.internal_tls.enabled || http.tls_external ? http.internal_tls : http.tls,
             internal_);
    }
    add_routes(http.has_internal_listener() ? internal_ : external_);
  }

  ~Node() {
    threads_.stop();
    engines_.close();
  }

  /// Accepts no client until the node knows all it must. Throws, with the cause, if it cannot.
  void start() {
    threads_.start();
    if (const auto opened = await([this] { return engines_.open(); }); !*opened) {
      throw std::runtime_error{opened->error().message};
    }
    if (const auto joined = await([this] { return join(); }); !*joined) {
      stop(clock_.now() + config_.shutdown.timeout);
      throw std::runtime_error{joined->error().message};
    }

    if (listeners_.size() > 1) {
      log::info("listening for internal endpoints",
                {{"address", listeners_[1]->address()}, {"port", listeners_[1]->port()}});
    }
    log::info("listening", {{"address", listeners_[0]->address()},
                            {"port", listeners_[0]->port()},
                            {"version", config::version()},
                            {"threads", loops_.size()},
                            {"descriptor_limit", descriptor_limit()}});
  }

  /// What was unfinished at the deadline, if anything was. The node is then still running.
  std::optional<std::string_view> stop(TimePoint deadline) {
    const auto withdraw = [this](Loop& loop, const Task& done) {
      if (loop.index() == 0) {
        for (const auto& listener : listeners_) listener->close();
        peers_.leave();
      }
      done();
    };
    // In two steps, so that every accepted socket is in a mailbox before the word to shut down.
    if (!threads_.run_on_each(withdraw, deadline) ||
        !threads_.run_on_each(std::bind_front(&Connections::shut_down, &connections_), deadline)) {
      return "connections were still open after shutdown.timeout";
    }
    if (!await([this] { return engines_.drain(); }, deadline)) {
      return "calls to the engine were still under way after shutdown.timeout";
    }
    threads_.stop();
    return std::nullopt;
  }

 private:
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
    auto joining = peers_.join(name());
    if (const auto joined = co_await joining; !joined) {
      co_return EngineError{"cannot join the other nodes: " + joined.error().message};
    }
    auto loading = shared_bans_.load();
    if (const auto loaded = co_await loading; !loaded) {
      co_return EngineError{"cannot load the bans: " + loaded.error().message};
    }
    for (const auto& listener : listeners_) listener->start();
    co_return Done{};
  }

  std::string name() const {
    if (!config_.node.name.empty()) return config_.node.name;
    return host_name() + '_' + std::to_string(listeners_[0]->port());
  }

  void listen(const std::string& address, std::int64_t port, const config::Tls& tls,
              const Router& router) {
    const TlsContext context = tls.enabled ? *make_tls_context(tls) : nullptr;
    listeners_.push_back(std::make_unique<Listener>(
        loops_, address, static_cast<std::uint16_t>(port),
        [this, context, &router](Loop& loop, std::unique_ptr<Socket> socket) {
          if (context) socket = make_tls_socket(loop, context, std::move(socket));
          serve_http(connections_, loop, router, std::move(socket));
        }));
  }

  void add_routes(Router& internal) {
    const TransportContext transports{sessions_, connections_, gate_, peers_};
    add_websocket_routes(external_, transports);
    add_stream_routes(external_, transports);

    const ApiContext api{config_, clock_,  rules_,       channels_, hub_,   clients_,
                         peers_,  orders_, shared_bans_, id_,       name(), clock_.now()};
    add_api_routes(config_.http_api.external ? external_ : internal, api);
    add_admin_routes(config_.admin.external ? external_ : internal, api, hub_, connections_);
    add_health_routes(internal, config_.health, [this] { return engines_.trouble(); });
  }

  const config::Config& config_;
  const SystemClock clock_;
  LoopThreads threads_{clock_, config_.node.threads > 0
                                   ? static_cast<std::size_t>(config_.node.threads)
                                   : usable_cpus()};
  LoopGroup& loops_ = threads_.loops();

  const std::string id_ = random_uuid();
  Engines engines_{config_, loops_, id_};
  const EngineParts& parts_ = engines_.parts();
  const Channels channels_{config_.channel, *parts_.broker, *parts_.presence};
  Hub hub_{config_.client, loops_, *parts_.broker};

  const ChannelRules rules_{config_};
  const HttpClients http_clients_ = make_http_clients(loops_);
  const TokenVerifier tokens_{rules_, clock_, *http_clients_.front()};
  const Backend backend_{config_, http_clients_};
  Bans bans_{clock_};
  RateLimits limits_{rules_, clock_, parts_.buckets};
  Clients clients_{loops_};

  cluster::Peers peers_{parts_.control, loops_[0], id_};
  cluster::Orders orders_{peers_, clients_, rules_};
  cluster::SharedBans shared_bans_{bans_, clients_, peers_, parts_.records};

  const SessionContext sessions_{config_,
                                 rules_,
                                 tokens_,
                                 bans_,
                                 backend_,
                                 limits_,
                                 channels_,
                                 hub_,
                                 clients_,
                                 id_,
                                 peers_.alone() ? nullptr : &orders_};

  Gate gate_{config_.client, clients_, backend_, clock_};
  Router external_;
  Router internal_;
  Connections connections_{loops_.size()};
  std::vector<std::unique_ptr<Listener>> listeners_;  // The external one first.
  Async<> step_;                                      // Of start-up or shutdown.
};

// Blocks them in this thread and in those it starts, so that only sigwait() sees them.
sigset_t take_signals() {
  std::signal(SIGPIPE, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

void await_stop_signal(const sigset_t& signals) {
  for (int signal = 0; sigwait(&signals, &signal) == 0 && signal == SIGHUP;) {
    log::warn("SIGHUP ignored: restart the server to apply a new configuration");
  }
}

}  // namespace

int run_node(const config::Config& config) {
  const sigset_t signals = take_signals();
  raise_descriptor_limit();
  Node node{config};

  std::optional<std::string_view> unfinished;
  {
    const PidFile pid_file{config.pid_file};
    node.start();
    await_stop_signal(signals);
    log::info("shutting down");
    unfinished = node.stop(std::chrono::steady_clock::now() + config.shutdown.timeout);
  }
  if (!unfinished) return 0;

  log::fatal(*unfinished);
  log::stop();
  std::_Exit(1);
}

}  // namespace gyre
