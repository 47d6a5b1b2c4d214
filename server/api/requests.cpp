#include "server/api/requests.hpp"

#include <array>
#include <utility>

#include "server/backend/json_decoder.hpp"

namespace gyre::api {
namespace {

class RequestDecoder : public JsonDecoder<RequestDecoder> {
 public:
  explicit RequestDecoder(proto::JsonReader& json) : JsonDecoder{json} {}

  using JsonDecoder::read_member;

  bool read_member(PublishRequest& r) {
    return field("channel", r.channel) || read_member(r.content);
  }

  bool read_member(BroadcastRequest& r) { return read_member(r.content); }

  bool read_member(Content& r) {
    return field("data", r.data.json) || field("b64data", r.data.base64) || field("tags", r.tags) ||
           field("version", r.version) || read_member(r.wishes);
  }

  bool read_member(ClientSelector& r) {
    return field("user", r.user) || field("client", r.client) || field("session", r.session);
  }

  bool read_member(SubscribeRequest& r) {
    return read_member(r.whom) || field("channel", r.channel) || field("info", r.info.json) ||
           field("b64info", r.info.base64) || field("data", r.data.json) ||
           field("b64data", r.data.base64) || field("expire_at", r.expire_at) ||
           field("recover_since", r.recover_since) || field("override", r.override) ||
           field("label_filter", r.label_filter);
  }

  bool read_member(UnsubscribeRequest& r) {
    return read_member(r.whom) || field("channel", r.channel);
  }

  bool read_member(DisconnectRequest& r) {
    if (!json_.key_is("whitelist")) return read_member(r.whom) || field("disconnect", r.disconnect);
    if (json_.skip_null()) return true;
    // What cannot be a connection's id is dropped: millions of empty strings would fit in a field.
    constexpr std::size_t kClientIdBytes = 36;
    r.whom.except.clear();
    json_.enter_array();
    for (std::string id; json_.next_element();) {
      if (json_.skip_null() || !json_.read(id)) continue;
      if (id.size() == kClientIdBytes) r.whom.except.push_back(id);
    }
    return true;
  }

  bool read_member(RefreshRequest& r) {
    return read_member(r.whom) || field("expired", r.expired) || field("expire_at", r.expire_at) ||
           field("info", r.info.json);
  }

  bool read_member(HistoryRequest& r) {
    return field("channel", r.channel) || field("limit", r.limit) || field("since", r.since) ||
           field("reverse", r.reverse);
  }

  bool read_member(proto::StreamPosition& r) {
    return field("offset", r.offset) || field("epoch", r.epoch);
  }

  bool read_member(ConnectionsRequest& r) {
    return field("user", r.user) || field("expression", r.expression) ||
           field("label_filter", r.label_filter);
  }

  bool read_member(BlockUserRequest& r) {
    return field("user", r.user) || field("expire_at", r.expire_at);
  }

  bool read_member(RevokeTokenRequest& r) {
    return field("uid", r.uid) || field("expire_at", r.expire_at);
  }

  bool read_member(InvalidateUserTokensRequest& r) {
    return read_member(static_cast<BlockUserRequest&>(r)) || field("channel", r.channel) ||
           field("issued_before", r.issued_before);
  }

  bool read_member(UnblockUserRequest& r) { return field("user", r.user); }
  bool read_member(ChannelRequest& r) { return field("channel", r.channel); }
  bool read_member(ChannelsRequest& r) { return field("pattern", r.pattern); }
  bool read_member(PageRequest& r) { return field("cursor", r.cursor) || field("limit", r.limit); }
  bool read_member(RpcRequest& r) { return field("method", r.method); }
  static bool read_member(InfoRequest& /*r*/) { return false; }
  static bool read_member(OversizeRequest& /*r*/) { return false; }
};

template <class Parameters>
Request make() {
  return Parameters{};
}

constexpr std::array kMethods{
    Method{"publish", 0, make<PublishRequest>},
    Method{"broadcast", 1, make<BroadcastRequest>},
    Method{"subscribe", 11, make<SubscribeRequest>},
    Method{"unsubscribe", 2, make<UnsubscribeRequest>},
    Method{"disconnect", 3, make<DisconnectRequest>},
    Method{"history", 6, make<HistoryRequest>},
    Method{"history_remove", 7, make<HistoryRemoveRequest>},
    Method{"presence", 4, make<PresenceRequest>},
    Method{"presence_stats", 5, make<PresenceStatsRequest>},
    Method{"info", 9, make<InfoRequest>},
    Method{"rpc", 10, make<RpcRequest>},
    Method{"refresh", 12, make<RefreshRequest>},
    Method{"channels", 8, make<ChannelsRequest>},
    Method{"connections", 14, make<ConnectionsRequest>},
    Method{"block_user", 18, make<BlockUserRequest>},
    Method{"unblock_user", 19, make<UnblockUserRequest>},
    Method{"revoke_token", 20, make<RevokeTokenRequest>},
    Method{"invalidate_user_tokens", 21, make<InvalidateUserTokensRequest>},
    Method{"online_users", std::nullopt, make<OnlineUsersRequest>},
    Method{"occupied_channels", std::nullopt, make<OccupiedChannelsRequest>},
};
static_assert(kMethods.size() == std::variant_size_v < Request > -1, "all but OversizeRequest");

}  // namespace

std::span<const Method> methods() { return kMethods; }

bool read_field(proto::JsonReader& json, Request& request) {
  return std::visit([&](auto& fields) { return RequestDecoder{json}.read_member(fields); },
                    request);
}

bool has_field(const Method& method, proto::JsonReader json) {
  json.fail("only the key is wanted");  // A reader that has failed reads no value.
  Request scratch = method.make();
  return read_field(json, scratch);
}

}  // namespace gyre::api
