#include <algorithm>
#include <cstdint>
#include <utility>

#include "proto/codes.hpp"
#include "server/api/service.hpp"
#include "server/cluster/orders.hpp"

namespace gyre::api {
namespace {

template <class Order>
Async<ApiResult<Done>> send_order(Call call, Order order) {
  auto sending = call.node.orders.give(call.loop, std::move(order));
  const EngineResult<bool> applied = co_await sending;
  if (!applied) co_return call.fail(applied.error());
  // A connection refused the order or was closed over it, and has logged why.
  if (!*applied) co_return kPermanentInternal;
  co_return Done{};
}

}  // namespace

Async<ApiResult<Done>> subscribe(Call call, SubscribeRequest request) {
  const auto options = call.options_of_subscription(request.channel);
  if (!options) co_return options.error();
  if (!(*options)->is_stream()) {
    co_return call.bad_request(
        "only the client itself can subscribe to a map or a shared-poll channel", request.channel);
  }
  // Ignoring the filter would subscribe connections that it was meant to leave out.
  if (!request.label_filter.empty() && request.label_filter != "null") {
    co_return call.refuse(kNotAvailable, "Gyre does not enforce label_filter", request.channel);
  }
  if (!request.server_tags_filter.empty() && request.server_tags_filter != "null") {
    co_return call.refuse(kNotAvailable, "only a token or a proxy can set server_tags_filter",
                          request.channel);
  }
  auto info = call.bytes_of(request.info);
  if (!info) co_return info.error();
  auto data = call.bytes_of(request.data);
  if (!data) co_return data.error();
  if (const auto error = call.check_size(std::max(data->size(), info->size()), request.channel)) {
    co_return *error;
  }

  auto sending =
      send_order(call, cluster::Subscribe{std::move(request.clients),
                                          {.channel = std::move(request.channel),
                                           .grant = {.info = std::move(*info),
                                                     .data = std::move(*data),
                                                     .expire_at = request.expire_at,
                                                     .override = request.override},
                                           .recover_since = std::move(request.recover_since)}});
  co_return co_await sending;
}

Async<ApiResult<Done>> unsubscribe(Call call, UnsubscribeRequest request) {
  if (!request.channel.empty()) {
    const auto options = call.options_of_subscription(request.channel);
    if (!options) co_return options.error();
  }
  auto sending = send_order(
      call, cluster::Unsubscribe{std::move(request.clients), std::move(request.channel)});
  co_return co_await sending;
}

Async<ApiResult<Done>> disconnect(Call call, DisconnectRequest request) {
  return send_order(
      call, cluster::Disconnect{std::move(request.clients),
                                request.disconnect.value_or(proto::disconnects::force_disconnect)});
}

Async<ApiResult<Done>> refresh(Call call, RefreshRequest request) {
  auto info = call.bytes_of(request.info);
  if (!info) co_return info.error();
  if (const auto error = call.check_size(info->size())) co_return *error;
  auto sending =
      send_order(call, cluster::Refresh{std::move(request.clients),
                                        {.expired = request.expired,
                                         .expire_at = std::max<std::int64_t>(request.expire_at, 0),
                                         .info = std::move(*info)}});
  co_return co_await sending;
}

}  // namespace gyre::api
