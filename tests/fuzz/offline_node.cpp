#include "tests/fuzz/offline_node.hpp"

#include <algorithm>
#include <utility>

#include "proto/codec.hpp"
#include "proto/json_reader.hpp"
#include "server/consumers/consumer.hpp"
#include "server/http/http_connection.hpp"
#include "tests/fuzz/targets.hpp"

namespace gyre::fuzz {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMapMemoryLimit = 32 << 10;

void add_maps(config::Channel& channel) {
  using enum config::MapMode;
  using enum config::SubscriptionType;
  const auto add = [&](const char* name, config::SubscriptionType type,
                       config::MapMode mode) -> config::ChannelOptions& {
    config::ChannelOptions& options = channel.namespaces.emplace_back();
    options.name = name;
    options.subscription_type = type;
    options.join_leave = options.force_push_join_leave = options.delta_publish = true;
    options.allow_subscribe_for_client = options.allow_tags_filter = true;
    options.allowed_delta_types = {"fossil"};
    options.map = {.mode = mode,
                   .key_ttl = mode == persistent ? 0s : 15s,
                   .stream_size = mode == ephemeral ? 0 : 4,
                   .max_keys = 6,
                   .max_bytes = 2048,
                   .default_page_size = 2,
                   .min_page_size = 1,
                   .max_page_size = 3,
                   .allow_publish_for_client = true,
                   .allow_remove_for_client = true};
    return options;
  };
  config::ChannelOptions& cursors = add("cursors", map, ephemeral);
  cursors.slow_consumer = config::SlowConsumer::latest;
  cursors.allowed_delta_types.clear();
  cursors.map.client_key = config::ClientKey::client_id;
  cursors.map.remove_client_on_unsubscribe = true;
  add("lobby", map, recoverable);
  add("board", map, persistent);
  config::ChannelOptions& checked = add("checked", map, recoverable);
  checked.subscribe_proxy_enabled = true;
  checked.map.publish_proxy_enabled = checked.map.remove_proxy_enabled = true;
  add("clients", map_clients, recoverable);
  add("users", map_users, ephemeral);

  for (config::ChannelOptions& options : channel.namespaces) {
    if (options.name != "lobby" && options.name != "cache") continue;
    options.map_clients_presence_channel_prefix = "clients:";
    options.map_users_presence_channel_prefix = "users:";
  }
}

void add_channels(config::Channel& channel) {
  const config::ChannelOptions open{.presence = true,
                                    .join_leave = true,
                                    .history_size = 4,
                                    .history_ttl = 30s,
                                    .allow_positioning = true,
                                    .allow_recovery = true,
                                    .allowed_delta_types = {"fossil"},
                                    .delta_publish = true,
                                    .allow_tags_filter = true,
                                    .allow_channel_compaction = true,
                                    .allow_wildcards = true,
                                    .allow_subscribe_for_client = true,
                                    .allow_publish_for_client = true,
                                    .allow_history_for_client = true,
                                    .allow_presence_for_client = true,
                                    .allow_user_limited_channels = true};
  const auto add = [&](const char* name) -> config::ChannelOptions& {
    channel.namespaces.emplace_back(open).name = name;
    return channel.namespaces.back();
  };
  channel.without_namespace = open;

  config::ChannelOptions& cache = add("cache");
  cache.force_recovery = true;
  cache.force_recovery_mode = config::RecoveryMode::cache;
  config::ChannelOptions& batch = add("batch");
  batch.skip_sender = true;
  batch.medium_queue = true;
  batch.batch_max_size = 3;
  batch.batch_max_delay = 100ms;
  channel.namespaces.push_back({.name = "slow",
                                .allow_subscribe_for_client = true,
                                .allow_publish_for_client = true,
                                .slow_consumer = config::SlowConsumer::latest});
  config::ChannelOptions& proxied = add("proxied");
  proxied.subscribe_proxy_enabled = true;
  proxied.publish_proxy_enabled = true;
  proxied.sub_refresh_proxy_enabled = true;
}

HttpClients scripted_backend() {
  HttpClients clients;
  clients.push_back(std::make_unique<ScriptedBackend>());
  return clients;
}

}  // namespace

config::Config permissive_config() {
  config::Config config;
  config.client.token.hmac_secret_key = kTokenSecret;
  config.client.user_id_http_header = "X-User";
  config.client.allowed_origins = {"http://*.example"};
  config.client.queue_max_size = 8192;
  config.client.channel_limit = 8;
  config.client.concurrency = 2;
  add_channels(config.channel);
  add_maps(config.channel);
  config.rpc.without_namespace.proxy_enabled = true;
  for (config::Proxy* proxy : std::initializer_list<config::Proxy*>{
           &config.client.proxy.connect, &config.client.proxy.refresh,
           &config.channel.proxy.subscribe, &config.channel.proxy.publish,
           &config.channel.proxy.sub_refresh, &config.channel.proxy.map_publish,
           &config.channel.proxy.map_remove, &config.rpc.proxy}) {
    proxy->endpoint = "http://backend.invalid";
    proxy->include_connection_meta = true;
  }
  config.websocket.compression = true;
  config.websocket.message_size_limit = 2048;
  config.uni_websocket.enabled = config.init.enabled = true;
  config.sse.enabled = config.uni_sse.enabled = true;
  config.http_stream.enabled = config.uni_http_stream.enabled = true;
  config.http_api.insecure = true;
  return config;
}

