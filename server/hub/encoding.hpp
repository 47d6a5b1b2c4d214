#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "proto/codec.hpp"
#include "writer/packet.hpp"

// Encodes protocol messages into packets.

namespace gyre {

enum class Dialect : std::uint8_t {
  json,
  protobuf,
  one_way,       ///< JSON pushes with no reply around them.
  events,        ///< The same, each as a whole server-sent event.
  plain_events,  ///< Server-sent events with bare payloads.
};

inline constexpr std::size_t kDialects = static_cast<std::size_t>(Dialect::plain_events) + 1;

constexpr bool is_one_way(Dialect dialect) { return dialect >= Dialect::one_way; }
constexpr bool is_event_stream(Dialect dialect) { return dialect >= Dialect::events; }

constexpr proto::Format format_of(Dialect dialect) {
  return dialect == Dialect::protobuf ? proto::Format::protobuf : proto::Format::json;
}

/// The bytes between two messages in a packet.
constexpr std::string_view separator_of(Dialect dialect) {
  return dialect == Dialect::protobuf || is_event_stream(dialect) ? "" : "\n";
}

/// Empty if the message has a payload that the dialect cannot carry.
Packet encode_reply(Dialect dialect, const proto::Reply& reply);
/// Only an event stream uses `event_id`, which is the entry of the push's channel.
Packet encode_push(Dialect dialect, proto::Push push, std::string_view event_id = {});

/// The event that tells an event stream of publications that it cannot be sent.
Packet encode_gap(std::string_view channel, std::string_view reason, std::string_view event_id);

/// A delta from `base` to `target`, unless `target` itself is no longer.
std::optional<std::string> useful_delta(std::string_view base, std::string_view target);

/// `publication` in the form that a subscription with deltas gets: with `delta` as its data if
/// there is one, else with the whole payload. Null if the dialect cannot carry it.
proto::SharedPublication for_delta_subscriber(Dialect dialect,
                                              const proto::Publication& publication,
                                              const std::optional<std::string>& delta);

}  // namespace gyre
