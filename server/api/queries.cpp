#include <algorithm>
#include <string>
#include <utility>

#include "proto/json_writer.hpp"
#include "server/api/call.hpp"
#include "server/hub/channel_service.hpp"
#include "server/hub/presence_scan.hpp"
#include "server/session/reply_size.hpp"

namespace gyre::api {
namespace {

using proto::JsonWriter;

Expected<const config::ChannelOptions*, Error> with_history(Call call, std::string_view channel) {
  auto options = call.options_of(channel);
  if (!options || (*options)->has_history()) return options;
  return call.refuse(kNotAvailable, "the namespace lacks history_size and history_ttl", channel);
}

Expected<const config::ChannelOptions*, Error> with_presence(Call call, std::string_view channel) {
  auto options = call.options_of(channel);
  if (!options || (*options)->presence) return options;
  return call.refuse(kNotAvailable, "the namespace lacks presence", channel);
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
  if (!publication.tags->empty()) {
    json.key("tags").begin_object();
    for (const auto& [name, value] : *publication.tags) json.key(name).string(value);
    json.end_object();
  }
  json.end_object();
}

Error history_too_long(Call call, std::size_t max_bytes, std::string_view channel) {
  constexpr Error kHistoryTooLong{106, "more history than one reply may hold", 400};
  const std::string remedy = "the limit is " + std::to_string(max_bytes) +
                             " bytes, so read it in pages, with limit and since";
  return call.refuse(kHistoryTooLong, remedy, channel).because(remedy);
}

}  // namespace

std::size_t max_history_bytes(const ApiContext& node) {
  return std::max(max_read_bytes(node.rules()), std::size_t{32} << 20);
}

Async<Outcome> handle(Call call, HistoryRequest request) {
  const auto& [channel, limit, since, reverse] = request;
  const auto options = with_history(call, channel);
  if (!options) co_return options.error();
  if (reverse && since && since->offset == 0) {
    co_return call.refuse(kInternal, "nothing comes before since.offset 0: leave since out",
                          channel);
  }

  const std::size_t max_bytes = max_history_bytes(call.node);
  auto answer = call.node.channels.history(
      call.loop, {channel, **options},
      {.limit = limit, .since = since, .reverse = reverse, .max_bytes = max_bytes});
  auto page = co_await answer;
  if (!page) co_return call.fail(page.error(), channel);
  if (since && !since->epoch.empty() && !page->continues(*since)) {
    co_return call.refuse(kUnrecoverablePosition, "since.epoch is not the stream's", channel);
  }

  if (page->gave_up_at_bytes) co_return history_too_long(call, max_bytes, channel);

  Rope out;
  JsonWriter json{out.tail()};
  json.begin_object().key("publications").begin_array();
  std::size_t bytes = 0;
  for (SharedPublication& publication : page->publications) {
    // The memory engine copies nothing, and so never gives up.
    bytes += publication->content_bytes();
    if (bytes > max_bytes) co_return history_too_long(call, max_bytes, channel);
    if (out.lacks_room()) co_return call.refuse_for_lack_of_room();
    write(json, *std::exchange(publication, nullptr));
    if (out.end_piece_if_full()) co_await MaybeYield{call.loop, Work::api};
  }
  json.end_array().key("epoch").string(page->top.epoch);
  json.key("offset").number(page->top.offset).end_object();
  co_return std::move(out);
}

Async<Outcome> handle(Call call, HistoryRemoveRequest request) {
  if (const auto options = with_history(call, request.channel); !options) co_return options.error();
  auto answer = call.node.channels.remove_history(call.loop, request.channel);
  const auto removed = co_await answer;
  if (!removed) co_return call.fail(removed.error(), request.channel);
  co_return empty_result();
}

Async<Outcome> handle(Call call, PresenceRequest request) {
  if (const auto options = with_presence(call, request.channel); !options)
    co_return options.error();

  Rope out;
  JsonWriter json{out.tail()};
  json.begin_object().key("presence").begin_object();
  for (PresenceScan scan{call.node.channels, call.loop, request.channel}; !scan.done();) {
    const auto page = co_await scan.next();
    if (!page) co_return call.fail(page.error(), request.channel);
    if (out.lacks_room()) co_return call.refuse_for_lack_of_room();
    for (const auto& client : page->clients) {
      co_await MaybeYield{call.loop, Work::api};
      write(json.key(client->client), *client);
      out.end_piece_if_full();
    }
  }
  json.end_object().end_object();
  co_return std::move(out);
}

Async<Outcome> handle(Call call, PresenceStatsRequest request) {
  if (const auto options = with_presence(call, request.channel); !options)
    co_return options.error();
  auto answer = call.node.channels.presence_stats(call.loop, request.channel);
  const auto stats = co_await answer;
  if (!stats) co_return call.fail(stats.error(), request.channel);

  std::string out;
  JsonWriter json{out};
  json.begin_object().key("num_clients").number(stats->clients);
  json.key("num_users").number(stats->users).end_object();
  co_return std::move(out);
}

Async<Outcome> handle(Call call, RpcRequest request) {
  if (request.method.empty()) co_return call.refuse(kBadRequest, "method is required");
  co_return call.refuse(kNotFound, "the server has no RPC methods");
}

}  // namespace gyre::api
