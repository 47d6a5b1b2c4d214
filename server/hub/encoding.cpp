#include "server/hub/encoding.hpp"

#include <memory>
#include <utility>

#include "proto/fossil.hpp"
#include "proto/json_reader.hpp"
#include "proto/json_writer.hpp"

namespace gyre {
namespace {

constexpr std::size_t kMaxIdleScratchBytes = std::size_t{64} << 10;

template <class Message>
Packet encode_packet(Dialect dialect, const Message& message) {
  thread_local std::string scratch;
  Packet packet;
  if (proto::encode(format_of(dialect), message, scratch)) packet = Packet::messages(scratch);
  scratch.clear();
  if (scratch.capacity() > kMaxIdleScratchBytes) scratch.shrink_to_fit();
  return packet;
}

}  // namespace

Packet encode_reply(Dialect dialect, const proto::Reply& reply) {
  return encode_packet(dialect, reply);
}

Packet encode_push(Dialect dialect, proto::Push push) {
  if (dialect == Dialect::one_way) return encode_packet(dialect, push);
  return encode_packet(dialect, proto::Reply{.body = std::move(push)});
}

std::optional<std::string> useful_delta(std::string_view base, std::string_view target) {
  std::string delta = proto::create_delta(base, target);
  if (delta.size() >= target.size()) return std::nullopt;
  return delta;
}

proto::SharedPublication for_delta_subscriber(Dialect dialect,
                                              const proto::Publication& publication,
                                              const std::optional<std::string>& delta) {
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
