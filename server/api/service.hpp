#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/api/call.hpp"
#include "server/api/channel_merger.hpp"
#include "server/api/request_decoder.hpp"
#include "server/cluster/messages.hpp"
#include "server/engine/maps.hpp"
#include "server/engine/occupancy.hpp"
#include "server/hub/presence_scan.hpp"
#include "server/runtime/async.hpp"

// The server API as typed functions, one for each method. methods.hpp calls them by name, with
// JSON.
//
// To add a method, declare its request and its function here, define the function in the file of
// its subject, and add a row to kMethods in methods.cpp. A new type of result also needs a write()
// there. Describe the method, its fields and its result in openapi/description.yaml.
//
// A request's read_member() names its fields, both to RequestDecoder and to FieldLister.
//
// Threads: each function runs on the call's loop, and does long work in time slices.
// Ownership: a request borrows its raw JSON, which must outlive the coroutine.

namespace gyre::api {

// Requests that several subjects share.

struct ChannelRequest {
  std::string channel;

  bool read_member(auto& in) { return in.field("channel", channel); }
};

struct PageRequest {
  std::string cursor;
  std::int64_t limit = 0;

  bool read_member(auto& in) { return in.field("cursor", cursor) || in.field("limit", limit); }
};

// Publishing: publishing.cpp.

/// What publish and broadcast have in common.
struct PublishContent {
  JsonOrBase64 data;
  proto::StringMap tags;
  std::uint64_t version = 0;
  std::string exclude_client;
  PublishParams params;

  bool read_member(auto& in) {
    return in.field("data", data.json) || in.field("b64data", data.base64) ||
           in.field("tags", tags) || in.field("version", version) ||
           in.field("exclude_client", exclude_client) || in.read_member(params);
  }
};

struct PublishRequest {
  std::string channel;
  PublishContent content;

  bool read_member(auto& in) { return in.field("channel", channel) || content.read_member(in); }
};

/// A valid JSON array of strings and nulls. It stays text, because as strings a list that is far
/// too long to be accepted would take ten times the memory.
struct ChannelList {
  std::string_view json;
  std::size_t count = 0;
};

struct BroadcastRequest {
  ChannelList channels;  ///< RequestReader reads it, in time slices.
  PublishContent content;

  bool read_member(auto& in) { return content.read_member(in); }
};

/// The position is empty if the publication was not stored.
using PublishResult = ApiResult<proto::StreamPosition>;

Async<PublishResult> publish(Call call, PublishRequest request);

/// Hands each channel's result to `on_channel`, in the order of the list. It fails as a whole only
/// if the request is refused, and then nothing has been published.
Async<ApiResult<Done>> broadcast(Call call, BroadcastRequest request,
                                 std::function<void(const PublishResult&)> on_channel);

// Acting on connected clients, on every node: client_control.cpp.

struct SubscribeRequest {
  ClientSelector clients;
  std::string channel;
  JsonOrBase64 info;
  JsonOrBase64 data;
  std::int64_t expire_at = 0;
  std::optional<proto::StreamPosition> recover_since;
  SubscriptionOverride override;
  std::string_view label_filter;
  std::string_view server_tags_filter;

  bool read_member(auto& in) {
    return in.read_member(clients) || in.field("channel", channel) || in.field("info", info.json) ||
           in.field("b64info", info.base64) || in.field("data", data.json) ||
           in.field("b64data", data.base64) || in.field("expire_at", expire_at) ||
           in.field("recover_since", recover_since) || in.field("override", override) ||
           in.field("label_filter", label_filter) ||
           in.field("server_tags_filter", server_tags_filter);
  }
};

struct UnsubscribeRequest {
  ClientSelector clients;
  std::string channel;

  bool read_member(auto& in) { return in.read_member(clients) || in.field("channel", channel); }
};

struct DisconnectRequest {
  ClientSelector clients;
  std::optional<proto::Disconnect> disconnect;

  bool read_member(auto& in) {
    return in.read_member(clients) || in.field("disconnect", disconnect) ||
           in.client_ids("whitelist", clients.except);
  }
};

struct RefreshRequest {
  ClientSelector clients;
  bool expired = false;
  std::int64_t expire_at = 0;
  JsonOrBase64 info;

