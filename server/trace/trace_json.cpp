#include "server/trace/trace_json.hpp"

#include <algorithm>

#include "proto/json_writer.hpp"
#include "server/trace/trace_batch.hpp"
#include "util/utf8.hpp"

namespace gyre {
namespace {

// A JWT starts with `{"` in base64, and has a dot after its header. Its end may have been cut off.
// If the cut is before the dot, only a part of the header is left, which is no secret.
std::string without_tokens(std::string text) {
  constexpr std::string_view kStart = "eyJ";
  constexpr std::size_t kShortestHeader = 19;  // {"alg":"none"}
  constexpr std::string_view kAlphabet =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_.";
  for (std::size_t at = 0; (at = text.find(kStart, at)) != std::string::npos;) {
    const std::size_t end = std::min(text.find_first_not_of(kAlphabet, at), text.size());
    const std::size_t dot = text.find('.', at);
    if (dot < end && dot - at >= kShortestHeader) {
      text.replace(at, end - at, "[token]");
    } else {
      at = std::min(dot, end);
    }
  }
  return text;
}

void write_text(proto::JsonWriter& json, std::string_view key, std::string_view text,
                std::size_t max_bytes = kMaxTraceTextBytes) {
  if (text.empty()) return;
  std::string shown = without_tokens(std::string{utf8_prefix(text, max_bytes)});
  if (text.size() > max_bytes) shown += "…";
  json.key(key).string(shown);
}

}  // namespace

std::string trace_line(const TraceEvent& event, std::int64_t time_ms, std::string_view node) {
  std::string line;
  proto::JsonWriter json{line};
  json.begin_object().key("kind").string(kTraceKinds[static_cast<std::size_t>(event.kind)]);
  json.key("time").number(time_ms);
  write_text(json, "node", node);
  write_text(json, "user", event.user);
  write_text(json, "client", event.client);
  write_text(json, "method", event.method);
  write_text(json, "channel", event.channel);
  if (event.pattern != event.channel) write_text(json, "pattern", event.pattern);
  write_text(json, "key", event.key);
  if (event.removed) json.key("removed").boolean(true);
  if (event.offset != 0) json.key("offset").number(event.offset);
  if (event.code != 0) json.key("code").number(event.code);
  write_text(json, "reason", event.reason);
  if (!event.data.empty()) json.key("size").number(event.data.size());
  write_text(json, "data", event.data, kMaxTraceDataBytes);
  json.end_object();
  return line;
}

std::string trace_line(const TraceNotice& notice, std::int64_t time_ms) {
  std::string line;
  proto::JsonWriter json{line};
  json.begin_object().key("kind").string(notice.kind).key("time").number(time_ms);
  write_text(json, "node", notice.node);
  write_text(json, "event", notice.event);
  if (notice.count != 0) json.key("count").number(notice.count);
  write_text(json, "reason", notice.reason);
  json.end_object();
  return line;
}

}  // namespace gyre
