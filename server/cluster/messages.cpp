#include "server/cluster/messages.hpp"

#include "proto/protobuf_codec.hpp"

// Never change a field's number, and never reuse one.
namespace gyre::proto::schema {

template <>
inline constexpr auto fields<cluster::Envelope> = std::tuple{
    Field{1, "kind", &cluster::Envelope::kind},
    Field{2, "from", &cluster::Envelope::from},
    Field{3, "body", &cluster::Envelope::body},
    Field{4, "question", &cluster::Envelope::question},
    Field{5, "error", &cluster::Envelope::error},
    Field{6, "series", &cluster::Envelope::series},
    Field{7, "part", &cluster::Envelope::part},
    Field{8, "more", &cluster::Envelope::more},
    Field{9, "oldest_open", &cluster::Envelope::oldest_open},
    Field{10, "age_ms", &cluster::Envelope::age_ms},
};

template <>
inline constexpr auto fields<cluster::Announcement> = std::tuple{
    Field{1, "name", &cluster::Announcement::name},
    Field{2, "newcomer", &cluster::Announcement::newcomer},
    Field{3, "stranger", &cluster::Announcement::stranger},
    Field{4, "protocol", &cluster::Announcement::protocol},
    Field{5, "starting", &cluster::Announcement::starting},
    Field{6, "can_trace", &cluster::Announcement::can_trace},
};

template <>
inline constexpr auto fields<cluster::SharedSetting> = std::tuple{
    Field{1, "name", &cluster::SharedSetting::name},
    Field{2, "value", &cluster::SharedSetting::value},
    Field{3, "may_roll", &cluster::SharedSetting::may_roll},
};

template <>
inline constexpr auto fields<cluster::Introduction> = std::tuple{
    Field{1, "number", &cluster::Introduction::number},
    Field{2, "route", &cluster::Introduction::route},
};

template <>
inline constexpr auto fields<cluster::NodeDescription::KnownNode> = std::tuple{
    Field{1, "id", &cluster::NodeDescription::KnownNode::id},
    Field{2, "name", &cluster::NodeDescription::KnownNode::name},
    Field{3, "silent_ms", &cluster::NodeDescription::KnownNode::silent_ms},
};

template <>
inline constexpr auto fields<cluster::NodeDescription> = std::tuple{
    Field{1, "to", &cluster::NodeDescription::to},
    Field{2, "route", &cluster::NodeDescription::route},
    Field{3, "roles", &cluster::NodeDescription::roles},
    Field{4, "settings", &cluster::NodeDescription::settings},
    Field{5, "starting", &cluster::NodeDescription::starting},
    Field{6, "started_at_ms", &cluster::NodeDescription::started_at_ms},
    Field{7, "roster", &cluster::NodeDescription::roster},
};

template <>
inline constexpr auto fields<ClientSelector> = std::tuple{
    Field{1, "user", &ClientSelector::user},
    Field{2, "client", &ClientSelector::client},
    Field{3, "session", &ClientSelector::session},
    Field{4, "except", &ClientSelector::except},
};

template <>
inline constexpr auto fields<SubscriptionOverride> = std::tuple{
    Field{1, "presence", &SubscriptionOverride::presence},
    Field{2, "join_leave", &SubscriptionOverride::join_leave},
    Field{3, "force_push_join_leave", &SubscriptionOverride::force_push_join_leave},
    Field{4, "force_recovery", &SubscriptionOverride::force_recovery},
    Field{5, "force_positioning", &SubscriptionOverride::force_positioning},
};

template <>
inline constexpr auto fields<SubscriptionGrant> = std::tuple{
    Field{1, "info", &SubscriptionGrant::info},
    Field{2, "data", &SubscriptionGrant::data},
    Field{3, "expire_at", &SubscriptionGrant::expire_at},
    Field{4, "override", &SubscriptionGrant::override},
};

template <>
inline constexpr auto fields<SubscribeOrder> = std::tuple{
    Field{1, "channel", &SubscribeOrder::channel},
    Field{2, "grant", &SubscribeOrder::grant},
    Field{3, "recover_since", &SubscribeOrder::recover_since},
};

template <>
inline constexpr auto fields<RefreshOrder> = std::tuple{
    Field{1, "expired", &RefreshOrder::expired},
    Field{2, "expire_at", &RefreshOrder::expire_at},
    Field{3, "info", &RefreshOrder::info},
};

template <>
inline constexpr auto fields<cluster::Subscribe> = std::tuple{
    Field{1, "whom", &cluster::Subscribe::whom},
    Field{2, "order", &cluster::Subscribe::order},
};

template <>
inline constexpr auto fields<cluster::Unsubscribe> = std::tuple{
    Field{1, "whom", &cluster::Unsubscribe::whom},
    Field{2, "channel", &cluster::Unsubscribe::channel},
};

template <>
inline constexpr auto fields<cluster::Disconnect> = std::tuple{
    Field{1, "whom", &cluster::Disconnect::whom},
    Field{2, "why", &cluster::Disconnect::why},
};

template <>
inline constexpr auto fields<cluster::Refresh> = std::tuple{
    Field{1, "whom", &cluster::Refresh::whom},
    Field{2, "order", &cluster::Refresh::order},
};

template <>
inline constexpr auto fields<cluster::MissedOrder> = std::tuple{
    Field{1, "action", &cluster::MissedOrder::action},
    Field{2, "whom", &cluster::MissedOrder::whom},
    Field{3, "channel", &cluster::MissedOrder::channel},
    Field{4, "why", &cluster::MissedOrder::why},
    Field{5, "number", &cluster::MissedOrder::number},
    Field{6, "age_ms", &cluster::MissedOrder::age_ms},
};

template <>
inline constexpr auto fields<cluster::MissedOrderList> = std::tuple{
    Field{1, "orders", &cluster::MissedOrderList::orders},
    Field{2, "node", &cluster::MissedOrderList::node},
    Field{3, "known_ms", &cluster::MissedOrderList::known_ms},
};

template <>
inline constexpr auto fields<cluster::MissedOrdersQuestion> = std::tuple{
    Field{1, "node", &cluster::MissedOrdersQuestion::node},
};

template <>
inline constexpr auto fields<cluster::NodeStatus::Metric> = std::tuple{
    Field{1, "name", &cluster::NodeStatus::Metric::name},
    Field{2, "value", &cluster::NodeStatus::Metric::value},
};

template <>
inline constexpr auto fields<cluster::NodeStatus> = std::tuple{
    Field{1, "id", &cluster::NodeStatus::id},
    Field{2, "name", &cluster::NodeStatus::name},
    Field{3, "version", &cluster::NodeStatus::version},
    Field{4, "clients", &cluster::NodeStatus::clients},
    Field{5, "users", &cluster::NodeStatus::users},
    Field{6, "channels", &cluster::NodeStatus::channels},
    Field{7, "subscriptions", &cluster::NodeStatus::subscriptions},
    Field{8, "uptime_seconds", &cluster::NodeStatus::uptime_seconds},
    Field{9, "cpu_permille", &cluster::NodeStatus::cpu_permille},
    Field{10, "resident_bytes", &cluster::NodeStatus::resident_bytes},
    Field{11, "metrics", &cluster::NodeStatus::metrics},
};

template <>
inline constexpr auto fields<cluster::ChannelCounts::Entry> = std::tuple{
    Field{1, "channel", &cluster::ChannelCounts::Entry::channel},
    Field{2, "subscribers", &cluster::ChannelCounts::Entry::subscribers},
};

template <>
inline constexpr auto fields<cluster::ChannelCounts> = std::tuple{
    Field{1, "entries", &cluster::ChannelCounts::entries},
    Field{2, "total", &cluster::ChannelCounts::total},
};

template <>
inline constexpr auto fields<cluster::ChannelsQuestion> = std::tuple{
    Field{1, "pattern", &cluster::ChannelsQuestion::pattern},
};

template <>
inline constexpr auto fields<cluster::ConnectionList::Entry> = std::tuple{
    Field{1, "client", &cluster::ConnectionList::Entry::client},
    Field{2, "json", &cluster::ConnectionList::Entry::json},
};

template <>
inline constexpr auto fields<cluster::ConnectionList> = std::tuple{
    Field{1, "entries", &cluster::ConnectionList::entries},
};

template <>
inline constexpr auto fields<cluster::ConnectionsQuestion> = std::tuple{
    Field{1, "user", &cluster::ConnectionsQuestion::user},
};

template <>
inline constexpr auto fields<cluster::BusiestQuestion> = std::tuple{
    Field{1, "text", &cluster::BusiestQuestion::text},
    Field{2, "among", &cluster::BusiestQuestion::among},
};

template <>
inline constexpr auto fields<cluster::SubscriberList::Entry> = std::tuple{
    Field{1, "user", &cluster::SubscriberList::Entry::user},
    Field{2, "client", &cluster::SubscriberList::Entry::client},
};

template <>
inline constexpr auto fields<cluster::SubscriberList> = std::tuple{
    Field{1, "entries", &cluster::SubscriberList::entries},
    Field{2, "total", &cluster::SubscriberList::total},
    Field{3, "node", &cluster::SubscriberList::node},
};

template <>
inline constexpr auto fields<cluster::SubscribersQuestion> = std::tuple{
    Field{1, "channel", &cluster::SubscribersQuestion::channel},
    Field{2, "after_user", &cluster::SubscribersQuestion::after_user},
    Field{3, "after_client", &cluster::SubscribersQuestion::after_client},
};

template <>
inline constexpr auto fields<TraceTarget> = std::tuple{
    Field{1, "user", &TraceTarget::user},
    Field{2, "channel", &TraceTarget::channel},
};

template <>
inline constexpr auto fields<cluster::TraceQuestion> = std::tuple{
    Field{1, "id", &cluster::TraceQuestion::id},
    Field{2, "target", &cluster::TraceQuestion::target},
    Field{3, "stop", &cluster::TraceQuestion::stop},
};

template <>
inline constexpr auto fields<TraceBatch::Event> = std::tuple{
    Field{1, "time_ms", &TraceBatch::Event::time_ms},
    Field{2, "json", &TraceBatch::Event::json},
};

template <>
inline constexpr auto fields<TraceBatch::Dropped> = std::tuple{
    Field{1, "kind", &TraceBatch::Dropped::kind},
    Field{2, "count", &TraceBatch::Dropped::count},
};

template <>
inline constexpr auto fields<TraceBatch> = std::tuple{
    Field{1, "number", &TraceBatch::number},
    Field{2, "events", &TraceBatch::events},
    Field{3, "dropped", &TraceBatch::dropped},
};

template <>
inline constexpr auto fields<cluster::EmulationReceipt> = std::tuple{
    Field{1, "receipt", &cluster::EmulationReceipt::receipt},
};

template <>
inline constexpr auto fields<cluster::Emulation> = std::tuple{
    Field{1, "session", &cluster::Emulation::session},
    Field{2, "commands", &cluster::Emulation::commands},
};

template <>
inline constexpr auto fields<Ban::Target> = std::tuple{
    Field{1, "kind", &Ban::Target::kind},
    Field{2, "subject", &Ban::Target::subject},
    Field{3, "channel", &Ban::Target::channel},
};

template <>
inline constexpr auto fields<Ban::State> = std::tuple{
    Field{1, "until", &Ban::State::until},
    Field{2, "issued_before", &Ban::State::issued_before},
    Field{3, "decided_at_ms", &Ban::State::decided_at_ms},
    Field{4, "kept_until", &Ban::State::kept_until},
};

template <>
inline constexpr auto fields<Ban> = std::tuple{
    Field{1, "target", &Ban::target},
    Field{2, "terms", &Ban::state},
};

template <>
inline constexpr auto fields<cluster::BanOrder> = std::tuple{
    Field{1, "ban", &cluster::BanOrder::ban},
};

template <>
inline constexpr auto fields<cluster::BanList> = std::tuple{
    Field{1, "bans", &cluster::BanList::bans},
};

template <>
inline constexpr auto fields<cluster::BansQuestion> = std::tuple{
    Field{1, "after", &cluster::BansQuestion::after},
};

}  // namespace gyre::proto::schema