  bool read_member(auto& in) {
    return in.read_member(clients) || in.field("expired", expired) ||
           in.field("expire_at", expire_at) || in.field("info", info.json);
  }
};

Async<ApiResult<Done>> subscribe(Call call, SubscribeRequest request);
Async<ApiResult<Done>> unsubscribe(Call call, UnsubscribeRequest request);
Async<ApiResult<Done>> disconnect(Call call, DisconnectRequest request);
Async<ApiResult<Done>> refresh(Call call, RefreshRequest request);

// History: history.cpp.

struct HistoryRequest {
  std::string channel;
  std::int32_t limit = 0;
  std::optional<proto::StreamPosition> since;
  bool reverse = false;

  bool read_member(auto& in) {
    return in.field("channel", channel) || in.field("limit", limit) || in.field("since", since) ||
           in.field("reverse", reverse);
  }
};

/// The most history that one call reads: the clients' limit, but at least 32 MiB.
std::size_t max_history_bytes(const ApiContext& node);

Async<ApiResult<HistoryPage>> history(Call call, HistoryRequest request);
Async<ApiResult<Done>> history_remove(Call call, ChannelRequest request);

// Maps: map_writes.cpp and map_reads.cpp.

struct MapPublishRequest {
  std::string channel;
  std::string key;
  JsonOrBase64 data;
  proto::StringMap tags;
  std::string key_mode;
  MapWriteOptions options;

  bool read_member(auto& in) {
    return in.field("channel", channel) || in.field("key", key) || in.field("data", data.json) ||
           in.field("b64data", data.base64) || in.field("tags", tags) ||
           in.field("key_mode", key_mode) || in.field("idempotency_key", options.idempotency_key) ||
           in.field("version", options.version) ||
           in.field("version_epoch", options.version_epoch) || in.field("delta", options.delta);
  }
};

struct MapRemoveRequest {
  std::string channel;
  std::string key;
  std::string idempotency_key;

  bool read_member(auto& in) {
    return in.field("channel", channel) || in.field("key", key) ||
           in.field("idempotency_key", idempotency_key);
  }
};

struct MapStateRequest {
  std::string channel;
  std::int32_t limit = 0;
  std::string cursor;
  std::string key;
  proto::StreamPosition revision;

  bool has_revision() const { return revision.offset != 0 || !revision.epoch.empty(); }
  bool read_member(auto& in) {
    return in.field("channel", channel) || in.field("limit", limit) || in.field("cursor", cursor) ||
           in.field("key", key) || in.field("revision_offset", revision.offset) ||
           in.field("revision_epoch", revision.epoch);
  }
};

struct MapStreamRequest {
  std::string channel;
  std::int32_t limit = 0;
  proto::StreamPosition since;
  bool reverse = false;

  bool has_since() const { return since.offset != 0 || !since.epoch.empty(); }
  bool read_member(auto& in) {
    return in.field("channel", channel) || in.field("limit", limit) ||
           in.field("since_offset", since.offset) || in.field("since_epoch", since.epoch) ||
           in.field("reverse", reverse);
  }
};

using MapChangeResult = ApiResult<MapWriteResult>;

/// Entries of a map's state, or its changes.
struct MapListing {
  proto::StreamPosition position;
  std::deque<MapEntry> entries;
  std::string cursor;  ///< Of the state's next page, if there is one.
};

struct MapStats {
  std::size_t keys = 0;
};

Async<MapChangeResult> map_publish(Call call, MapPublishRequest request);
Async<MapChangeResult> map_remove(Call call, MapRemoveRequest request);
Async<ApiResult<Done>> map_clear(Call call, ChannelRequest request);
/// These two read at most max_history_bytes().
Async<ApiResult<MapListing>> map_read_state(Call call, MapStateRequest request);
Async<ApiResult<MapListing>> map_read_stream(Call call, MapStreamRequest request);
Async<ApiResult<MapStats>> map_stats(Call call, ChannelRequest request);

// Presence: presence.cpp.

struct PresenceRequest {
  std::string channel;
  PageRequest page;

