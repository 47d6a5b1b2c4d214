#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "proto/shared.hpp"

// The messages of the client protocol, as plain values that own their contents. Members carry
// their wire names. Zero, false and empty all mean absent.

namespace gyre::proto {

/// An application's payload: any bytes in Protobuf, the text of one JSON value in JSON.
using Raw = std::string;

using StringMap = std::map<std::string, std::string>;

struct Error {
  std::uint32_t code = 0;
  std::string message;
  bool temporary = false;

  bool operator==(const Error&) const = default;
};

/// The bytes in its keys and values.
inline std::size_t bytes_in(const StringMap& map) {
  std::size_t bytes = 0;
  for (const auto& [key, value] : map) bytes += key.size() + value.size();
  return bytes;
}

struct ClientInfo {
  std::string user;
  std::string client;
  Raw conn_info;
  Raw chan_info;

  std::size_t content_bytes() const {
    return user.size() + client.size() + conn_info.size() + chan_info.size();
  }

  bool operator==(const ClientInfo&) const = default;
};

struct StreamPosition {
  std::uint64_t offset = 0;
  std::string epoch;

  bool operator==(const StreamPosition&) const = default;
};

struct Publication {
  Shared<Raw> data;
  std::optional<ClientInfo> info;  // The publisher, if it was a client.
  std::uint64_t offset = 0;        // Zero if it is not in history.
  Shared<StringMap> tags;
  bool delta = false;     // `data` is a delta from the publication before, or the key's.
  bool removed = false;   // `key` is gone.
  std::int64_t time = 0;  // Unix ms. Stays zero in what clients are sent.
  std::string channel;    // For wildcard subscriptions.
  std::string key;        // In a map or a shared-poll channel.
  std::string epoch;      // On the publication with offset 1.
  std::uint64_t version = 0;

  // These two are stored, but never sent to a client.
  Shared<std::string> excluded_client;  // The id of the one connection that does not get it.
  // In a map's change: the tags of the entry that it replaces or removes, if they were others.
  std::optional<Shared<StringMap>> previous_tags;

  /// The size of its data and tags, which `channel.max_publication_size` limits.
  std::size_t payload_bytes() const { return data->size() + bytes_in(*tags); }
  /// The size of its data, key, publisher and tags, without the overhead of whatever stores it.
  std::size_t content_bytes() const {
    return payload_bytes() + key.size() + (info ? info->content_bytes() : 0) +
           excluded_client->size() + (previous_tags ? bytes_in(**previous_tags) : 0);
  }

  bool operator==(const Publication&) const = default;
};

/// History and every message that quotes a publication share one copy of it. Never null.
using SharedPublication = std::shared_ptr<const Publication>;

/// A condition on a publication's tags; see filter.hpp.
struct FilterNode {
  std::string op;
  std::string key;
  std::string cmp;
  std::string val;
  std::vector<std::string> vals;
  std::vector<FilterNode> nodes;

  bool operator==(const FilterNode&) const = default;
};

// Requests.

struct SubscribeRequest {
  static constexpr std::int64_t flag_channel_compaction = 1;
  static constexpr std::int64_t flag_reject_unrecovered = 2;

  // The phases in which a map is loaded. A result's phase says which request comes next.
  static constexpr std::int32_t phase_live = 0;
  static constexpr std::int32_t phase_stream = 1;
  static constexpr std::int32_t phase_state = 2;

  std::string channel;
  std::string token;
  bool recover = false;
  std::string epoch;
  std::uint64_t offset = 0;
  Raw data;
  bool positioned = false;
  bool recoverable = false;
  bool join_leave = false;
  std::string delta;
  std::optional<FilterNode> tf;
  std::int64_t flag = 0;
  std::int32_t type = 0;  // The number of a config::SubscriptionType.
  std::int32_t phase = 0;
  std::string cursor;
  std::int32_t limit = 0;
};

struct ConnectRequest {
  std::string token;
  Raw data;
  std::map<std::string, SubscribeRequest> subs;  // By channel.
  std::string name;
  std::string version;
  StringMap headers;
};

struct UnsubscribeRequest {
  std::string channel;
};

struct PublishRequest {
  static constexpr std::int32_t type_map = 1;  // Any other type publishes to a stream.

  std::string channel;
  Raw data;
  std::int32_t type = 0;
  std::string key;
  bool removed = false;
};

struct PresenceRequest {
  std::string channel;
};

struct PresenceStatsRequest {
  std::string channel;
};

struct HistoryRequest {
  std::string channel;
  std::int32_t limit = 0;
  std::optional<StreamPosition> since;
  bool reverse = false;
};

/// Not the keep-alive, which is an empty Reply answered by an empty Command.
struct PingRequest {};

struct SendRequest {
  Raw data;
};

struct RPCRequest {
  Raw data;
  std::string method;
};

struct RefreshRequest {
  std::string token;
};

struct KeyedItem {
  std::string key;
  std::uint64_t version = 0;  // The one that the client has.
};

/// Keys of a shared-poll channel, with the backend's signature that lets the client track them.
struct TrackBatch {
  std::string signature;
  std::vector<KeyedItem> items;
};

struct SubRefreshRequest {
  // Any other type refreshes the token.
  static constexpr std::int32_t type_track = 1;
  static constexpr std::int32_t type_untrack = 2;