void ScriptedBackend::send(Request request, Completion<Result> done) {
  require(proto::is_json(request.body), "the backend is sent JSON", request.body);
  if (responses.empty()) return done(Response{.status = 200, .body = R"({"result":{}})"});
  Result response = std::move(responses.front());
  responses.pop_front();
  done(std::move(response));
}

OfflineNode::OfflineNode(config::Config config)
    : config_{std::move(config)}, http_{scripted_backend()} {
  maps_.limit_memory(kMapMemoryLimit);
  endpoints_.add_routes(id_);
  joining_ = core_.peers.join(id_);
  stepper_.settle();
}

Peer& OfflineNode::accept() {
  Peer& peer = peers_.emplace_back(stepper_);
  serve_http(endpoints_.connections(), loop_, endpoints_.external(), peer.socket());
  return peer;
}

void OfflineNode::add_subscribers() {
  const proto::SubscribeRequest with_deltas{
      .channel = "a", .recoverable = true, .join_leave = true, .delta = "fossil"};
  for (const proto::Format format : {proto::Format::json, proto::Format::protobuf}) {
    Peer& peer = accept();
    peer.upgrade(format == proto::Format::json ? "websocket" : "websocket?format=protobuf");
    peer.send_command(format, {1, proto::ConnectRequest{}});
    peer.send_command(format, {2, with_deltas});
    peer.send_command(format, {3, proto::SubscribeRequest{.channel = "slow:a"}});
    for (const char* map : {"cursors:a", "board:a"}) {
      peer.send_command(
          format, {4, proto::SubscribeRequest{.channel = map,
                                              .delta = "fossil",
                                              .type = 1,
                                              .phase = proto::SubscribeRequest::phase_state}});
    }
  }
  require(core_.hub.totals().subscriptions == 8, "the subscribers are subscribed");
}

HttpResponse OfflineNode::post(std::string_view path, std::string_view body) {
  const Route* route = endpoints_.external().find(path);
  if (route == nullptr) return {.status = 404};
  const HttpRequest request{.method = "POST", .path = std::string{path}, .body = std::string{body}};
  Async<HttpResponse> response = route->respond(loop_, request);
  stepper_.settle();
  for (int second = 0; response.running() && second < 600; ++second) pass(1s);
  require(!response.running(), "a request is answered", path);
  return response.await_resume();
}

std::size_t OfflineNode::consume(const config::Consumer& options,
                                 std::vector<consumers::Message> messages) {
  const ApiContext api = core_.api_context(id_);
  consumers::Consumer consumer{options, api, loop_};
  Async<std::size_t> finished = consumer.run(messages);
  stepper_.settle();
  for (int second = 0; finished.running() && second < 600; ++second) pass(1s);
  require(!finished.running(), "a consumer's run ends");
  return finished.await_resume();
}

void OfflineNode::receive_node_message(std::string_view message) {
  listener_->on_control(message);
  stepper_.settle();
}

void OfflineNode::receive_event(ChannelEvent event) {
  {
    Wakeups wakeups;
    broker_.relay(std::move(event), wakeups);
  }
  stepper_.settle();
}

void OfflineNode::send(std::string_view node, std::string_view message,
                       EngineCompletion<Done> done) {
  require(cluster::decode<cluster::Envelope>(message.substr(1)).has_value(),
          "other nodes are sent envelopes");
  if (node.empty() || node == id_) listener_->on_control(message);
  done(Done{});
}

void OfflineNode::pass(Duration duration) {
  stepper_.pass(duration);
  while (maps_.expire()) continue;
  stepper_.settle();
}

std::string OfflineNode::epoch_of_map(std::string_view channel) {
  const config::ChannelOptions* options = core_.latest.settings->rules.find(channel);
  if (options == nullptr || !options->is_map()) return {};
  const auto read = [](Future<EngineResult<MapPage>> reading) -> Async<std::string> {
    EngineResult<MapPage> page = co_await reading;
    co_return std::move(page->top.epoch);
  };
  Async<std::string> epoch = read(core_.maps.read(loop_, {channel, *options}, MapStateQuery{}));
  stepper_.settle();
  return epoch.await_resume();
}

void OfflineNode::finish() {
  pass(1s);
  for (Peer& peer : peers_) peer.hang_up();
  const auto any_open = [this] { return std::ranges::any_of(peers_, &Peer::is_open); };
  for (int second = 0; any_open() && second < 600; ++second) pass(1s);
  require(!any_open(), "a connection ends once its peer has left");
  pass(1s);

  for (const Peer& peer : peers_) peer.check_received();
  require(core_.clients.client_count() == 0 && core_.clients.user_count() == 0,
          "no client is left");
  require(core_.hub.totals().channels == 0 && core_.hub.totals().subscriptions == 0,
          "no channel is left");
  require(presence_.channel_count() == 0, "no presence is left");
  // Removals, and maps that were only read, may take them past it.
  require(maps_.memory_bytes() < 8 * kMapMemoryLimit, "maps stay near their memory limit");
}

}  // namespace gyre::fuzz
