#include "config/sources/document.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "config/schema/text.hpp"
#include "config/sources/slips.hpp"
#include "util/regex.hpp"

namespace gyre::config {
namespace {

constexpr std::size_t kMaxFileSize = std::size_t{4} << 20;

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

void check_encoding(std::string_view text) {
  std::string cause;
  // RE2 matches only what is valid UTF-8.
  const auto valid_start = Regex::compile(R"(\A(?P<valid>[^\x00]*))", cause);
  const std::string valid = valid_start->capture(text)->at("valid");
  if (valid.size() == text.size()) return;
  const bool wide = text.find('\0') != std::string_view::npos;
  throw DocumentError{1 + static_cast<int>(std::ranges::count(valid, '\n')),
                      wide ? "the file holds zero bytes, as UTF-16 and UTF-32 text does"
                           : "this line is not valid UTF-8",
                      "save the file as UTF-8"};
}

/// No format allows them, but the YAML library takes them for text.
void check_no_control_characters(std::string_view text) {
  const auto* found =
      std::ranges::find_if(text, [](unsigned char c) { return c < ' ' && c != '\n' && c != '\t'; });
  if (found == text.end()) return;
  throw DocumentError{1 + static_cast<int>(std::count(text.begin(), found, '\n')),
                      "this line has a control character", "remove it"};
}

}  // namespace

void place(Value& map, std::string_view path, Value value) {
  const std::size_t dot = path.find('.');
  const std::string name{path.substr(0, dot)};
  if (dot == std::string_view::npos) {
    value.key = name;
    map.children.push_back(std::move(value));
    return;
  }
  const auto found = std::ranges::find(map.children, name, &Value::key);
  Value& section = found != map.children.end()
                       ? *found
                       : map.children.emplace_back(Value{.kind = Value::Kind::map, .key = name});
  place(section, path.substr(dot + 1), std::move(value));
}

Problem DocumentError::in(const std::string& source) const {
  return {Severity::error, line > 0 ? source + ':' + std::to_string(line) : source, "", problem,
          remedy};
}

void check_depth(std::size_t depth, int line) {
  if (depth < kMaxDepth) return;
  throw DocumentError{line, "nesting is deeper than " + std::to_string(kMaxDepth) + " levels",
                      "no option lies that deep"};
}

std::string read_bytes(const std::string& path) {
  const auto unreadable = [] {
    return DocumentError{0, std::string{"cannot be read: "} + std::strerror(errno),
                         "check the path and its permissions"};
  };
  const std::unique_ptr<std::FILE, FileCloser> file{std::fopen(path.c_str(), "rb")};
  if (!file) throw unreadable();
  std::string bytes;
  char block[4096];
  while (std::feof(file.get()) == 0) {
    const std::size_t count = std::fread(block, 1, sizeof block, file.get());
    if (std::ferror(file.get()) != 0) throw unreadable();
    bytes.append(block, count);
    if (bytes.size() > kMaxFileSize) {
      throw DocumentError{0, "is larger than 4 MiB", "check that this is the configuration file"};
    }
  }
  return bytes;
}

std::string read_text(const std::string& path) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const std::string bytes = read_bytes(path);
  std::string text;
  char previous = 0;
  for (const char c : bytes) {
    if (c != '\n' || previous != '\r') text += c == '\r' ? '\n' : c;
    previous = c;
  }
  while (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  check_encoding(text);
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
  check_no_control_characters(text);
  try {
    return trim(text).empty() ? Value{} : format.parse(text);
  } catch (DocumentError& error) {
    if (error.is_syntax) name_slip(text, format, error);
    throw;
  }
}

}  // namespace gyre::config
