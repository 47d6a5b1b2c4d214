#include "config/sources/document.hpp"

#include <algorithm>

#include <boost/algorithm/string/replace.hpp>

#include "config/sources/syntax_hints.hpp"
#include "util/strings.hpp"
#include "util/utf8.hpp"

namespace gyre::config {
namespace {

/// Throws for the first line that `is_valid` refuses.
void check_lines(std::string_view text, bool (*is_valid)(std::string_view), const char* problem,
                 const char* remedy) {
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    if (!is_valid(line)) throw DocumentError{number, problem, remedy};
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
}

bool is_utf8_text(std::string_view line) { return is_utf8(line) && line.find('\0') == line.npos; }

/// No format allows control characters, but the YAML library would take them for text.
bool has_no_control_character(std::string_view line) {
  return std::ranges::none_of(line, [](unsigned char c) { return c < ' ' && c != '\t'; });
}

}  // namespace

void check_depth(std::size_t depth, int line) {
  if (depth < kMaxDepth) return;
  throw DocumentError{line, "nesting is deeper than " + std::to_string(kMaxDepth) + " levels",
                      "no option lies that deep"};
}

std::string read_text(const std::string& path) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::string text = boost::replace_all_copy(read_bytes(path), "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  while (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  check_lines(text, is_utf8_text, "this line is not valid UTF-8",
              "save the file as UTF-8, not as UTF-16 or in a code page");
  return text;
}

Format format_of(std::string_view path) {
  const std::string name = lower(path);
  if (name.ends_with(".json")) return {parse_json, write_json, "//", true};
  if (name.ends_with(".toml")) return {parse_toml, write_toml, "#", true};
  if (name.ends_with(".yaml") || name.ends_with(".yml"))
    return {parse_yaml, write_yaml, "#", false};
  throw DocumentError{0, "the extension names no format",
                      "end the name with .json, .yaml, .yml or .toml"};
}

Value read_document(const std::string& path) {
  const Format format = format_of(path);
  const std::string text = read_text(path);
  check_lines(text, has_no_control_character, "this line has a control character", "remove it");
  try {
    return trim(text).empty() ? Value{} : format.parse(text);
  } catch (DocumentError& error) {
    if (error.is_syntax) add_syntax_hint(text, format, error);
    throw;
  }
}

}  // namespace gyre::config
