#include <chrono>
#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include "server/api/ask_nodes.hpp"
#include "server/api/service.hpp"
#include "server/metrics/process.hpp"
#include "server/metrics/series.hpp"
#include "util/version.hpp"

namespace gyre::api {
namespace {

using cluster::NodeStatus;

// These are counted even while Prometheus is disabled.
std::vector<NodeStatus::Metric> headline_metrics() {
  return {{"gyre_messages_sent_total", metrics::messages_sent.total()},
          {"gyre_publications_total",
           metrics::sent_to_broker.value(metrics::BrokerMessage::publication)},
          {"gyre_queued_bytes", metrics::queued_bytes.value()},
          {"gyre_slow_disconnects_total", metrics::slow_disconnects.value()},
          {"gyre_stalled_connections", metrics::stalled_connections.value()}};
}

Async<EngineResult<NodeStatus>> status_of(const ApiContext& node) {
  const Hub::Totals totals = node.hub.totals();
  co_return NodeStatus{
      .id = node.node_id,
      .name = node.node_name,
      .version = std::string{version()},
      .clients = node.clients.client_count(),
      .users = node.clients.user_count(),
      .channels = totals.channels,
      .subscriptions = totals.subscriptions,
      .uptime_seconds = (node.clock.now() - node.started) / std::chrono::seconds{1},
      .cpu_permille = static_cast<std::uint64_t>(std::llround(10 * metrics::cpu_percent())),
      .resident_bytes = metrics::resident_bytes(),
      .metrics = headline_metrics()};
}

}  // namespace

void serve_info_to_peers(const std::shared_ptr<const ApiContext>& node) {
  node->peers.answer<cluster::InfoQuestion>(
      [node](cluster::InfoQuestion /*question*/) { return status_of(*node); });
}

Async<ApiResult<std::vector<NodeStatus>>> node_info(Call call, EmptyRequest /*request*/) {
  return ask_all_nodes(call, cluster::InfoQuestion{}, status_of(call.node));
}

}  // namespace gyre::api
