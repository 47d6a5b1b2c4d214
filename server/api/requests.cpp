#include "server/api/requests.hpp"

#include <array>
#include <concepts>
#include <utility>

namespace gyre::api {
namespace {

/// An option of `override`, which is written {"value":true} so that false differs from absent.
struct BoolValue {
  bool value = false;
};

/// Reads JSON into the structs of requests.hpp. Unknown members are skipped, and null leaves a
/// field as it is, except a raw one: there it is the payload.
class Decoder {
 public:
  explicit Decoder(proto::JsonReader& json) : json_{json} {}

  template <class Object>
  void read(Object& object) {
    if (json_.skip_null()) return;
    json_.enter_object();
    while (json_.next_key()) {
      if (!member_of(object)) json_.skip();
    }
  }

 private:
  // Each reads the current member if the object has it, and says whether it does.

  bool member_of(PublishRequest& r) { return field("channel", r.channel) || member_of(r.content); }

  bool member_of(BroadcastRequest& r) {
    return field("channels", r.channels) || member_of(r.content);
  }

  bool member_of(Content& r) {
    return field("data", r.data.json) || field("b64data", r.data.base64) || field("tags", r.tags) ||
           field("version", r.version) || member_of(r.wishes);
  }

  bool member_of(PublishWishes& r) {
    return field("skip_history", r.skip_history) || field("delta", r.delta) ||
           field("idempotency_key", r.idempotency_key) || field("version_epoch", r.version_epoch);
  }

  bool member_of(ClientSelector& r) {
    return field("user", r.user) || field("client", r.client) || field("session", r.session);
  }

  bool member_of(SubscribeRequest& r) {
    return member_of(r.whom) || field("channel", r.channel) || field("info", r.info.json) ||
           field("b64info", r.info.base64) || field("data", r.data.json) ||
           field("b64data", r.data.base64) || field("expire_at", r.expire_at) ||
           field("recover_since", r.recover_since) || field("override", r.override);
  }

  bool member_of(SubscriptionOverride& r) {
    return field("presence", r.presence) || field("join_leave", r.join_leave) ||
           field("force_push_join_leave", r.force_push_join_leave) ||
           field("force_recovery", r.force_recovery) ||
           field("force_positioning", r.force_positioning);
  }

  bool member_of(UnsubscribeRequest& r) { return member_of(r.whom) || field("channel", r.channel); }

  bool member_of(DisconnectRequest& r) {
    return member_of(r.whom) || field("whitelist", r.whom.except) ||
           field("disconnect", r.disconnect);
  }

  bool member_of(RefreshRequest& r) {
    return member_of(r.whom) || field("expired", r.expired) || field("expire_at", r.expire_at) ||
           field("info", r.info.json);
  }

  bool member_of(HistoryRequest& r) {
    return field("channel", r.channel) || field("limit", r.limit) || field("since", r.since) ||
           field("reverse", r.reverse);
  }

  bool member_of(proto::StreamPosition& r) {
    return field("offset", r.offset) || field("epoch", r.epoch);
  }

  bool member_of(proto::Disconnect& r) {
    return field("code", r.code) || field("reason", r.reason);
  }

  bool member_of(ChannelRequest& r) { return field("channel", r.channel); }
  bool member_of(ChannelsRequest& r) { return field("pattern", r.pattern); }
  bool member_of(RpcRequest& r) { return field("method", r.method); }
  bool member_of(BoolValue& r) { return field("value", r.value); }
  static bool member_of(InfoRequest& /*r*/) { return false; }

  bool field(std::string_view name, auto& value) {
    if (!json_.key_is(name)) return false;
    read(value);
    return true;
  }

  void read(std::string_view& raw) { json_.read_raw(raw); }

  template <class Scalar>
    requires std::integral<Scalar> || std::same_as<Scalar, std::string>
  void read(Scalar& value) {
    if (!json_.skip_null()) json_.read(value);
  }

  template <class Object>
  void read(std::optional<Object>& object) {
    if (!json_.skip_null()) read(object.emplace());
  }

  void read(std::optional<bool>& option) {
    std::optional<BoolValue> wrapped;
    read(wrapped);
    if (wrapped) option = wrapped->value;
  }

  void read(std::vector<std::string>& list) {
    if (json_.skip_null()) return;
    list.clear();
    json_.enter_array();
    while (json_.next_element()) read(list.emplace_back());
  }

  void read(proto::StringMap& map) {
    if (json_.skip_null()) return;
    json_.enter_object();
    while (json_.next_key()) read(map[std::string{json_.key()}]);
  }

  proto::JsonReader& json_;
};

template <class Parameters>
Request read(proto::JsonReader& json) {
  Request request{std::in_place_type<Parameters>};
  Decoder{json}.read(std::get<Parameters>(request));
  return request;
}

constexpr std::array kMethods{
    Method{"publish", 0, read<PublishRequest>},
    Method{"broadcast", 1, read<BroadcastRequest>},
    Method{"subscribe", 11, read<SubscribeRequest>},
    Method{"unsubscribe", 2, read<UnsubscribeRequest>},
    Method{"disconnect", 3, read<DisconnectRequest>},
    Method{"history", 6, read<HistoryRequest>},
    Method{"history_remove", 7, read<HistoryRemoveRequest>},
    Method{"presence", 4, read<PresenceRequest>},
    Method{"presence_stats", 5, read<PresenceStatsRequest>},
    Method{"info", 9, read<InfoRequest>},
    Method{"rpc", 10, read<RpcRequest>},
    Method{"refresh", 12, read<RefreshRequest>},
    Method{"channels", 8, read<ChannelsRequest>},
};
static_assert(kMethods.size() == std::variant_size_v<Request>);

}  // namespace

std::span<const Method> methods() { return kMethods; }

}  // namespace gyre::api
