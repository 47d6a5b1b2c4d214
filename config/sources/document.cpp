#include "config/sources/document.hpp"

#include <algorithm>
#include <vector>

#include <boost/algorithm/string/replace.hpp>

#include "config/schema/lookalikes.hpp"
#include "util/regex.hpp"
#include "util/strings.hpp"
#include "util/utf8.hpp"

namespace gyre::config {
namespace {

/// Throws for the first line that `is_valid` refuses.
void check_lines(std::string_view text, bool (*is_valid)(std::string_view), const char* problem,
                 const char* remedy) {
  for (int number = 1; !text.empty(); ++number) {
    if (!is_valid(take_until("\n", text))) throw DocumentError{number, problem, remedy};
  }
}

bool has_no_nul(std::string_view line) { return line.find('\0') == line.npos; }

/// No format allows control characters, but the YAML library would take them for text.
bool has_no_control_character(std::string_view line) {
  return std::ranges::none_of(line, [](unsigned char c) { return c < ' ' && c != '\t'; });
}

/// The first `count` lines, without their comments and trailing blanks.
std::vector<std::string_view> first_lines(std::string_view text, int count,
                                          const std::string& comment) {
  std::vector<std::string_view> lines;
  for (; count > 0 && !text.empty(); --count) {
    std::string_view line = take_until("\n", text);
    line = trim(line).starts_with(comment) ? "" : line.substr(0, line.find(' ' + comment));
    lines.push_back(line.substr(0, line.find_last_not_of(" \t") + 1));
  }
  return lines;
}

/// Describes a common mistake in the line and how to correct it. Empty if there is none.
std::string mistake_in(std::string_view line, const Format& format) {
  const std::string_view content = trim(line);
  if (content.starts_with("```")) return "a Markdown fence: remove it";
  if (content.starts_with('#') || content.starts_with("//") || content.starts_with(';')) {
    return "a comment of another format: start it with " + std::string{format.comment};
  }
  if (const std::string_view name = lookalike_in(line, Punctuation::anywhere); !name.empty()) {
    return std::string{name} + ": replace it by a plain one";
  }
  if (regex_matches(R"(^[^"']*("[^"]*"[^"']*)*[\s:=,\[]\$\{\w+\})", line) &&
      (format.indents_with_tabs || regex_matches(R"([\[{].*\$\{)", line))) {
    return "a ${NAME} without quotes: write \"${NAME}\", also for a number or a boolean";
  }
  const std::string_view indentation = line.substr(0, line.find_first_not_of(" \t"));
  const bool tabbed = std::ranges::count(indentation, '\t') > 0;
  return tabbed && !format.indents_with_tabs ? "a tab in its indentation: use spaces" : "";
}

/// A parser's error says what it expected. If `text` shows the mistake behind it, such as a
/// character from a word processor or a file that is cut short, this names it in the remedy.
void add_syntax_hint(std::string_view text, const Format& format, DocumentError& error) {
  const auto lines = first_lines(text, error.line, std::string{format.comment});
  const int last = static_cast<int>(lines.size());
  if (error.line > last) {
    error.line = last;
    error.remedy = "the file ends too early: look for a quote or bracket that is never closed";
  }
  // A parser may notice a mistake only on the next line, and an open quote far below.
  int nearby = 2;
  for (int number = last; number > 0; --number) {
    const std::string_view line = lines[number - 1];
    if (line.empty()) continue;
    if (nearby-- <= 0 && std::ranges::count(line, '"') % 2 == 0) continue;
    if (const std::string mistake = mistake_in(line, format); !mistake.empty()) {
      error.remedy = "line " + std::to_string(number) + " has " + mistake;
      return;
    }
  }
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
  check_lines(text, has_no_nul, kNotUtf8, kSaveAsUtf8);
  return text;
}

Format format_of(std::string_view path) {
  const std::string name = lower(path);
  if (name.ends_with(".json")) return {parse_json, write_json, "//", true};
  if (name.ends_with(".toml")) return {parse_toml, write_toml, "#", true};
  if (name.ends_with(".yaml") || name.ends_with(".yml")) {
    return {parse_yaml, write_yaml, "#", false};
  }
  throw DocumentError{0, "the extension names no format",
                      "end the name with .json, .yaml, .yml or .toml"};
}

Value read_document(const std::string& path) {
  const Format format = format_of(path);
  const std::string text = read_text(path);
  check_lines(text, is_utf8, kNotUtf8, kSaveAsUtf8);
  check_lines(text, has_no_control_character, "this line has a control character", "remove it");
  try {
    return trim(text).empty() ? Value{} : format.parse(text);
  } catch (DocumentError& error) {
    if (error.is_syntax) add_syntax_hint(text, format, error);
    throw;
  }
}

}  // namespace gyre::config
