#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <variant>

#include "proto/messages.hpp"

// The one description of every message's fields. Both encodings, in both directions, are derived
// from it. Private to proto/.

namespace gyre::proto::schema {

enum class Mark {
  none,
  raw,     // A payload: spliced into JSON, not quoted.
  info,    // Like raw, but if it is not JSON it is left out, and the message still goes.
  always,  // Written in JSON even when it is zero or empty.
};

constexpr bool is_payload(Mark mark) { return mark == Mark::raw || mark == Mark::info; }

/// A field that is a member of its message.
template <class Owner, class Value>
struct Field {
  std::uint32_t number;
  std::string_view name;
  Value Owner::* member;
  Mark mark = Mark::none;

  const Value* find(const Owner& owner) const { return &(owner.*member); }
  Value& make(Owner& owner) const { return owner.*member; }
  void clear(Owner& owner) const { owner.*member = Value{}; }
};

/// The codecs see a shared member as its value.
template <class Owner, class Value>
struct Field<Owner, Shared<Value>> {
  std::uint32_t number;
  std::string_view name;
  Shared<Value> Owner::* member;
  Mark mark = Mark::none;

  const Value* find(const Owner& owner) const { return &*(owner.*member); }
  Value& make(Owner& owner) const { return (owner.*member).edit(); }
  void clear(Owner& owner) const { owner.*member = Shared<Value>{}; }
};

template <class Owner, class Value, class... Marks>
Field(int, const char*, Value Owner::*, Marks...) -> Field<Owner, Value>;

/// A Command that is being decoded. Which of its requests runs is known only when all have been
/// read.
template <class Variant = decltype(Command::request)>
struct CommandDraft;

template <class... Requests>
struct CommandDraft<std::variant<std::monostate, Requests...>> : Command {
  std::tuple<std::optional<Requests>...> requests;
};

/// A field that is one alternative of its envelope's variant.
template <class Value>
struct Choice {
  static constexpr Mark mark = Mark::none;

  std::uint32_t number;
  std::string_view name;

  const Value* find(const Command& command) const { return std::get_if<Value>(&command.request); }
  auto& make(CommandDraft<>& draft) const { return std::get<std::optional<Value>>(draft.requests); }
  void clear(CommandDraft<>& draft) const { make(draft).reset(); }

  // For Reply and Push.
  const Value* find(const auto& envelope) const { return std::get_if<Value>(&envelope.body); }
  Value& make(auto& envelope) const {
    if (!find(envelope)) envelope.body.template emplace<Value>();
    return std::get<Value>(envelope.body);
  }
  void clear(auto& envelope) const {
    if (find(envelope)) envelope.body.template emplace<std::monostate>();
  }
};

/// A message's fields, by ascending number. Only a message without members may go unlisted.
template <class Message>
inline constexpr std::conditional_t<std::is_empty_v<Message>, std::tuple<>, void> fields{};

template <>
inline constexpr auto fields<Error> = std::tuple{
    Field{1, "code", &Error::code},
    Field{2, "message", &Error::message},
    Field{3, "temporary", &Error::temporary},
};

template <>
inline constexpr auto fields<ClientInfo> = std::tuple{
    Field{1, "user", &ClientInfo::user, Mark::always},
    Field{2, "client", &ClientInfo::client, Mark::always},
    Field{3, "conn_info", &ClientInfo::conn_info, Mark::info},
    Field{4, "chan_info", &ClientInfo::chan_info, Mark::info},
};

template <>
inline constexpr auto fields<StreamPosition> = std::tuple{
    Field{1, "offset", &StreamPosition::offset},
    Field{2, "epoch", &StreamPosition::epoch},
};

template <>
inline constexpr auto fields<Publication> = std::tuple{
    Field{4, "data", &Publication::data, Mark::raw}, Field{5, "info", &Publication::info},
    Field{6, "offset", &Publication::offset},        Field{7, "tags", &Publication::tags},
    Field{8, "delta", &Publication::delta},          Field{9, "time", &Publication::time},
    Field{10, "channel", &Publication::channel},     Field{11, "key", &Publication::key},
    Field{12, "removed", &Publication::removed},     Field{14, "epoch", &Publication::epoch},
    Field{16, "version", &Publication::version},
};

/// A publication as an engine stores it, with fields of Gyre's own that clients are never sent.
struct PublicationRecord : Publication {
  static constexpr std::uint32_t kExcludedClientNumber = 1000;
  static constexpr std::uint32_t kPreviousEntryNumber = 1001;