namespace gyre::cluster {

template <class Message>
std::string encode(const Message& message) {
  std::string bytes;
  proto::ProtobufWriter wire{bytes};
  proto::ProtobufEncoder{wire}.write_fields(message);
  return bytes;
}

template <class Message>
std::optional<Message> decode(std::string_view bytes) {
  Message message;
  proto::ProtobufReader wire{bytes};
  proto::ProtobufDecoder{wire}.read_fields(message);
  if (!wire.ok()) return std::nullopt;
  return message;
}

std::string_view take_fields(std::string_view& bytes, std::size_t min_bytes) {
  proto::ProtobufReader wire{bytes};
  while (wire.offset() < min_bytes && wire.next_field()) wire.skip();
  const std::string_view taken = wire.ok() ? bytes.substr(0, wire.offset()) : bytes;
  bytes.remove_prefix(taken.size());
  return taken;
}

#define GYRE_CODEC(Message)                    \
  template std::string encode(const Message&); \
  template std::optional<Message> decode(std::string_view)

GYRE_CODEC(Envelope);
GYRE_CODEC(Announcement);
GYRE_CODEC(Farewell);
GYRE_CODEC(PatternGap);
GYRE_CODEC(Introduction);
GYRE_CODEC(NodeDescription);
GYRE_CODEC(Subscribe);
GYRE_CODEC(Unsubscribe);
GYRE_CODEC(Disconnect);
GYRE_CODEC(Refresh);
GYRE_CODEC(MissedOrder);
GYRE_CODEC(MissedOrderList);
GYRE_CODEC(MissedOrdersQuestion);
GYRE_CODEC(InfoQuestion);
GYRE_CODEC(NodeStatus);
GYRE_CODEC(ChannelsQuestion);
GYRE_CODEC(ChannelCounts);
GYRE_CODEC(ConnectionsQuestion);
GYRE_CODEC(ConnectionList);
GYRE_CODEC(BusiestQuestion);
GYRE_CODEC(SubscribersQuestion);
GYRE_CODEC(SubscriberList);
GYRE_CODEC(TraceQuestion);
GYRE_CODEC(TraceBatch);
GYRE_CODEC(Emulation);
GYRE_CODEC(EmulationReceipt);
GYRE_CODEC(Ban);
GYRE_CODEC(BanOrder);
GYRE_CODEC(BanList);
GYRE_CODEC(BansQuestion);

}  // namespace gyre::cluster
