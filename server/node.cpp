// Puts the parts of a node together, and runs them.

#include "server/node.hpp"

#include <csignal>
#include <cstdlib>
#include <memory>
#include <vector>

#include "config/version.hpp"
#include "server/api/routes.hpp"
#include "server/auth/bans.hpp"
#include "server/auth/channel_rules.hpp"
#include "server/auth/token_verifier.hpp"
#include "server/backend/backend.hpp"
#include "server/engine/memory_broker.hpp"
#include "server/engine/memory_presence.hpp"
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

using namespace std::chrono_literals;

// Releasing walks the heap, so it waits until this much history has expired.
constexpr std::size_t kWorthReleasingBytes = std::size_t{16} << 20;

Async<HttpResponse> healthy(Loop& /*loop*/, const HttpRequest& /*request*/) {
  co_return HttpResponse::json("{}");
}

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

  void start() {
    loops_[0].post([this] { expire(); });
    threads_.start();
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

  /// False if connections are left at the deadline. The node is then still running.
  bool stop(TimePoint deadline) {
    const auto stop_listening = [this](Loop& loop, const Task& done) {
      if (loop.index() == 0) {
        for (const auto& listener : listeners_) listener->close();
      }
      done();
    };
    // In two steps, so that every accepted socket is in a mailbox before the word to shut down.
    if (!threads_.run_on_each(stop_listening, deadline)) return false;
    if (!threads_.run_on_each(std::bind_front(&Connections::shut_down, &connections_), deadline)) {
      return false;
    }
    threads_.stop();
    return true;
  }

 private:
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
    const TransportContext transports{sessions_, connections_, gate_};
    add_websocket_routes(external_, transports);
    add_stream_routes(external_, transports);

    std::string name = config_.node.name;
    if (name.empty()) name = host_name() + '_' + std::to_string(listeners_[0]->port());
    add_api_routes(config_.http_api.external ? external_ : internal,
                   {config_, clock_, rules_, channels_, hub_, clients_, bans_, sessions_.node_id,
                    name, clock_.now()});
    if (config_.health.enabled) internal.add(config_.health.handler_prefix, {.respond = healthy});
  }

  void expire() {
    const bool more = broker_.expire();
    loops_[0].schedule(expiry_, more ? 1ms : 1s);
    unreleased_bytes_ += broker_.take_expired_bytes();
    if (more || unreleased_bytes_ < kWorthReleasingBytes) return;
    unreleased_bytes_ = 0;
    release_free_memory();
  }

  const config::Config& config_;
  const SystemClock clock_;
  LoopThreads threads_{clock_, config_.node.threads > 0
                                   ? static_cast<std::size_t>(config_.node.threads)
                                   : usable_cpus()};
  LoopGroup& loops_ = threads_.loops();

  MemoryBroker broker_{clock_};
  MemoryPresence presence_;
  Timer expiry_{Waker::to<&Node::expire>(*this)};
  std::size_t unreleased_bytes_ = 0;
  const Channels channels_{config_.channel, broker_, presence_};
  Hub hub_{config_.client, loops_, broker_};

  const ChannelRules rules_{config_};
  const HttpClients http_clients_ = make_http_clients(loops_);
  const TokenVerifier tokens_{rules_, clock_, *http_clients_.front()};
  const Backend backend_{config_, http_clients_};
  Bans bans_{clock_};
  RateLimits limits_{rules_, clock_};
  Clients clients_{loops_};
  const SessionContext sessions_{config_, rules_,    tokens_, bans_,    backend_,
                                 limits_, channels_, hub_,    clients_, random_uuid()};

  Gate gate_{config_.client, clients_, backend_, clock_};
  Router external_;
  Router internal_;
  Connections connections_{loops_.size()};
  std::vector<std::unique_ptr<Listener>> listeners_;  // The external one first.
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

  bool stopped = false;
  {
    const PidFile pid_file{config.pid_file};
    node.start();
    await_stop_signal(signals);
    log::info("shutting down");
    stopped = node.stop(std::chrono::steady_clock::now() + config.shutdown.timeout);
  }
  if (stopped) return 0;

  log::fatal("connections were still open after shutdown.timeout");
  log::stop();
  std::_Exit(1);
}

}  // namespace gyre