  bool is_paged() const { return page.limit != 0 || !page.cursor.empty(); }
  bool read_member(auto& in) { return in.field("channel", channel) || page.read_member(in); }
};

/// For reading a whole presence, which may be of any size. The scan borrows `channel`.
ApiResult<PresenceScan> scan_presence(Call call, std::string_view channel);
/// The page's `next` is a cursor for this function, on any node.
Async<ApiResult<PresencePage>> presence_page(Call call, PresenceRequest request);
Async<ApiResult<PresenceStats>> presence_stats(Call call, ChannelRequest request);

// Questions to every node: info.cpp and listings.cpp.

/// For any method without parameters.
struct EmptyRequest {
  static bool read_member(auto& /*in*/) { return false; }
};

struct ChannelsRequest {
  std::string pattern;

  bool read_member(auto& in) { return in.field("pattern", pattern); }
};

struct ConnectionsRequest {
  std::string user;
  std::string expression;
  std::string_view label_filter;

  bool read_member(auto& in) {
    return in.field("user", user) || in.field("expression", expression) ||
           in.field("label_filter", label_filter);
  }
};

/// Each chunk is small enough to be handled in one step.
using ConnectionChunks = std::vector<cluster::ConnectionList>;

Async<ApiResult<std::vector<cluster::NodeStatus>>> node_info(Call call, EmptyRequest request);
Async<ApiResult<ChannelMerger>> list_channels(Call call, ChannelsRequest request);
Async<ApiResult<ConnectionChunks>> list_connections(Call call, ConnectionsRequest request);

/// These make this node reply when one of those three methods is called on another node.
void serve_info_to_peers(const std::shared_ptr<const ApiContext>& node);
void serve_listings_to_peers(const std::shared_ptr<const ApiContext>& node);

// Bans: bans.cpp.

struct UnblockUserRequest {
  std::string user;

  bool read_member(auto& in) { return in.field("user", user); }
};

struct BlockUserRequest {
  std::string user;
  std::int64_t expire_at = 0;

  bool read_member(auto& in) { return in.field("user", user) || in.field("expire_at", expire_at); }
};

struct RevokeTokenRequest {
  std::string uid;
  std::int64_t expire_at = 0;

  bool read_member(auto& in) { return in.field("uid", uid) || in.field("expire_at", expire_at); }
};

struct InvalidateUserTokensRequest {
  std::string user;
  std::int64_t expire_at = 0;
  std::int64_t issued_before = 0;
  std::string channel;

  bool read_member(auto& in) {
    return in.field("user", user) || in.field("expire_at", expire_at) ||
           in.field("channel", channel) || in.field("issued_before", issued_before);
  }
};

Async<ApiResult<Done>> block_user(Call call, BlockUserRequest request);
Async<ApiResult<Done>> unblock_user(Call call, UnblockUserRequest request);
Async<ApiResult<Done>> revoke_token(Call call, RevokeTokenRequest request);
Async<ApiResult<Done>> invalidate_user_tokens(Call call, InvalidateUserTokensRequest request);

// Shared polls: shared_poll.cpp.

struct SharedPollPublishRequest {
  std::string channel;
  std::string key;
  JsonOrBase64 data;
  std::uint64_t version = 0;
  std::string epoch;

  bool read_member(auto& in) {
    return in.field("channel", channel) || in.field("key", key) || in.field("data", data.json) ||
           in.field("b64data", data.base64) || in.field("version", version) ||
           in.field("epoch", epoch);
  }
};

Async<ApiResult<Done>> shared_poll_publish(Call call, SharedPollPublishRequest request);

// Who is online and which channels are occupied, for a backend that lost events: occupancy.cpp.

struct OccupancyPage {
  SubjectKind kind;
  OccupancyStore::Page page;
};

Async<ApiResult<OccupancyPage>> online_users(Call call, PageRequest request);
Async<ApiResult<OccupancyPage>> occupied_channels(Call call, PageRequest request);

}  // namespace gyre::api
