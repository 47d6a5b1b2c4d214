#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

#include "proto/codes.hpp"
#include "server/api/call.hpp"
#include "server/session/clients.hpp"

namespace gyre::api {
namespace {

/// The connection for which an order fails logs why.
Outcome outcome_of(bool carried_out) { return carried_out ? empty_result() : kInternal; }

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

}  // namespace gyre::api
