#include "server/engine/event_codec.hpp"

#include <memory>
#include <utility>

#include "proto/codec.hpp"
#include "server/engine/stream_rules.hpp"
#include "util/strings.hpp"

namespace gyre {
namespace {

// A prefix gives the format's version and the kind of event. Only a Redis script writes kStored.
constexpr std::string_view kPublication = "1P";
constexpr std::string_view kJoin = "1J";
constexpr std::string_view kLeave = "1L";
constexpr std::string_view kStored = "1S";

constexpr std::size_t kEnvelopeBytes = 32;

std::string encode(std::string_view mark, proto::Publication& publication, bool delta,
                   std::int64_t published_at_ms) {
  publication.delta = delta;
  publication.time = published_at_ms;
  std::string bytes;
  bytes.reserve(kEnvelopeBytes + publication.data->size());
  proto::append_record(publication, bytes.append(mark));
  return bytes;
}

// Decodes a stream entry into the event's publication, delta flag and time.
bool read_entry(std::string_view bytes, const proto::StreamPosition& position,
                ChannelEvent& event) {
  auto publication = std::make_shared<proto::Publication>();
  if (!proto::read_record(bytes, *publication)) return false;
  event.delta = std::exchange(publication->delta, false);
  event.published_at_ms = std::exchange(publication->time, 0);
  place_in_stream(*publication, position);
  event.publication = std::move(publication);
  return true;
}

bool read_stored(std::string_view bytes, ChannelEvent& event) {
  const std::string_view epoch = take_until(" ", bytes);
  const auto offset = parse_integer<std::uint64_t>(take_until(" ", bytes));
  const auto previous_size = parse_integer<std::size_t>(take_until(" ", bytes));
  if (!offset || *offset == 0 || !previous_size || *previous_size > bytes.size()) return false;
  proto::StreamPosition position{*offset, std::string{epoch}};
  if (!read_entry(bytes.substr(*previous_size), position, event)) return false;

  event.epoch = position.epoch;
  --position.offset;
  if (*previous_size > 0) event.previous = decode_entry(bytes.substr(0, *previous_size), position);
  return true;
}

bool read_client(std::string_view bytes, ChannelEvent::Kind kind, ChannelEvent& event) {
  auto client = std::make_shared<proto::ClientInfo>();
  event.kind = kind;
  event.client = client;
  return proto::read_record(bytes, *client);
}

}  // namespace

std::string encode_event(proto::Publication publication, bool delta, std::int64_t published_at_ms) {
  return encode(kPublication, publication, delta, published_at_ms);
}

std::string encode_event(ChannelEvent::Kind kind, const proto::ClientInfo& client) {
  std::string bytes{kind == ChannelEvent::Kind::join ? kJoin : kLeave};
  proto::append_record(client, bytes);
  return bytes;
}

std::optional<ChannelEvent> decode_event(std::string channel, std::string_view bytes) {
  const std::string_view mark = bytes.substr(0, kStored.size());
  bytes.remove_prefix(mark.size());
  ChannelEvent event{.channel = std::move(channel)};
  const bool read = (mark == kStored && read_stored(bytes, event)) ||
                    (mark == kPublication && read_entry(bytes, {}, event)) ||
                    (mark == kJoin && read_client(bytes, ChannelEvent::Kind::join, event)) ||
                    (mark == kLeave && read_client(bytes, ChannelEvent::Kind::leave, event));
  if (!read) return std::nullopt;
  return event;
}

std::string encode_entry(proto::Publication publication, bool delta, std::int64_t published_at_ms) {
  return encode({}, publication, delta, published_at_ms);
}

SharedPublication decode_entry(std::string_view bytes, const proto::StreamPosition& position) {
  ChannelEvent event;
  return read_entry(bytes, position, event) ? std::move(event.publication) : nullptr;
}

}  // namespace gyre
