#include "server/hub/encoding.hpp"

#include <memory>
#include <utility>
#include <variant>

#include "proto/codes.hpp"
#include "proto/event_id.hpp"
#include "proto/fossil.hpp"
#include "proto/json_reader.hpp"
#include "proto/json_writer.hpp"
#include "proto/server_sent_event.hpp"

namespace gyre {
namespace {

constexpr std::size_t kMaxIdleScratchBytes = std::size_t{64} << 10;

Packet event_packet(const proto::ServerSentEvent& event) {
  std::string text;
  text.reserve(event.name.size() + event.data.size() + event.id.size() + 32);
  proto::append_event(event, text);
  return Packet::messages(text);
}

// In an event stream, the message becomes the data of `event`.
template <class Message>
Packet encode_packet(Dialect dialect, const Message& message, proto::ServerSentEvent event = {}) {
  thread_local std::string scratch;
  Packet packet;
  if (proto::encode(format_of(dialect), message, scratch)) {
    event.data = scratch;
    packet = is_event_stream(dialect) ? event_packet(event) : Packet::messages(scratch);
  }
  scratch.clear();
  if (scratch.capacity() > kMaxIdleScratchBytes) scratch.shrink_to_fit();
  return packet;
}

Packet encode_bare(std::string_view channel, const proto::Publication& publication,
                   std::string_view event_id) {
  if (!proto::fits_in_event(*publication.data)) {
    return encode_gap(channel, "a payload is binary, and an event carries only text", event_id);
  }
  proto::ServerSentEvent event{.data = *publication.data, .id = event_id};
  const auto name = publication.tags->find(std::string{proto::kEventTag});
  if (name != publication.tags->end()) event.name = name->second;
  return event_packet(event);
}

// Whatever is not a publication has a name, so that a page's `onmessage` never sees it.
Packet encode_plain(const proto::Push& push, std::string_view event_id) {
  const auto named = [&](std::string_view name, std::string_view id = {}) {
    return encode_packet(Dialect::plain_events, push, {.name = name, .id = id});
  };
  if (const auto* publication = std::get_if<proto::SharedPublication>(&push.body)) {
    return encode_bare(push.channel, **publication, event_id);
  }
  if (const auto* why = std::get_if<proto::Disconnect>(&push.body)) {
    return named("disconnect", proto::disconnects::is_terminal(*why) ? proto::kClosedEventId : "");
  }
  if (std::holds_alternative<proto::Connect>(push.body)) return named("connect");
  // The stream has all the channels that it names, or else none.
  if (std::holds_alternative<proto::Unsubscribe>(push.body))
    return named("unsubscribe", proto::kClosedEventId);
  return Packet::messages(proto::kEventStreamPing);
}

}  // namespace

// The only reply that a one-way client gets is the ping.
Packet encode_reply(Dialect dialect, const proto::Reply& reply) {
  if (dialect == Dialect::plain_events) return Packet::messages(proto::kEventStreamPing);
  return encode_packet(dialect, reply);
}

Packet encode_push(Dialect dialect, proto::Push push, std::string_view event_id) {
  if (dialect == Dialect::plain_events) return encode_plain(push, event_id);
  if (is_one_way(dialect)) return encode_packet(dialect, push, {.id = event_id});
  return encode_packet(dialect, proto::Reply{.body = std::move(push)});
}

Packet encode_gap(std::string_view channel, std::string_view reason, std::string_view event_id) {
  std::string data;
  proto::JsonWriter json{data};
  json.begin_object().key("channel").string(channel).key("reason").string(reason).end_object();
  return event_packet({"gap", data, event_id});
}

std::optional<std::string> useful_delta(std::string_view base, std::string_view target) {
  std::string delta = proto::create_delta(base, target);
  if (delta.size() >= target.size()) return std::nullopt;
  return delta;
}

proto::SharedPublication for_delta_subscriber(Dialect dialect,
                                              const proto::Publication& publication,
                                              const std::optional<std::string>& delta) {
  if (publication.removed) return std::make_shared<proto::Publication>(publication);
  std::optional<std::string> data = delta.value_or(*publication.data);
  if (format_of(dialect) == proto::Format::json) {
    // The client parses what it has rebuilt, so that must be JSON although it travels as a string.
    if (!publication.data->empty() && !proto::is_json(*publication.data)) return nullptr;
    // No delta builds on an empty payload, so null can stand for one.
    data = proto::to_json_string(data->empty() ? std::string_view{"null"} : *data);
    if (!data) return nullptr;
  }
  auto copy = std::make_shared<proto::Publication>(publication);
  copy->data = std::move(*data);
  copy->delta = delta.has_value();
  return copy;
}

}  // namespace gyre
