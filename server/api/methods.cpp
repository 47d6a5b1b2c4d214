#include "server/api/methods.hpp"

#include <algorithm>
#include <array>
#include <concepts>
#include <string>
#include <utility>
#include <vector>

#include "proto/json_writer.hpp"
#include "server/api/service.hpp"
#include "server/events/event.hpp"
#include "server/metrics/process.hpp"
#include "server/metrics/series.hpp"

namespace gyre::api {
namespace {

using cluster::NodeStatus;
using proto::JsonWriter;

// Each type of result has a write(). One that may be long has a to_json_in_slices() instead, which
// also frees it in time slices.

void write(JsonWriter& json, Done /*result*/) { json.begin_object().end_object(); }

void write_members(JsonWriter& json, const proto::StreamPosition& position) {
  if (position.offset != 0) json.key("offset").number(position.offset);
  if (!position.epoch.empty()) json.key("epoch").string(position.epoch);
}

void write(JsonWriter& json, const proto::StreamPosition& position) {
  write_members(json.begin_object(), position);
  json.end_object();
}

void write_tags(JsonWriter& json, const proto::StringMap& tags) {
  if (tags.empty()) return;
  json.key("tags").begin_object();
  for (const auto& [name, value] : tags) json.key(name).string(value);
  json.end_object();
}

void write(JsonWriter& json, const proto::ClientInfo& info) {
  json.begin_object().key("user").string(info.user).key("client").string(info.client);
  write_payload(json, "conn_info", info.conn_info);
  write_payload(json, "chan_info", info.chan_info);
  json.end_object();
}

void write(JsonWriter& json, const proto::Publication& publication) {
  write_payload(json.begin_object(), "data", *publication.data);
  if (publication.info) write(json.key("info"), *publication.info);
  json.key("offset").number(publication.offset);
  write_tags(json, *publication.tags);
  json.end_object();
}

void write(JsonWriter& json, const MapEntry& entry) {
  const proto::Publication& change = *entry.publication;
  write_payload(json.begin_object().key("key").string(change.key), "data", *change.data);
  write_tags(json, *change.tags);
  if (change.offset != 0) json.key("offset").number(change.offset);
  if (change.removed) json.key("removed").boolean(true);
  if (entry.time_ms != 0) json.key("time").number(entry.time_ms);
  json.end_object();
}

void write(JsonWriter& json, const MapWriteResult& result) {
  write_members(json.begin_object(), result.position);
  if (result.suppressed) {
    json.key("suppressed").boolean(true);
    json.key("suppress_reason").string(name_of(*result.suppressed));
  }
  json.end_object();
}

void write(JsonWriter& json, const MapStats& stats) {
  json.begin_object();
  if (stats.keys != 0) json.key("num_keys").number(stats.keys);
  json.end_object();
}

void write_usage(JsonWriter& json, const NodeStatus& node) {
  json.key("metrics").begin_object().key("interval").number(metrics::kSampleInterval.count());
  json.key("items").begin_object();
  for (const auto& [name, value] : node.metrics) json.key(name).number(value);
  json.end_object().end_object();
  json.key("process").begin_object().key("cpu").number(static_cast<double>(node.cpu_permille) / 10);
  json.key("rss").number(node.resident_bytes).end_object();
}

void write(JsonWriter& json, const PresenceStats& stats) {
  json.begin_object().key("num_clients").number(stats.clients);
  json.key("num_users").number(stats.users).end_object();
}

void write(JsonWriter& json, const std::vector<NodeStatus>& nodes) {
  json.begin_object().key("nodes").begin_array();
  for (const NodeStatus& node : nodes) {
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
}

EncodedResult to_json(const auto& result) {
  EncodedResult out;
  JsonWriter json{out.json.tail()};
  write(json, result);
  return out;
}

EncodedResult to_json(EncodedResult result) { return result; }

Async<JsonResult> to_json_in_slices(Call call, HistoryPage page) {
  ChunkedText out;
  JsonWriter json{out.tail()};
  json.begin_object().key("publications").begin_array();
  for (SharedPublication& publication : page.publications) {
    if (out.exceeds_budget()) co_return call.refuse_for_lack_of_memory();
    write(json, *std::exchange(publication, nullptr));
    if (out.end_chunk_if_full()) co_await MaybeYield{call.loop, Work::api};
  }
  json.end_array().key("epoch").string(page.top.epoch);
  json.key("offset").number(page.top.offset).end_object();
  co_return EncodedResult{std::move(out)};
}

Async<JsonResult> to_json_in_slices(Call call, MapListing listing) {
  ChunkedText out;
  JsonWriter json{out.tail()};
  json.begin_object();
  if (!listing.entries.empty()) {
    json.key("entries").begin_array();
    for (; !listing.entries.empty(); listing.entries.pop_front()) {
      if (out.exceeds_budget()) co_return call.refuse_for_lack_of_memory();
      write(json, listing.entries.front());
      if (out.end_chunk_if_full()) co_await MaybeYield{call.loop, Work::api};
    }
    json.end_array();
  }
  write_members(json, listing.position);
  if (!listing.cursor.empty()) json.key("cursor").string(listing.cursor);
  json.end_object();
  co_return EncodedResult{std::move(out)};
}

Async<JsonResult> to_json_in_slices(Call call, ChannelMerger merger) {
  ChunkedText out;
  JsonWriter json{out.tail()};
  json.begin_object().key("channels").begin_object();
  while (!merger.empty()) {
    const ChannelMerger::Entry entry = merger.take();
    json.key(entry.channel).begin_object();
    json.key("num_clients").number(entry.subscribers).end_object();
    if (out.end_chunk_if_full()) co_await MaybeYield{call.loop, Work::api};
  }
  json.end_object().end_object();
  co_return EncodedResult{std::move(out)};
}

Async<JsonResult> to_json_in_slices(Call call, ConnectionChunks chunks) {
  ChunkedText out;
  JsonWriter json{out.tail()};
  json.begin_object().key("connections").begin_object();
  for (cluster::ConnectionList& chunk : chunks) {
    co_await MaybeYield{call.loop, Work::api};
    for (const auto& [client, description] : std::exchange(chunk.entries, {})) {
      // A meta that is nested as deeply as JsonReader allows makes its description too deep.
      if (!json.raw_member(client, description)) json.key(client).begin_object().end_object();
    }
    out.end_chunk_if_full();
  }
  json.end_object().end_object();
  co_return EncodedResult{std::move(out)};
}

Async<JsonResult> to_json_in_slices(Call call, OccupancyPage occupancy) {
  const OccupancyStore::Page& page = occupancy.page;
  const bool of_users = occupancy.kind == SubjectKind::user;
  ChunkedText out;
  JsonWriter json{out.tail()};
  json.begin_object().key(of_users ? "users" : "channels").begin_array();
  for (const std::string& name : page.names) {
    events::write_name(json.begin_object(), of_users ? "user" : "channel", name);
    json.end_object();
    if (out.end_chunk_if_full()) co_await MaybeYield{call.loop, Work::api};
  }
  json.end_array().key("version").number(page.version);
  if (page.next != 0) json.key("next_cursor").string(std::to_string(page.next));
  json.end_object();
  co_return EncodedResult{std::move(out)};
}

// Runs a broadcast, and encodes each channel's result as it arrives.
Async<JsonResult> broadcast_to_json(Call call, BroadcastRequest request) {
  EncodedResult out;
  JsonWriter json{out.json.tail()};
  json.begin_object().key("responses").begin_array();
  auto broadcasting = broadcast(call, std::move(request), [&](const PublishResult& result) {
    json.begin_object();
    if (result) {
      write(json.key("result"), *result);
    } else {
      write_error(json.key("error"), result.error());
      out.has_temporary_failure |= result.error().temporary;
    }
    json.end_object();
    out.json.end_chunk_if_full();
  });
  if (const auto accepted = co_await broadcasting; !accepted) co_return accepted.error();
  json.end_array().end_object();
  co_return out;
}

Async<ApiResult<Done>> write_clients(Call call, const PresencePage& page, JsonWriter& json,
                                     ChunkedText& out) {
  for (const auto& client : page.clients) {
    co_await MaybeYield{call.loop, Work::api};
    if (out.exceeds_budget()) co_return call.refuse_for_lack_of_memory();
    write(json.key(client->client), *client);
    out.end_chunk_if_full();
  }
  co_return Done{};
}

Async<JsonResult> whole_presence_to_json(Call call, std::string channel) {
  ApiResult<PresenceScan> scan = scan_presence(call, channel);
  if (!scan) co_return scan.error();
  ChunkedText out;
  JsonWriter json{out.tail()};
  json.begin_object().key("presence").begin_object();
  while (!scan->done()) {
    const auto page = co_await scan->next();
    if (!page) co_return call.fail(page.error(), channel);
    const auto written = co_await write_clients(call, *page, json, out);
    if (!written) co_return written.error();
  }
  json.end_object().end_object();
  co_return EncodedResult{std::move(out)};
}

Async<JsonResult> presence_page_to_json(Call call, PresenceRequest request) {
  auto reading = presence_page(call, std::move(request));
  const auto page = co_await reading;
  if (!page) co_return page.error();
  ChunkedText out;
  JsonWriter json{out.tail()};
  json.begin_object().key("presence").begin_object();
  const auto written = co_await write_clients(call, *page, json, out);
  if (!written) co_return written.error();
  json.end_object();
  if (!page->next.empty()) json.key("cursor").string(page->next);
  json.end_object();
  co_return EncodedResult{std::move(out)};
}

Async<JsonResult> presence_to_json(Call call, PresenceRequest request) {
  if (request.is_paged()) return presence_page_to_json(call, std::move(request));
  return whole_presence_to_json(call, std::move(request.channel));
}

// Gyre has no server-side RPC methods, so this one only chooses an error.
struct RpcRequest {
  std::string method;

  bool read_member(auto& in) { return in.field("method", method); }
};

Async<ApiResult<Done>> rpc(Call call, RpcRequest request) {
  if (request.method.empty()) co_return call.refuse(kBadRequest, "method is required");
  co_return call.refuse(kNotFound, "the server has no RPC methods");
}

template <class Request, auto kFunction>
Async<JsonResult> decode_call_encode(Call call, RequestReader& reader) {
  Request request;
  co_await reader.read(request);
  if (!reader.json().finish()) co_return kBadRequest;

  const metrics::Stopwatch since_start;
  const auto record = [&](JsonResult result) {
    since_start.record(metrics::api_time, call.method, call.protocol);
    if (!result) count_error(call.method, result.error(), call.protocol);
    return result;
  };
  if (const auto error = reader.check_field_sizes()) co_return record(*error);

  auto calling = kFunction(call, std::move(request));
  auto result = co_await calling;
  if (!result) co_return record(std::move(result.error()));
  if constexpr (requires { to_json_in_slices(call, std::move(*result)); }) {
    auto encoding = to_json_in_slices(call, std::move(*result));
    co_return record(co_await encoding);
  } else {
    co_return record(to_json(std::move(*result)));
  }
}

template <class Request, auto kFunction>
constexpr Method row(std::string_view name, std::optional<int> legacy_number = std::nullopt) {
  const auto check_member = [](proto::JsonReader& json) {
    Request discarded;
    return RequestDecoder{json}.read_member(discarded);
  };
  return {name,
          legacy_number,
          decode_call_encode<Request, kFunction>,
          check_member,
          FieldLister::list<Request>,
          std::same_as<Request, BroadcastRequest>};
}

// Each row gets an HTTP route and its metrics, and can be used in a batch and at the legacy route.
// The number is the method's other name at that route; a new method has none. If one command of a
// batch names several methods, the first in this table runs.
constexpr std::array kMethods{
    row<PublishRequest, publish>("publish", 0),
    row<BroadcastRequest, broadcast_to_json>("broadcast", 1),
    row<SubscribeRequest, subscribe>("subscribe", 11),
    row<UnsubscribeRequest, unsubscribe>("unsubscribe", 2),
    row<DisconnectRequest, disconnect>("disconnect", 3),
    row<HistoryRequest, history>("history", 6),
    row<ChannelRequest, history_remove>("history_remove", 7),
    row<PresenceRequest, presence_to_json>("presence", 4),
    row<ChannelRequest, presence_stats>("presence_stats", 5),
    row<EmptyRequest, node_info>("info", 9),
    row<RpcRequest, rpc>("rpc", 10),
    row<RefreshRequest, refresh>("refresh", 12),
    row<ChannelsRequest, list_channels>("channels", 8),
    row<ConnectionsRequest, list_connections>("connections", 14),
    row<BlockUserRequest, block_user>("block_user", 18),
    row<UnblockUserRequest, unblock_user>("unblock_user", 19),
    row<RevokeTokenRequest, revoke_token>("revoke_token", 20),
    row<InvalidateUserTokensRequest, invalidate_user_tokens>("invalidate_user_tokens", 21),
    row<MapPublishRequest, map_publish>("map_publish", 33),
    row<MapRemoveRequest, map_remove>("map_remove", 34),
    row<MapStateRequest, map_read_state>("map_read_state", 35),
    row<MapStreamRequest, map_read_stream>("map_read_stream", 36),
    row<ChannelRequest, map_stats>("map_stats", 37),
    row<ChannelRequest, map_clear>("map_clear", 38),
    row<SharedPollPublishRequest, shared_poll_publish>("shared_poll_publish", 39),
    row<PageRequest, online_users>("online_users"),
    row<PageRequest, occupied_channels>("occupied_channels"),
};

}  // namespace

std::span<const Method> methods() { return kMethods; }

const Method* find_method(std::string_view name) {
  const auto* method = std::ranges::find(kMethods, name, &Method::name);
  return method == kMethods.end() ? nullptr : method;
}

Async<JsonResult> call_method(Call origin, const Method* method, std::string_view parameters) {
  if (method == nullptr) {
    co_return count_error("unknown", origin.refuse(kNotFound, "a command names no known method"));
  }
  const Call call{origin.node, origin.loop, method->name, origin.protocol};
  RequestReader reader{call, parameters};
  if (reader.needs_scan()) co_await reader.scan();
  auto running = method->run(call, reader);
  JsonResult result = co_await running;
  if (reader.json().ok()) co_return result;
  const std::string reason = "params: " + reader.json().error().describe();
  co_return count_error(call.method, call.refuse(kBadRequest, reason), call.protocol);
}

}  // namespace gyre::api
