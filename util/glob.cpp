#include "util/glob.hpp"

#include <cctype>

namespace gyre {
namespace {

void append_plain(std::string& regex, char c) {
  if (std::ispunct(static_cast<unsigned char>(c)) != 0) regex += '\\';
  regex += c;
}

/// Translates the class that `rest` continues, just past its `[`. False if it never closes.
bool append_class(std::string& regex, std::string_view& rest) {
  regex += '[';
  if (rest.starts_with('!')) {
    regex += '^';
    rest.remove_prefix(1);
  }
  for (std::size_t i = 0; i < rest.size(); ++i) {
    if (rest[i] == ']') {
      regex += ']';
      rest.remove_prefix(i + 1);
      return i > 0;
    }
    if (rest[i] == '-') {
      regex += '-';
      continue;
    }
    if (rest[i] == '\\' && i + 1 < rest.size()) ++i;
    append_plain(regex, rest[i]);
  }
  return false;
}

}  // namespace

std::optional<Glob> Glob::compile(std::string_view pattern, std::string& cause,
                                  std::string_view star_class) {
  const auto refuse = [&cause](const char* why) {
    cause = why;
    return std::nullopt;
  };
  std::string prefix{pattern.substr(0, pattern.find_first_of("*?[{\\"))};
  std::string regex = "(?s)\\A";
  int open_braces = 0;
  while (!pattern.empty()) {
    const char c = pattern.front();
    pattern.remove_prefix(1);
    if (c == '*') {
      regex.append(star_class) += '*';
    } else if (c == '?') {
      regex += '.';
    } else if (c == '[') {
      if (!append_class(regex, pattern)) return refuse("a [ ] class is empty or never closed");
    } else if (c == '{') {
      ++open_braces;
      regex += "(?:";
    } else if (c == ',' && open_braces > 0) {
      regex += '|';
    } else if (c == '}' && open_braces > 0) {
      --open_braces;
      regex += ')';
    } else if (c == '\\') {
      if (pattern.empty()) return refuse("nothing follows the last backslash");
      append_plain(regex, pattern.front());
      pattern.remove_prefix(1);
    } else {
      append_plain(regex, c);
    }
  }
  if (open_braces > 0) return refuse("a { is never closed");

  auto compiled = Regex::compile(regex + "\\z", cause);
  if (!compiled) return std::nullopt;
  return Glob{std::move(prefix), std::move(*compiled)};
}

}  // namespace gyre
