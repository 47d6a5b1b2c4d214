// The method `info`: what one node answers, and how the answers are put together.

#include <chrono>
#include <cmath>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "proto/json_writer.hpp"
#include "server/api/survey.hpp"
#include "server/metrics/process.hpp"
#include "server/metrics/series.hpp"
#include "util/version.hpp"

namespace gyre::api {
namespace {

using cluster::NodeStatus;
using proto::JsonWriter;

// These are kept up even while Prometheus is off.
std::vector<NodeStatus::Metric> chief_metrics() {
  return {{"gyre_messages_sent_total", metrics::messages_sent.total()},
          {"gyre_publications_total",
           metrics::sent_to_broker.value(metrics::BrokerMessage::publication)},
          {"gyre_queued_bytes", metrics::queued_bytes.value()},
          {"gyre_slow_disconnects_total", metrics::slow_disconnects.value()},
          {"gyre_stalled_connections", metrics::stalled_connections.value()}};
}

void write_usage(JsonWriter& json, const NodeStatus& node) {
  json.key("metrics").begin_object().key("interval").number(metrics::kSampleInterval.count());
  json.key("items").begin_object();
  for (const auto& [name, value] : node.metrics) json.key(name).number(value);
  json.end_object().end_object();
  json.key("process").begin_object().key("cpu").number(static_cast<double>(node.cpu_permille) / 10);
  json.key("rss").number(node.resident_bytes).end_object();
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
      .metrics = chief_metrics()};
}

}  // namespace

void answer_info(const std::shared_ptr<const ApiContext>& node) {
  node->peers.answer<cluster::InfoQuestion>(
      [node](cluster::InfoQuestion /*question*/) { return status_of(*node); });
}

Async<Outcome> handle(Call call, InfoRequest /*request*/) {
  auto surveying = survey(call, cluster::InfoQuestion{}, status_of(call.node));
  const auto nodes = co_await surveying;
  if (!nodes) co_return nodes.error();

  std::string out;
  JsonWriter json{out};
  json.begin_object().key("nodes").begin_array();
  for (const NodeStatus& node : *nodes) {
    json.begin_object().key("uid").string(node.id);
    json.key("name").string(node.name);
    json.key("version").string(node.version);
    json.key("num_clients").number(node.clients);
    json.key("num_users").number(node.users);
    json.key("num_channels").number(node.channels);
    if (node.uptime_seconds > 0) json.key("uptime").number(node.uptime_seconds);
    write_usage(json, node);
    json.key("num_subs").number(node.subscriptions).end_object();
  }
  json.end_array().end_object();
  co_return std::move(out);
}

}  // namespace gyre::api