  std::optional<Publication> previous_entry;  // Only its tags count, as `previous_tags`.
};

template <>
inline constexpr auto fields<PublicationRecord> = std::tuple_cat(
    fields<Publication>, std::tuple{Field{PublicationRecord::kExcludedClientNumber,
                                          "excluded_client", &Publication::excluded_client},
                                    Field{PublicationRecord::kPreviousEntryNumber, "previous_entry",
                                          &PublicationRecord::previous_entry}});

template <>
inline constexpr auto fields<FilterNode> = std::tuple{
    Field{1, "op", &FilterNode::op},     Field{2, "key", &FilterNode::key},
    Field{3, "cmp", &FilterNode::cmp},   Field{4, "val", &FilterNode::val},
    Field{5, "vals", &FilterNode::vals}, Field{6, "nodes", &FilterNode::nodes},
};

// Requests.

template <>
inline constexpr auto fields<SubscribeRequest> = std::tuple{
    Field{1, "channel", &SubscribeRequest::channel},
    Field{2, "token", &SubscribeRequest::token},
    Field{3, "recover", &SubscribeRequest::recover},
    Field{6, "epoch", &SubscribeRequest::epoch},
    Field{7, "offset", &SubscribeRequest::offset},
    Field{8, "data", &SubscribeRequest::data, Mark::raw},
    Field{9, "positioned", &SubscribeRequest::positioned},
    Field{10, "recoverable", &SubscribeRequest::recoverable},
    Field{11, "join_leave", &SubscribeRequest::join_leave},
    Field{12, "delta", &SubscribeRequest::delta},
    Field{13, "tf", &SubscribeRequest::tf},
    Field{14, "flag", &SubscribeRequest::flag},
    Field{15, "type", &SubscribeRequest::type},
    Field{16, "phase", &SubscribeRequest::phase},
    Field{17, "cursor", &SubscribeRequest::cursor},
    Field{18, "limit", &SubscribeRequest::limit},
};

template <>
inline constexpr auto fields<ConnectRequest> = std::tuple{
    Field{1, "token", &ConnectRequest::token},
    Field{2, "data", &ConnectRequest::data, Mark::raw},
    Field{3, "subs", &ConnectRequest::subs},
    Field{4, "name", &ConnectRequest::name},
    Field{5, "version", &ConnectRequest::version},
    Field{6, "headers", &ConnectRequest::headers},
};

template <>
inline constexpr auto fields<UnsubscribeRequest> = std::tuple{
    Field{1, "channel", &UnsubscribeRequest::channel},
};

template <>
inline constexpr auto fields<PublishRequest> = std::tuple{
    Field{1, "channel", &PublishRequest::channel},
    Field{2, "data", &PublishRequest::data, Mark::raw},
    Field{3, "type", &PublishRequest::type},
    Field{4, "key", &PublishRequest::key},
    Field{5, "removed", &PublishRequest::removed},
};

template <>
inline constexpr auto fields<PresenceRequest> = std::tuple{
    Field{1, "channel", &PresenceRequest::channel},
};

template <>
inline constexpr auto fields<PresenceStatsRequest> = std::tuple{
    Field{1, "channel", &PresenceStatsRequest::channel},
};

template <>
inline constexpr auto fields<HistoryRequest> = std::tuple{
    Field{1, "channel", &HistoryRequest::channel},
    Field{7, "limit", &HistoryRequest::limit},
    Field{8, "since", &HistoryRequest::since},
    Field{9, "reverse", &HistoryRequest::reverse},
};

template <>
inline constexpr auto fields<SendRequest> = std::tuple{
    Field{1, "data", &SendRequest::data, Mark::raw},
};

template <>
inline constexpr auto fields<RPCRequest> = std::tuple{
    Field{1, "data", &RPCRequest::data, Mark::raw},
    Field{2, "method", &RPCRequest::method},
};

template <>
inline constexpr auto fields<RefreshRequest> = std::tuple{
    Field{1, "token", &RefreshRequest::token},
};

template <>
inline constexpr auto fields<KeyedItem> = std::tuple{
    Field{1, "key", &KeyedItem::key},
    Field{2, "version", &KeyedItem::version},
};

template <>
inline constexpr auto fields<TrackBatch> = std::tuple{
    Field{1, "signature", &TrackBatch::signature},
    Field{2, "items", &TrackBatch::items},
};

template <>
inline constexpr auto fields<SubRefreshRequest> = std::tuple{
    Field{1, "channel", &SubRefreshRequest::channel}, Field{2, "token", &SubRefreshRequest::token},
    Field{3, "type", &SubRefreshRequest::type},       Field{4, "track", &SubRefreshRequest::track},
    Field{5, "untrack", &SubRefreshRequest::untrack},
};

template <>
inline constexpr auto fields<EmulationRequest> = std::tuple{
    Field{1, "node", &EmulationRequest::node},
    Field{2, "session", &EmulationRequest::session},
    Field{3, "data", &EmulationRequest::data, Mark::raw},
};

// Results.

template <>
inline constexpr auto fields<SubscribeResult> = std::tuple{
    Field{1, "expires", &SubscribeResult::expires},
    Field{2, "ttl", &SubscribeResult::ttl},
    Field{3, "recoverable", &SubscribeResult::recoverable},
    Field{6, "epoch", &SubscribeResult::epoch},
    Field{7, "publications", &SubscribeResult::publications},
    Field{8, "recovered", &SubscribeResult::recovered},
    Field{9, "offset", &SubscribeResult::offset},
    Field{10, "positioned", &SubscribeResult::positioned},
    Field{11, "data", &SubscribeResult::data, Mark::raw},
    Field{12, "was_recovering", &SubscribeResult::was_recovering},
    Field{13, "delta", &SubscribeResult::delta},
    Field{14, "id", &SubscribeResult::id},
    Field{15, "type", &SubscribeResult::type},
    Field{16, "phase", &SubscribeResult::phase},
    Field{17, "cursor", &SubscribeResult::cursor},
    Field{18, "state", &SubscribeResult::state},
    Field{19, "publish_debounce", &SubscribeResult::publish_debounce},
};

template <>
inline constexpr auto fields<ConnectResult> = std::tuple{
    Field{1, "client", &ConnectResult::client},
    Field{2, "version", &ConnectResult::version},
    Field{3, "expires", &ConnectResult::expires},
    Field{4, "ttl", &ConnectResult::ttl},
    Field{5, "data", &ConnectResult::data, Mark::raw},
    Field{6, "subs", &ConnectResult::subs},
    Field{7, "ping", &ConnectResult::ping},
    Field{8, "pong", &ConnectResult::pong},
    Field{9, "session", &ConnectResult::session},
    Field{10, "node", &ConnectResult::node},
    Field{11, "time", &ConnectResult::time},
};

template <>
inline constexpr auto fields<PresenceResult> = std::tuple{
    Field{1, "presence", &PresenceResult::presence, Mark::always},
};

template <>
inline constexpr auto fields<PresenceStatsResult> = std::tuple{
    Field{1, "num_clients", &PresenceStatsResult::num_clients, Mark::always},
    Field{2, "num_users", &PresenceStatsResult::num_users, Mark::always},
};

template <>
inline constexpr auto fields<HistoryResult> = std::tuple{
    Field{1, "publications", &HistoryResult::publications, Mark::always},
    Field{2, "epoch", &HistoryResult::epoch, Mark::always},
    Field{3, "offset", &HistoryResult::offset, Mark::always},
};

template <>
inline constexpr auto fields<RPCResult> = std::tuple{
    Field{1, "data", &RPCResult::data, Mark::raw},
};

template <>
inline constexpr auto fields<RefreshResult> = std::tuple{
    Field{1, "client", &RefreshResult::client},
    Field{2, "version", &RefreshResult::version},
    Field{3, "expires", &RefreshResult::expires},
    Field{4, "ttl", &RefreshResult::ttl},
};

template <>
inline constexpr auto fields<SubRefreshResult> = std::tuple{
    Field{1, "expires", &SubRefreshResult::expires},
    Field{2, "ttl", &SubRefreshResult::ttl},
};

// Pushes.

template <>
inline constexpr auto fields<Join> = std::tuple{
    Field{1, "info", &Join::info},
};

template <>
inline constexpr auto fields<Leave> = std::tuple{
    Field{1, "info", &Leave::info},
};

template <>
inline constexpr auto fields<Unsubscribe> = std::tuple{
    Field{2, "code", &Unsubscribe::code},
    Field{3, "reason", &Unsubscribe::reason},
};

template <>
inline constexpr auto fields<Message> = std::tuple{
    Field{1, "data", &Message::data, Mark::raw},
};

template <>
inline constexpr auto fields<Subscribe> = std::tuple{
    Field{1, "recoverable", &Subscribe::recoverable},
    Field{4, "epoch", &Subscribe::epoch},
    Field{5, "offset", &Subscribe::offset},
    Field{6, "positioned", &Subscribe::positioned},
    Field{7, "data", &Subscribe::data, Mark::raw},
};

template <>
inline constexpr auto fields<Connect> = std::tuple{
    Field{1, "client", &Connect::client},
    Field{2, "version", &Connect::version},
    Field{3, "data", &Connect::data, Mark::raw},
    Field{4, "subs", &Connect::subs},
    Field{5, "expires", &Connect::expires},
    Field{6, "ttl", &Connect::ttl},
    Field{7, "ping", &Connect::ping},
    Field{8, "pong", &Connect::pong},
    Field{9, "session", &Connect::session},
    Field{10, "node", &Connect::node},
    Field{11, "time", &Connect::time},
};

template <>
inline constexpr auto fields<Disconnect> = std::tuple{
    Field{1, "code", &Disconnect::code},
    Field{2, "reason", &Disconnect::reason},
    Field{3, "reconnect", &Disconnect::reconnect},
};

template <>
inline constexpr auto fields<Refresh> = std::tuple{
    Field{1, "expires", &Refresh::expires},
    Field{2, "ttl", &Refresh::ttl},
};

// Envelopes.

template <>
inline constexpr auto fields<Command> = std::tuple{
    Field{1, "id", &Command::id},
    Choice<ConnectRequest>{4, "connect"},
    Choice<SubscribeRequest>{5, "subscribe"},
    Choice<UnsubscribeRequest>{6, "unsubscribe"},
    Choice<PublishRequest>{7, "publish"},
    Choice<PresenceRequest>{8, "presence"},
    Choice<PresenceStatsRequest>{9, "presence_stats"},
    Choice<HistoryRequest>{10, "history"},
    Choice<PingRequest>{11, "ping"},
    Choice<SendRequest>{12, "send"},
    Choice<RPCRequest>{13, "rpc"},
    Choice<RefreshRequest>{14, "refresh"},
    Choice<SubRefreshRequest>{15, "sub_refresh"},
};

template <>
inline constexpr auto fields<Push> = std::tuple{
    Field{1, "id", &Push::id},           Field{2, "channel", &Push::channel},
    Choice<SharedPublication>{4, "pub"}, Choice<Join>{5, "join"},
    Choice<Leave>{6, "leave"},           Choice<Unsubscribe>{7, "unsubscribe"},
    Choice<Message>{8, "message"},       Choice<Subscribe>{9, "subscribe"},
    Choice<Connect>{10, "connect"},      Choice<Disconnect>{11, "disconnect"},
    Choice<Refresh>{12, "refresh"},
};

template <>
inline constexpr auto fields<Reply> = std::tuple{
    Field{1, "id", &Reply::id},
    Choice<Error>{2, "error"},
    Choice<Push>{4, "push"},
    Choice<ConnectResult>{5, "connect"},
    Choice<SubscribeResult>{6, "subscribe"},
    Choice<UnsubscribeResult>{7, "unsubscribe"},
    Choice<PublishResult>{8, "publish"},
    Choice<PresenceResult>{9, "presence"},
    Choice<PresenceStatsResult>{10, "presence_stats"},
    Choice<HistoryResult>{11, "history"},
    Choice<PingResult>{12, "ping"},
    Choice<RPCResult>{13, "rpc"},
    Choice<RefreshResult>{14, "refresh"},
    Choice<SubRefreshResult>{15, "sub_refresh"},
};

template <>
inline constexpr auto fields<CommandDraft<>> = fields<Command>;

/// Calls `visit` with one field after another until it returns true, and says whether it did.
template <class Message>
bool any_field(auto visit) {
  return std::apply([&](const auto&... field) { return (visit(field) || ...); }, fields<Message>);
}

/// Whether both encodings omit the value. A nested message that is present is never omitted, even
/// if it is empty.
template <class Value>
bool is_zero(const Value& value) {
  if constexpr (std::is_integral_v<Value>) {
    return value == Value{};
  } else if constexpr (requires { value.empty(); }) {
    return value.empty();
  } else if constexpr (requires { *value; }) {
    return !value;
  } else {
    return false;
  }
}

}  // namespace gyre::proto::schema
