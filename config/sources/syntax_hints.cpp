#include "config/sources/syntax_hints.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "config/schema/lookalikes.hpp"
#include "util/regex.hpp"
#include "util/strings.hpp"

namespace gyre::config {
namespace {

/// The first `count` lines, without their comments and trailing blanks.
std::vector<std::string_view> first_lines(std::string_view text, int count,
                                          const std::string& comment) {
  std::vector<std::string_view> lines;
  for (; count > 0 && !text.empty(); --count) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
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
  if (const std::string_view name = lookalike_in(line); !name.empty()) {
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

}  // namespace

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

}  // namespace gyre::config
