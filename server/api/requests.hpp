#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "proto/json_reader.hpp"
#include "proto/messages.hpp"
#include "server/auth/grant.hpp"
#include "server/backend/json_or_base64.hpp"
#include "server/hub/channel_service.hpp"
#include "server/session/clients.hpp"

// The server API's methods and their parameters. A request borrows its raw JSON from the body.

namespace gyre::api {

/// What publish and broadcast have in common.
struct Content {
  JsonOrBase64 data;
  proto::StringMap tags;
  std::uint64_t version = 0;
  PublishParams wishes;
};

struct PublishRequest {
  std::string channel;
  Content content;
};

struct BroadcastRequest {
  /// A JSON array of strings and nulls, checked but still text: as strings, a list far too long to
  /// be accepted would take ten times the memory.
  std::string_view channels;
  std::size_t channel_count = 0;
  Content content;
};

struct SubscribeRequest {
  ClientSelector whom;
  std::string channel;
  JsonOrBase64 info;
  JsonOrBase64 data;
  std::int64_t expire_at = 0;
  std::optional<proto::StreamPosition> recover_since;
  SubscriptionOverride override;
  std::string_view label_filter;
};

struct UnsubscribeRequest {
  ClientSelector whom;
  std::string channel;
};

struct DisconnectRequest {
  ClientSelector whom;
  std::optional<proto::Disconnect> disconnect;
};

struct RefreshRequest {
  ClientSelector whom;
  bool expired = false;
  std::int64_t expire_at = 0;
  JsonOrBase64 info;  // Only ever given as JSON.
};

struct ChannelRequest {
  std::string channel;
};

struct PresenceRequest : ChannelRequest {};
struct PresenceStatsRequest : ChannelRequest {};
struct HistoryRemoveRequest : ChannelRequest {};

using proto::HistoryRequest;

struct ChannelsRequest {
  std::string pattern;
};

struct InfoRequest {};

struct RpcRequest {
  std::string method;
};

struct ConnectionsRequest {
  std::string user;
  std::string expression;
  std::string_view label_filter;
};

struct BlockUserRequest {
  std::string user;
  std::int64_t expire_at = 0;
};

struct UnblockUserRequest {
  std::string user;
};

struct RevokeTokenRequest {
  std::string uid;
  std::int64_t expire_at = 0;
};

struct InvalidateUserTokensRequest : BlockUserRequest {
  std::int64_t issued_before = 0;
  std::string channel;
};

struct PageRequest {
  std::string cursor;
  std::int64_t limit = 0;
};

struct OnlineUsersRequest : PageRequest {};
struct OccupiedChannelsRequest : PageRequest {};

/// Stands for a request of any method with a field that was too long to be read.
struct OversizeRequest {
  std::size_t max_bytes = 0;
};

using Request = std::variant<PublishRequest, BroadcastRequest, SubscribeRequest, UnsubscribeRequest,
                             DisconnectRequest, HistoryRequest, HistoryRemoveRequest,
                             PresenceRequest, PresenceStatsRequest, InfoRequest, RpcRequest,
                             RefreshRequest, ChannelsRequest, ConnectionsRequest, BlockUserRequest,
                             UnblockUserRequest, RevokeTokenRequest, InvalidateUserTokensRequest,
                             OnlineUsersRequest, OccupiedChannelsRequest, OversizeRequest>;

struct Method {
  std::string_view name;
  std::optional<int> legacy_number;
  Request (*make)();  ///< With no field set.
};

/// Every method but `batch`. Of several in one command of a batch, the first listed here runs.
std::span<const Method> methods();

/// If `request` has a field for the reader's latest key, reads the value into it and returns true.
/// The reader keeps any error. A broadcast's `channels` are left to BodyReader.
bool read_field(proto::JsonReader& json, Request& request);

/// Whether the method has a field for the reader's latest key.
bool has_field(const Method& method, proto::JsonReader json);

}  // namespace gyre::api
