#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

#include "proto/codes.hpp"
#include "proto/json_writer.hpp"
#include "server/api/call.hpp"
#include "server/session/clients.hpp"

namespace gyre::api {
namespace {

/// The connection for which an order fails logs why.
Outcome outcome_of(bool carried_out) { return carried_out ? empty_result() : kInternal; }

void write(proto::JsonWriter& json, const TokenId& token) {
  json.begin_object();
  if (!token.jti.empty()) json.key("uid").string(token.jti);
  if (token.iat != 0) json.key("issued_at").number(token.iat);
  json.end_object();
}

// False if the meta is not JSON.
bool write_state(proto::JsonWriter& json, const ClientReport& client) {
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
  if (!client.meta.empty() && !json.key("meta").compact(client.meta)) return false;
  json.end_object();
  return true;
}

}  // namespace

Async<Outcome> handle(Call call, SubscribeRequest request) {
  if (const auto options = call.options_of(request.channel); !options) co_return options.error();
  auto info = call.bytes_of(request.info);
  if (!info) co_return info.error();
  auto data = call.bytes_of(request.data);
  if (!data) co_return data.error();

  auto answer = call.node.clients.subscribe(call.loop, std::move(request.whom),
                                            {.channel = std::move(request.channel),
                                             .grant = {.info = std::move(*info),
                                                       .data = std::move(*data),
                                                       .expire_at = request.expire_at,
                                                       .override = request.override},
                                             .recover_since = std::move(request.recover_since)});
  co_return outcome_of(co_await answer);
}

Async<Outcome> handle(Call call, UnsubscribeRequest request) {
  if (!request.channel.empty()) {
    if (const auto options = call.options_of(request.channel); !options) co_return options.error();
  }
  auto answer =
      call.node.clients.unsubscribe(call.loop, std::move(request.whom), std::move(request.channel));
  co_return outcome_of(co_await answer);
}

Async<Outcome> handle(Call call, DisconnectRequest request) {
  auto answer = call.node.clients.disconnect(
      call.loop, std::move(request.whom),
      request.disconnect.value_or(proto::disconnects::force_disconnect));
  co_return outcome_of(co_await answer);
}

Async<Outcome> handle(Call call, RefreshRequest request) {
  auto info = call.bytes_of(request.info);
  if (!info) co_return info.error();

  auto answer =
      call.node.clients.refresh(call.loop, std::move(request.whom),
                                {.expired = request.expired,
                                 .expire_at = std::max<std::int64_t>(request.expire_at, 0),
                                 .info = std::move(*info)});
  co_return outcome_of(co_await answer);
}

Async<Outcome> handle(Call call, ConnectionsRequest request) {
  if (!request.expression.empty() ||
      !(request.label_filter.empty() || request.label_filter == "null")) {
    co_return call.refuse(kNotAvailable, "connections can be selected only by user");
  }
  if (request.user.empty()) co_return call.refuse(kBadRequest, "user is required");
  auto reporting = call.node.clients.report(call.loop, {.user = std::move(request.user)});
  const std::vector<ClientReport> clients = co_await reporting;

  std::string out;
  proto::JsonWriter json{out};
  json.begin_object().key("connections").begin_object();
  for (const ClientReport& client : clients) {
    json.key(client.client).begin_object();
    if (!client.app_name.empty()) json.key("app_name").string(client.app_name);
    if (!client.app_version.empty()) json.key("app_version").string(client.app_version);
    json.key("transport").string(client.transport);
    json.key("protocol").string(client.format == proto::Format::json ? "json" : "protobuf");
    json.key("user").string(client.user).key("connected_at_ms").number(client.connected_at_ms);
    json.key("ping_pong_latency_ms").number(client.ping_latency_ms);
    if (!write_state(json.key("state"), client)) co_return kNotJson;
    json.end_object();
  }
  json.end_object().end_object();
  co_return out;
}

}  // namespace gyre::api
