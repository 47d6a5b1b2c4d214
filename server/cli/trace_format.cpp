#include "server/cli/trace_format.hpp"

#include <cstdint>
#include <ctime>
#include <iomanip>
#include <sstream>

#include <nlohmann/json.hpp>
#include <utf8cpp/utf8.h>

namespace gyre::cli {
namespace {

constexpr int kKindWidth = 11;
constexpr std::size_t kClientIdPrefix = 8;

bool is_control(char32_t c) {
  const bool is_bidi_or_separator = c == 0x61c || c == 0x200e || c == 0x200f ||
                                    (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
  return c < 0x20 || (c >= 0x7f && c <= 0x9f) || is_bidi_or_separator;
}

void write_local_time(std::ostream& out, std::int64_t unix_ms) {
  const std::time_t seconds = unix_ms / 1000;
  std::tm time{};
  localtime_r(&seconds, &time);
  out << std::put_time(&time, "%T.") << std::setfill('0') << std::setw(3) << unix_ms % 1000
      << std::setfill(' ');
}

// A name is quoted if it could be taken for more than one field.
void write_name(std::ostream& out, std::string_view key, const std::string& name) {
  if (name.empty()) return;
  out << ' ' << key << '=';
  if (name.find_first_of(" \"\\") == std::string::npos) {
    out << name;
  } else {
    out << std::quoted(name);
  }
}

}  // namespace

std::string format_trace_line(const nlohmann::json& line) {
  const auto text = [&](const char* key) { return line.value(key, ""); };
  std::ostringstream out;
  write_local_time(out, line.at("time").get<std::int64_t>());
  out << ' ' << std::left << std::setw(kKindWidth) << line.at("kind").get<std::string>();
  for (const char* key : {"node", "user"}) write_name(out, key, text(key));
  write_name(out, "client", text("client").substr(0, kClientIdPrefix));
  for (const char* key : {"method", "channel", "pattern", "event", "key"}) {
    write_name(out, key, text(key));
  }
  if (line.value("removed", false)) out << " removed";
  for (const char* key : {"offset", "code", "count"}) {
    if (line.contains(key)) out << ' ' << key << '=' << line.at(key).get<std::uint64_t>();
  }
  if (line.contains("reason")) out << " (" << text("reason") << ')';
  if (line.contains("data")) out << ' ' << text("data");
  return escape_controls(out.str());
}

std::string escape_controls(std::string_view text) {
  std::ostringstream out;
  out << std::hex << std::setfill('0');
  for (auto next = text.begin(); next != text.end();) {
    const auto start = next;
    if (const std::uint32_t c = utf8::next(next, text.end()); is_control(c)) {
      out << "\\u" << std::setw(4) << c;
    } else {
      out << std::string_view{start, next};
    }
  }
  return out.str();
}

}  // namespace gyre::cli
