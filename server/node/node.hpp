#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.hpp"
#include "server/consumers/consumers.hpp"
#include "server/net/certificates.hpp"
#include "server/net/tcp_listener.hpp"
#include "server/node/core.hpp"
#include "server/node/endpoints.hpp"
#include "server/node/engines.hpp"
#include "server/node/heap_trimmer.hpp"
#include "server/node/limits.hpp"
#include "server/node/monitor.hpp"
#include "server/runtime/loop_threads.hpp"
#include "server/runtime/queue_budget.hpp"

namespace gyre {

/// One running server: a NodeCore and its Endpoints, with real threads, engines and listeners.
///
/// Threads: one, which is not a loop's.
class Node {
 public:
  /// `config` has passed checkconfig, and outlives the node. Throws, with a message for the
  /// operator, if a port cannot be bound.
  explicit Node(const config::Config& config);
  ~Node();

  /// Opens the engines and the consumers' sources, joins the cluster, and only then consumes and
  /// accepts clients. Throws if a step fails.
  void start();

  /// `config` comes from config::plan_reload(). Returns once every loop uses it. If it throws,
  /// nothing has changed.
  void reconfigure(const config::Config& config);
  bool uses_proxy(const std::string& key) const;

  /// Fails readiness checks, refuses new clients, stops the consumers, and disconnects the clients
  /// evenly over `period`. Everything else keeps running. A loop calls `done` once the last client
  /// has been disconnected, whether by the drain or by stop().
  void drain(Duration period, Task done);

  /// Returns what was still unfinished at the deadline, if anything. The node is then still
  /// running.
  std::optional<std::string_view> stop(TimePoint deadline);

 private:
  void listen(const std::string& address, std::int64_t port,
              Certificates::Identity Certificates::* identity, const Router& router);
  Async<EngineResult<Done>> join_and_accept();
  void stop_consumers(Duration patience);
  void apply_node_limits(const NodeLimits& limits);
  void apply_loop_limits(const NodeLimits& limits, const Loop& loop);
  std::string name() const;
  std::optional<std::string> unhealthy_reason() const;

  /// Runs a coroutine on the first loop and waits for its value. Empty if the deadline comes first.
  template <class Start, class T = decltype(std::declval<Start>()().await_resume())>
  std::optional<T> run_step(Start start, std::optional<TimePoint> deadline = {});

  const config::Config& config_;  // As at start-up.
  const std::string id_;
  const SystemClock clock_;
  LoopThreads threads_;
  LoopGroup& loops_ = threads_.loops();
  const NodeLimits initial_limits_;
  QueueBudget queue_budget_{loops_, initial_limits_.queue_bytes};
  Engines engines_{config_, loops_, id_};
  const HttpClients http_clients_;
  NodeCore core_;
  const Monitor monitor_{config_, loops_, engines_, core_.hub, core_.clients};
  HeapTrimmer heap_trimmer_;
  std::shared_ptr<const Certificates> latest_certificates_;
  Reloadable<Certificates> certificates_{loops_, latest_certificates_};
  Endpoints endpoints_{config_, loops_, core_};
  std::vector<std::unique_ptr<TcpListener>> listeners_;  // The external one first.
  std::optional<consumers::Consumers> consumers_;  // Set once the listeners have given a name.
  Async<> step_;                                   // The coroutine of run_step().
};

}  // namespace gyre
