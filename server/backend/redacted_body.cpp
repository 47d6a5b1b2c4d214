#include "server/backend/redacted_body.hpp"

#include <cstddef>

#include "proto/json_reader.hpp"
#include "util/strings.hpp"

namespace gyre {
namespace {

using JsonType = proto::JsonReader::Type;

constexpr std::size_t kMaxRedactedSize = 200;
constexpr std::size_t kMaxLiteralSize = 5;  // Enough for "false" and for an error code.

// Returns false if it stopped at kMaxRedactedSize, which therefore bounds the recursion too.
bool append_redacted(proto::JsonReader& json, std::string& out) {
  const JsonType type = json.peek();
  if (type != JsonType::object && type != JsonType::array) {
    std::string_view text;
    json.read_raw(text);
    if (type == JsonType::string) {
      out += R"("...")";
    } else {
      out += text.size() <= kMaxLiteralSize ? text : "...";
    }
    return true;
  }

  const bool is_object = type == JsonType::object;
  is_object ? json.enter_object() : json.enter_array();
  out += is_object ? '{' : '[';
  for (bool first = true; is_object ? json.next_key() : json.next_element(); first = false) {
    if (!first) out += ',';
    if (out.size() >= kMaxRedactedSize) return false;
    if (is_object) out += quote(json.key()) + ':';
    if (!append_redacted(json, out)) return false;
  }
  out += is_object ? '}' : ']';
  return true;
}

}  // namespace

std::string redact_body(std::string_view body) {
  const std::size_t start = body.find_first_not_of(" \t\r\n");
  if (start == std::string_view::npos) return "an empty body";
  if (proto::JsonReader json{body}; !json.skip() || !json.at_end()) {
    return std::to_string(body.size()) +
           (body[start] == '<' ? " bytes of HTML or XML" : " bytes that are not JSON");
  }
  proto::JsonReader json{body};
  std::string out;
  if (!append_redacted(json, out)) out += "...";
  return out;
}

}  // namespace gyre
