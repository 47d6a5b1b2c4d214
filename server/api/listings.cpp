// The methods that list channels or connections. Their answers can be very long, so each node
// encodes its part in time slices, and the node that was called decodes and merges them likewise.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "proto/json_writer.hpp"
#include "server/api/survey.hpp"
#include "server/session/session.hpp"
#include "util/glob.hpp"

namespace gyre::api {
namespace {

using cluster::ChannelCounts;
using cluster::ConnectionList;
using proto::JsonWriter;

/// Lists in the format of node messages. Two such lists, one after the other, are again a list.
using EncodedLists = std::vector<std::string>;

Async<EngineResult<std::string>> join(Loop& loop, Rope lists) {
  std::string joined;
  joined.reserve(lists.size());
  for (std::string& list : std::move(lists).into_pieces()) {
    co_await MaybeYield{loop, Work::api};
    joined += std::exchange(list, {});
  }
  co_return joined;
}

/// Hands the entries of `lists` to `take`, some at a time, and frees them. False if one is
/// malformed.
template <class List, class Take>
Async<bool> decode_entries(Loop& loop, EncodedLists lists, Take take) {
  for (std::string& stored : lists) {
    const std::string list = std::move(stored);
    for (std::string_view rest = list; !rest.empty();) {
      co_await MaybeYield{loop, Work::api};
      auto some = cluster::decode<List>(cluster::take_fields(rest, Rope::kPieceBytes));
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

Async<EngineResult<std::string>> list_channels(const ApiContext& node, Loop& loop,
                                               cluster::ChannelsQuestion question) {
  const EngineResult<ChannelFilter> filter = filter_for(question.pattern);
  if (!filter) co_return filter.error();
  Rope lists;
  for (std::size_t shard = 0; shard < Hub::kShardCount; ++shard) {
    co_await MaybeYield{loop, Work::api};
    lists.tail() += cluster::encode(ChannelCounts{channels_in(node.hub, shard, *filter)});
    lists.end_piece_if_full();
  }
  auto joining = join(loop, std::move(lists));
  co_return co_await joining;
}

/// A merge sort whose steps are short. It adds up the counts of a channel that occurs in several
/// runs, as one does that has subscribers on several nodes.
class ChannelMerger {
 public:
  void add_run(ChannelEntries run) {
    if (run.empty()) return;
    std::ranges::sort(run, std::greater{}, &ChannelCounts::Entry::channel);
    runs_.push_back(std::move(run));
    std::ranges::push_heap(runs_, std::greater{}, next_of);
  }

  bool empty() const { return runs_.empty(); }

  /// Takes the channel whose name comes first.
  ChannelCounts::Entry take() {
    ChannelCounts::Entry first = pop();
    while (!empty() && next_of(runs_.front()) == first.channel) {
      first.subscribers += pop().subscribers;
    }
    return first;
  }

 private:
  static std::string_view next_of(const ChannelEntries& run) { return run.back().channel; }

  ChannelCounts::Entry pop() {
    std::ranges::pop_heap(runs_, std::greater{}, next_of);
    ChannelEntries& run = runs_.back();
    ChannelCounts::Entry entry = std::move(run.back());
    run.pop_back();
    if (run.empty()) {
      runs_.pop_back();
    } else {
      std::ranges::push_heap(runs_, std::greater{}, next_of);
    }
    return entry;
  }

  std::vector<ChannelEntries> runs_;  // A heap. None is empty, and each has its first name last.
};

// Connections.

void write(JsonWriter& json, const TokenId& token) {
  json.begin_object();
  if (!token.jti.empty()) json.key("uid").string(token.jti);
  if (token.iat != 0) json.key("issued_at").number(token.iat);
  json.end_object();
}

void write_state(JsonWriter& json, const ClientReport& client) {
  json.begin_object().key("channels").begin_object();
  for (const auto& [name, channel] : client.channels) {
    json.key(name).begin_object().key("source").number(static_cast<int>(channel.source));
    json.end_object();
  }
  json.end_object().key("subscription_tokens").begin_object();
  for (const auto& [name, channel] : client.channels) {
    if (channel.token) write(json.key(name), *channel.token);
  }
  json.end_object();
  if (client.token) write(json.key("connection_token"), *client.token);
  write_payload(json, "meta", client.meta);
  json.end_object();
}

std::string describe(const ClientReport& client) {
  std::string out;
  JsonWriter json{out};
  json.begin_object();
  if (!client.app_name.empty()) json.key("app_name").string(client.app_name);
  if (!client.app_version.empty()) json.key("app_version").string(client.app_version);
  json.key("transport").string(client.transport);
  json.key("protocol").string(client.format == proto::Format::json ? "json" : "protobuf");
  json.key("user").string(client.user).key("connected_at_ms").number(client.connected_at_ms);
  json.key("ping_pong_latency_ms").number(client.ping_latency_ms);
  write_state(json.key("state"), client);
  json.end_object();
  return out;
}

Async<Rope> gather_connections(const ApiContext& node, Loop& loop, std::string user) {
  const auto by_loop = std::make_shared<std::vector<Rope>>(node.clients.loop_count());
  ClientSelector whom{.user = std::move(user)};
  auto visiting = node.clients.visit(loop, std::move(whom), [by_loop](const Session& session) {
    Rope& lists = (*by_loop)[session.loop().index()];
    lists.tail() +=
        cluster::encode(ConnectionList{{{session.client_id(), describe(session.report())}}});
    lists.end_piece_if_full();
  });
  co_await visiting;
  Rope lists;
  for (Rope& some : *by_loop) lists.append(std::move(some));
  co_return lists;
}

Async<EngineResult<std::string>> list_connections(const ApiContext& node, Loop& loop,
                                                  cluster::ConnectionsQuestion question) {
  auto gathering = gather_connections(node, loop, std::move(question.user));
  auto joining = join(loop, co_await gathering);
  co_return co_await joining;
}

}  // namespace

void answer_listings(const std::shared_ptr<const ApiContext>& node) {
  node->peers.answer<cluster::ChannelsQuestion>([node](cluster::ChannelsQuestion question) {
    return list_channels(*node, node->peers.home(), std::move(question));
  });
  node->peers.answer<cluster::ConnectionsQuestion>([node](cluster::ConnectionsQuestion question) {
    return list_connections(*node, node->peers.home(), std::move(question));
  });
}

Async<Outcome> handle(Call call, ChannelsRequest request) {
  const EngineResult<ChannelFilter> filter = filter_for(request.pattern);
  if (!filter) co_return call.refuse(kInternal, filter.error().message);
  auto asking = ask_others(call, cluster::ChannelsQuestion{std::move(request.pattern)});
  auto lists = co_await asking;
  if (!lists) co_return lists.error();

  ChannelMerger merger;
  auto decoding = decode_entries<ChannelCounts>(call.loop, std::move(*lists),
                                                std::bind_front(&ChannelMerger::add_run, &merger));
  if (!co_await decoding) co_return call.fail({"a node's answer is malformed"});
  for (std::size_t shard = 0; shard < Hub::kShardCount; ++shard) {
    co_await MaybeYield{call.loop, Work::api};
    merger.add_run(channels_in(call.node.hub, shard, *filter));
  }

  Rope out;
  JsonWriter json{out.tail()};
  json.begin_object().key("channels").begin_object();
  while (!merger.empty()) {
    const ChannelCounts::Entry entry = merger.take();
    json.key(entry.channel).begin_object();
    json.key("num_clients").number(entry.subscribers).end_object();
    if (out.end_piece_if_full()) co_await MaybeYield{call.loop, Work::api};
  }
  json.end_object().end_object();
  co_return std::move(out);
}

Async<Outcome> handle(Call call, ConnectionsRequest request) {
  if (!request.expression.empty() ||
      !(request.label_filter.empty() || request.label_filter == "null")) {
    co_return call.refuse(kNotAvailable, "connections can be selected only by user");
  }
  if (request.user.empty()) co_return call.refuse(kBadRequest, "user is required");
  auto gathering = gather_connections(call.node, call.loop, request.user);
  auto asking = ask_others(call, cluster::ConnectionsQuestion{std::move(request.user)});
  Rope own = co_await gathering;
  auto others = co_await asking;
  if (!others) co_return others.error();
  EncodedLists lists = std::move(own).into_pieces();
  for (std::string& list : *others) lists.push_back(std::move(list));

  Rope out;
  JsonWriter json{out.tail()};
  json.begin_object().key("connections").begin_object();
  const auto write_entries = [&](const std::vector<ConnectionList::Entry>& entries) {
    for (const auto& [client, description] : entries) {
      // A meta at JsonReader's limit of depth takes its description past that limit.
      if (!json.raw_member(client, description)) json.key(client).begin_object().end_object();
    }
    out.end_piece_if_full();
  };
  auto decoding = decode_entries<ConnectionList>(call.loop, std::move(lists), write_entries);
  if (!co_await decoding) co_return call.fail({"a node's answer is malformed"});
  json.end_object().end_object();
  co_return std::move(out);
}

}  // namespace gyre::api
