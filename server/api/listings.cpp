// The methods that list channels or connections. The lists can be very long, so each node encodes
// its part in time slices, and the node that was called decodes and merges them in slices too.

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "proto/json_writer.hpp"
#include "server/api/ask_nodes.hpp"
#include "server/api/responses.hpp"
#include "server/api/service.hpp"
#include "server/client/client.hpp"
#include "server/client/registry.hpp"
#include "util/glob.hpp"

namespace gyre::api {
namespace {

using cluster::ChannelCounts;
using cluster::ConnectionList;
using proto::JsonWriter;

/// Lists in the encoding of node messages, in which two lists concatenated are again a valid list.
using EncodedLists = std::vector<std::string>;

const EngineError kMalformedReply{"a node's answer is malformed"};

Async<EngineResult<std::string>> concatenate(Loop& loop, ChunkedText lists) {
  std::string joined;
  joined.reserve(lists.size());
  for (std::string& list : std::move(lists).into_chunks()) {
    co_await MaybeYield{loop, Work::api};
    joined += std::exchange(list, {});
  }
  co_return joined;
}

/// Hands the entries of `lists` to `take`, a chunk at a time, and frees each list when it is done.
/// Returns false if one is malformed.
template <class List, class Take>
Async<bool> decode_entries(Loop& loop, EncodedLists lists, Take take) {
  for (std::string& stored : lists) {
    const std::string list = std::move(stored);
    for (std::string_view rest = list; !rest.empty();) {
      co_await MaybeYield{loop, Work::api};
      auto some = cluster::decode<List>(cluster::take_fields(rest, ChunkedText::kChunkBytes));
      if (!some) co_return false;
      take(std::move(some->entries));
    }
  }
  co_return true;
}

// Channels.

using ChannelEntries = std::vector<ChannelCounts::Entry>;
using ChannelFilter = std::function<bool(std::string_view)>;

EngineResult<ChannelFilter> filter_for(std::string_view pattern) {
  if (pattern.empty()) return ChannelFilter{[](std::string_view) { return true; }};
  std::string cause;
  const auto glob = Glob::compile(pattern, cause);
  if (!glob) return EngineError{"pattern: " + std::string{abridged(cause)}};
  return ChannelFilter{std::bind_front(&Glob::matches, *glob)};
}

ChannelEntries channels_in(const Hub& hub, std::size_t shard, const ChannelFilter& filter) {
  ChannelEntries entries;
  hub.for_each_channel(shard, filter, [&](std::string_view channel, std::size_t subscribers) {
    entries.push_back({std::string{channel}, subscribers});
  });
  return entries;
}

Async<EngineResult<std::string>> encode_own_channels(const ApiContext& node, Loop& loop,
                                                     cluster::ChannelsQuestion question) {
  const EngineResult<ChannelFilter> filter = filter_for(question.pattern);
  if (!filter) co_return filter.error();
  ChunkedText lists;
  for (std::size_t shard = 0; shard < Hub::kShardCount; ++shard) {
    co_await MaybeYield{loop, Work::api};
    lists.tail() += cluster::encode(ChannelCounts{channels_in(node.hub, shard, *filter)});
    lists.end_chunk_if_full();
  }
  auto joining = concatenate(loop, std::move(lists));
  co_return co_await joining;
}

// Connections.

void write(JsonWriter& json, const TokenId& token) {
  json.begin_object();
  if (!token.jti.empty()) json.key("uid").string(token.jti);
  if (token.iat != 0) json.key("issued_at").number(token.iat);
  json.end_object();
}

void write_state(JsonWriter& json, const Client& client) {
  json.begin_object().key("channels").begin_object();
  for (const Subscription& subscription : client.subscriptions().all()) {
    if (subscription.pending()) continue;
    json.key(subscription.channel()).begin_object();
    json.key("source").number(static_cast<int>(subscription.source()));
    json.end_object();
  }
  json.end_object().key("subscription_tokens").begin_object();
  for (const Subscription& subscription : client.subscriptions().all()) {
    if (subscription.pending() || subscription.token() == nullptr) continue;
    write(json.key(subscription.channel()), *subscription.token());
  }
  json.end_object();
  if (const auto& token = client.identity().token()) write(json.key("connection_token"), *token);
  write_payload(json, "meta", client.identity().meta());
  json.end_object();
}

std::string describe(const Client& client) {
  const Identity& identity = client.identity();
  std::string out;
  JsonWriter json{out};
  json.begin_object();
  if (!identity.app_name().empty()) json.key("app_name").string(identity.app_name());
  if (!identity.app_version().empty()) json.key("app_version").string(identity.app_version());
  json.key("transport").string(client.transport().name());
  json.key("protocol").string(client.dialect() == Dialect::protobuf ? "protobuf" : "json");
  json.key("user").string(client.user()).key("connected_at_ms").number(client.connected_at_ms());
  json.key("ping_pong_latency_ms").number(client.keep_alive().latency_ms());
  write_state(json.key("state"), client);
  json.end_object();
  return out;
}

Async<ChunkedText> gather_connections(const ApiContext& node, Loop& loop, std::string user) {
  const auto by_loop = std::make_shared<std::vector<ChunkedText>>(node.clients.loop_count());
  ClientSelector selector{.user = std::move(user)};
  auto visiting = node.clients.visit(loop, std::move(selector), [by_loop](const Client& client) {
    ChunkedText& lists = (*by_loop)[client.loop().index()];
    lists.tail() += cluster::encode(ConnectionList{{{std::string{client.id()}, describe(client)}}});
    lists.end_chunk_if_full();
  });
  co_await visiting;
  ChunkedText lists;
  for (ChunkedText& some : *by_loop) lists.append(std::move(some));
  co_return lists;
}

Async<EngineResult<std::string>> encode_own_connections(const ApiContext& node, Loop& loop,
                                                        cluster::ConnectionsQuestion question) {
  auto gathering = gather_connections(node, loop, std::move(question.user));
  auto joining = concatenate(loop, co_await gathering);
  co_return co_await joining;
}

}  // namespace

void serve_listings_to_peers(const std::shared_ptr<const ApiContext>& node) {
  node->peers.answer<cluster::ChannelsQuestion>([node](cluster::ChannelsQuestion question) {
    return encode_own_channels(*node, node->peers.home(), std::move(question));
  });
  node->peers.answer<cluster::ConnectionsQuestion>([node](cluster::ConnectionsQuestion question) {
    return encode_own_connections(*node, node->peers.home(), std::move(question));
  });
}

Async<ApiResult<ChannelMerger>> list_channels(Call call, ChannelsRequest request) {
  const EngineResult<ChannelFilter> filter = filter_for(request.pattern);
  if (!filter) co_return call.refuse(kPermanentInternal, filter.error().message);
  auto asking = ask_other_nodes(call, cluster::ChannelsQuestion{std::move(request.pattern)});
  auto lists = co_await asking;
  if (!lists) co_return lists.error();

  ChannelMerger merger;
  auto decoding = decode_entries<ChannelCounts>(call.loop, std::move(*lists),
                                                std::bind_front(&ChannelMerger::add_run, &merger));
  if (const bool decoded = co_await decoding; !decoded) co_return call.fail(kMalformedReply);
  for (std::size_t shard = 0; shard < Hub::kShardCount; ++shard) {
    co_await MaybeYield{call.loop, Work::api};
    merger.add_run(channels_in(call.node.hub, shard, *filter));
  }
  co_return merger;
}

Async<ApiResult<ConnectionChunks>> list_connections(Call call, ConnectionsRequest request) {
  if (!request.expression.empty() ||
      !(request.label_filter.empty() || request.label_filter == "null")) {
    co_return call.refuse(kNotAvailable, "connections can be selected only by user");
  }
  if (request.user.empty()) co_return call.refuse(kBadRequest, "user is required");
  auto gathering = gather_connections(call.node, call.loop, request.user);
  auto asking = ask_other_nodes(call, cluster::ConnectionsQuestion{std::move(request.user)});
  ChunkedText own = co_await gathering;
  auto others = co_await asking;
  if (!others) co_return others.error();
  EncodedLists lists = std::move(own).into_chunks();
  for (std::string& list : *others) lists.push_back(std::move(list));

  ConnectionChunks chunks;
  auto decoding = decode_entries<ConnectionList>(
      call.loop, std::move(lists), [&](auto entries) { chunks.push_back({std::move(entries)}); });
  if (const bool decoded = co_await decoding; !decoded) co_return call.fail(kMalformedReply);
  co_return chunks;
}

}  // namespace gyre::api