  std::string channel;
  std::string token;
  std::int32_t type = 0;
  std::vector<TrackBatch> track;
  std::vector<std::string> untrack;
};

struct Command {
  std::uint32_t id = 0;

  /// The wire allows several requests in one command. This is the first of them in the order of
  /// the alternatives, which is the one that runs.
  std::variant<std::monostate, ConnectRequest, PingRequest, SubscribeRequest, UnsubscribeRequest,
               PublishRequest, PresenceRequest, PresenceStatsRequest, HistoryRequest, RPCRequest,
               SendRequest, RefreshRequest, SubRefreshRequest>
      request;

  // The decoder sets these two, and the encoder ignores them.
  bool has_send = false;   // There was a `send`, whether or not it is `request`.
  bool only_ping = false;  // There was a `ping` and no other request.
};

/// Commands for a connection that cannot send by itself.
struct EmulationRequest {
  std::string node;
  std::string session;
  Raw data;  // In JSON a string that holds the commands: see parse_json_string().
};

// Results.

struct SubscribeResult {
  bool expires = false;
  std::uint32_t ttl = 0;
  bool recoverable = false;
  std::string epoch;
  std::vector<SharedPublication> publications;
  bool recovered = false;
  std::uint64_t offset = 0;
  bool positioned = false;
  Raw data;
  bool was_recovering = false;
  bool delta = false;
  std::int64_t id = 0;
  std::int32_t type = 0;  // All three types of map are reported as 1.
  std::int32_t phase = 0;
  std::string cursor;
  std::vector<SharedPublication> state;
  std::uint32_t publish_debounce = 0;
};

struct ConnectResult {
  std::string client;
  std::string version;
  bool expires = false;
  std::uint32_t ttl = 0;
  Raw data;
  std::map<std::string, SubscribeResult> subs;  // By channel.
  std::uint32_t ping = 0;
  bool pong = false;
  std::string session;
  std::string node;
  std::int64_t time = 0;
};

struct UnsubscribeResult {};

struct PublishResult {};

struct PresenceResult {
  std::map<std::string, ClientInfo> presence;  // By client id.
};

struct PresenceStatsResult {
  std::uint32_t num_clients = 0;
  std::uint32_t num_users = 0;
};

struct HistoryResult {
  std::vector<SharedPublication> publications;
  std::string epoch;
  std::uint64_t offset = 0;
};

struct PingResult {};

struct RPCResult {
  Raw data;
};

struct RefreshResult {
  std::string client;
  std::string version;
  bool expires = false;
  std::uint32_t ttl = 0;
};

struct SubRefreshResult {
  bool expires = false;
  std::uint32_t ttl = 0;
};

// Pushes.

struct Join {
  std::optional<ClientInfo> info;
};

struct Leave {
  std::optional<ClientInfo> info;
};

struct Unsubscribe {
  std::uint32_t code = 0;
  std::string reason;

  bool operator==(const Unsubscribe&) const = default;
};

struct Message {
  Raw data;
};

struct Subscribe {
  bool recoverable = false;
  std::string epoch;
  std::uint64_t offset = 0;
  bool positioned = false;
  Raw data;
};

/// What a ConnectResult says, for a connection that gets no replies.
struct Connect {
  std::string client;
  std::string version;
  Raw data;
  std::map<std::string, SubscribeResult> subs;
  bool expires = false;
  std::uint32_t ttl = 0;
  std::uint32_t ping = 0;
  bool pong = false;
  std::string session;
  std::string node;
  std::int64_t time = 0;
};

struct Disconnect {
  std::uint32_t code = 0;
  std::string reason;
  bool reconnect = false;  // Left false: clients go by the code.

  bool operator==(const Disconnect&) const = default;
};

struct Refresh {
  bool expires = false;
  std::uint32_t ttl = 0;
};

struct Push {
  std::int64_t id = 0;  // Stands for `channel` once compaction is agreed.
  std::string channel;
  std::variant<std::monostate, SharedPublication, Join, Leave, Unsubscribe, Message, Subscribe,
               Connect, Disconnect, Refresh>
      body;
};

struct Reply {
  std::uint32_t id = 0;
  std::variant<std::monostate, Error, Push, ConnectResult, SubscribeResult, UnsubscribeResult,
               PublishResult, PresenceResult, PresenceStatsResult, HistoryResult, PingResult,
               RPCResult, RefreshResult, SubRefreshResult>
      body;
};

}  // namespace gyre::proto
