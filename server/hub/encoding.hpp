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
  one_way,  ///< JSON pushes with no reply around them.
};

inline constexpr std::size_t kDialects = static_cast<std::size_t>(Dialect::one_way) + 1;

constexpr proto::Format format_of(Dialect dialect) {
  return dialect == Dialect::protobuf ? proto::Format::protobuf : proto::Format::json;
}

/// The bytes between two messages in a packet.
constexpr std::string_view separator_of(Dialect dialect) {
  return dialect == Dialect::protobuf ? "" : "\n";
}

/// Empty if the message has a payload that the dialect cannot carry.
Packet encode_reply(Dialect dialect, const proto::Reply& reply);
Packet encode_push(Dialect dialect, proto::Push push);

/// A delta from `base` to `target`, unless `target` itself is no longer.
std::optional<std::string> useful_delta(std::string_view base, std::string_view target);

/// `publication` in the form that a subscription with deltas gets: with `delta` as its data if
/// there is one, else with the whole payload. Null if the dialect cannot carry it.
proto::SharedPublication for_delta_subscriber(Dialect dialect,
                                              const proto::Publication& publication,
                                              const std::optional<std::string>& delta);

}  // namespace gyre
