#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>

#include "server/api/context.hpp"
#include "server/api/outcome.hpp"
#include "server/api/requests.hpp"
#include "server/runtime/async.hpp"

namespace gyre {
struct EngineError;
}

namespace gyre::api {

/// One call of a method: where it runs, and the checks that methods share. Each of those logs why
/// it fails. A plain value, which coroutines take by copy.
struct Call {
  const ApiContext& node;
  Loop& loop;
  std::string_view method;

  Error refuse(const Error& error, std::string_view reason, std::string_view channel = {}) const;
  Error fail(const EngineError& error, std::string_view channel = {}) const;
  /// For a response that Rope::lacks_room().
  Error refuse_for_lack_of_room() const;

  /// 107 for an empty name, 102 for an unknown namespace. The API asks nothing else of a name.
  /// A reload may destroy the options at the next co_await.
  Expected<const config::ChannelOptions*, Error> options_of(std::string_view channel) const;

  /// 107 for invalid base64, and for JSON that is not UTF-8.
  Expected<std::string, Error> bytes_of(const JsonOrBase64& payload) const;

  /// 106 if so many bytes are more than `channel.max_publication_size`.
  std::optional<Error> check_size(std::size_t bytes, std::string_view channel = {}) const;
};

/// Runs a request on the call's loop. The body it was read from must outlive the coroutine.
Async<Outcome> run(Call call, Request&& request);

/// For a handler that is not a coroutine itself.
Async<Outcome> ready(Outcome outcome);

Async<Outcome> handle(Call call, OversizeRequest request);

// publishing.cpp
Async<Outcome> handle(Call call, PublishRequest request);
Async<Outcome> handle(Call call, BroadcastRequest request);

// connections.cpp
Async<Outcome> handle(Call call, SubscribeRequest request);
Async<Outcome> handle(Call call, UnsubscribeRequest request);
Async<Outcome> handle(Call call, DisconnectRequest request);
Async<Outcome> handle(Call call, RefreshRequest request);

// info.cpp
Async<Outcome> handle(Call call, InfoRequest request);
/// Has this node take part when another is called with that method.
void answer_info(const std::shared_ptr<const ApiContext>& node);

// listings.cpp
Async<Outcome> handle(Call call, ChannelsRequest request);
Async<Outcome> handle(Call call, ConnectionsRequest request);
/// Has this node take part when another is called with one of those two.
void answer_listings(const std::shared_ptr<const ApiContext>& node);

// bans.cpp
Async<Outcome> handle(Call call, BlockUserRequest request);
Async<Outcome> handle(Call call, UnblockUserRequest request);
Async<Outcome> handle(Call call, RevokeTokenRequest request);
Async<Outcome> handle(Call call, InvalidateUserTokensRequest request);

// occupancy.cpp
Async<Outcome> handle(Call call, OnlineUsersRequest request);
Async<Outcome> handle(Call call, OccupiedChannelsRequest request);

// queries.cpp
/// The most history that one call reads: as much as for a client, and no less than by default.
std::size_t max_history_bytes(const ApiContext& node);
Async<Outcome> handle(Call call, HistoryRequest request);
Async<Outcome> handle(Call call, HistoryRemoveRequest request);
Async<Outcome> handle(Call call, PresenceRequest request);
Async<Outcome> handle(Call call, PresenceStatsRequest request);
Async<Outcome> handle(Call call, RpcRequest request);

}  // namespace gyre::api
