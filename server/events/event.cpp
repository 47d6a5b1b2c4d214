#include "server/events/event.hpp"

#include <charconv>

#include "util/base64.hpp"
#include "util/utf8.hpp"

namespace gyre::events {

using Kind = OccupancyEvent::Kind;

std::string_view type_of(Kind kind) {
  switch (kind) {
    case Kind::online:
      return "user_online";
    case Kind::offline:
      return "user_offline";
    case Kind::occupied:
      return "channel_occupied";
    case Kind::vacated:
      return "channel_vacated";
    default:
      return kEventsLost;
  }
}

void write_name(proto::JsonWriter& json, std::string_view key, std::string_view name) {
  json.key(key).string(name);
  if (is_utf8(name)) return;
  json.key(std::string{"b64"}.append(key)).string(base64_encode(name));
}

std::string encode(const Event& event) {
  std::string text;
  proto::JsonWriter json{text};
  json.begin_object().key("id").string(event.id).key("type").string(event.type);
  json.key("time").number(event.time_ms);
  if (event.user) write_name(json, "user", *event.user);
  if (event.client) json.key("client").string(*event.client);
  if (event.channel) write_name(json, "channel", *event.channel);
  if (event.code) json.key("code").number(*event.code);
  if (event.reason) json.key("reason").string(*event.reason);
  if (event.count) json.key("count").number(*event.count);
  if (event.version) json.key("version").number(*event.version);
  json.end_object();
  return text;
}

std::string encode(const OccupancyEvent& change) {
  const std::string id = change.author + '-' + std::to_string(change.version);
  const std::string_view text = change.text;
  Event event{id, type_of(change.kind), change.time_ms};
  switch (change.kind) {
    case Kind::online:
    case Kind::offline:
      event.user = text;
      event.version = change.version;
      break;
    case Kind::occupied:
    case Kind::vacated:
      event.channel = text;
      event.version = change.version;
      break;
    case Kind::overflow:
      event.reason = kOverflow;
      std::from_chars(text.begin(), text.end(), event.count.emplace());
      break;
    case Kind::reset:
      event.reason = "reset";
      break;
    case Kind::node_lost:
      event.reason = "node_timeout";
      break;
  }
  return encode(event);
}

bool EventBatch::add(std::string_view event) {
  constexpr std::string_view kEnd = "]}";
  if (size_ > 0 && body_.size() + 1 + event.size() > kMaxBytes) return false;
  body_.resize(body_.size() - kEnd.size());
  if (size_++ > 0) body_ += ',';
  body_.append(event).append(kEnd);
  return true;
}

}  // namespace gyre::events
