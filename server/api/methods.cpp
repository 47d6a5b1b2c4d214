#include "server/api/methods.hpp"

#include <algorithm>
#include <array>
#include <concepts>
#include <string>
#include <utility>

#include "server/api/result_json.hpp"
#include "server/api/service.hpp"
#include "server/metrics/series.hpp"

namespace gyre::api {
namespace {

// Gyre has no server-side RPC methods, so this one only chooses an error.
struct RpcRequest {
  std::string method;

  bool read_member(RequestDecoder& in) { return in.field("method", method); }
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
    since_start.record(metrics::api_time, call.method);
    if (!result) count_error(call.method, result.error());
    return result;
  };
  if (const auto error = reader.check_field_sizes()) co_return record(*error);

  auto calling = kFunction(call, std::move(request));
  auto result = co_await calling;
  if (!result) co_return record(std::move(result.error()));
  if constexpr (requires { to_json(std::move(*result)); }) {
    co_return record(to_json(std::move(*result)));
  } else {
    auto encoding = to_json_in_slices(call, std::move(*result));
    co_return record(co_await encoding);
  }
}

template <class Request, auto kFunction>
constexpr Method row(std::string_view name, std::optional<int> legacy_number = std::nullopt) {
  const auto check_member = [](proto::JsonReader& json) {
    Request discarded;
    return RequestDecoder{json}.read_member(discarded);
  };
  return {name, legacy_number, decode_call_encode<Request, kFunction>, check_member,
          std::same_as<Request, BroadcastRequest>};
}

// Each row gets an HTTP route, and can be used in a batch and at the legacy route. A function that
// returns a new type needs an encoder in result_json.hpp. If one command of a batch names several
// methods, the first in this table runs.
constexpr std::array kMethods{
    row<PublishRequest, publish>("publish", 0),
    row<BroadcastRequest, broadcast_to_json>("broadcast", 1),
    row<SubscribeRequest, subscribe>("subscribe", 11),
    row<UnsubscribeRequest, unsubscribe>("unsubscribe", 2),
    row<DisconnectRequest, disconnect>("disconnect", 3),
    row<HistoryRequest, history>("history", 6),
    row<ChannelRequest, history_remove>("history_remove", 7),
    row<ChannelRequest, presence>("presence", 4),
    row<ChannelRequest, presence_stats>("presence_stats", 5),
    row<InfoRequest, node_info>("info", 9),
    row<RpcRequest, rpc>("rpc", 10),
    row<RefreshRequest, refresh>("refresh", 12),
    row<ChannelsRequest, list_channels>("channels", 8),
    row<ConnectionsRequest, list_connections>("connections", 14),
    row<BlockUserRequest, block_user>("block_user", 18),
    row<UnblockUserRequest, unblock_user>("unblock_user", 19),
    row<RevokeTokenRequest, revoke_token>("revoke_token", 20),
    row<InvalidateUserTokensRequest, invalidate_user_tokens>("invalidate_user_tokens", 21),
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
  const Call call{origin.node, origin.loop, method->name};
  RequestReader reader{call, parameters};
  if (reader.needs_scan()) co_await reader.scan();
  auto running = method->run(call, reader);
  JsonResult result = co_await running;
  if (reader.json().ok()) co_return result;
  const std::string reason = "params: " + reader.json().error().describe();
  co_return count_error(call.method, call.refuse(kBadRequest, reason));
}

}  // namespace gyre::api
