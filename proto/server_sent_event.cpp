#include "proto/server_sent_event.hpp"

#include <algorithm>
#include <cstring>

#include "proto/json_reader.hpp"
#include "util/utf8.hpp"

namespace gyre::proto {
namespace {

constexpr std::string_view kEventEnd = "\n\n";

bool breaks_line(char c) { return c == '\n' || c == '\r'; }

// Each line of the data is a field of its own, and the client joins them with line feeds.
void append_data(std::string_view data, std::string& out) {
  for (;;) {
    const std::string_view line{data.begin(), std::ranges::find_if(data, breaks_line)};
    out.append("data: ").append(line) += '\n';
    if (line.size() == data.size()) return;
    data.remove_prefix(line.size());
    data.remove_prefix(data.starts_with("\r\n") ? 2 : 1);
  }
}

}  // namespace

// A publication that names its channel comes from a pattern, and one channel does not end that.
bool is_final(const Publication& publication) {
  return !publication.tags->empty() && publication.channel.empty() &&
         publication.tags->contains("$final");
}

bool fits_in_event(std::string_view payload) {
  return payload.find('\r') == std::string_view::npos ? is_utf8(payload) : is_json(payload);
}

void append_event(const ServerSentEvent& event, std::string& out) {
  if (!event.name.empty()) {
    std::string name = replace_invalid_utf8(event.name);
    std::ranges::replace_if(name, breaks_line, ' ');
    out.append("event: ").append(name) += '\n';
  }
  append_data(event.data, out);
  if (!event.id.empty()) out.append(kEventIdField).append(event.id) += '\n';
  out += '\n';
}

EventParts split_last_id(std::string_view events) {
  const std::string_view lines = events.substr(0, events.size() - kEventEnd.size());
  // This runs for each delivery, and rfind() would compare one byte at a time.
  const auto* line_feed = static_cast<const char*>(memrchr(lines.data(), '\n', lines.size()));
  const std::size_t start =
      line_feed == nullptr ? 0 : static_cast<std::size_t>(line_feed + 1 - lines.data());
  if (!lines.substr(start).starts_with(kEventIdField)) return {events.substr(0, lines.size() + 1)};
  return {lines.substr(0, start), lines.substr(start + kEventIdField.size())};
}

std::string_view take_event(std::string_view& events) {
  const std::string_view event = events.substr(0, events.find(kEventEnd) + kEventEnd.size());
  events.remove_prefix(event.size());
  return event;
}

}  // namespace gyre::proto
