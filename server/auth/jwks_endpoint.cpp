#include "server/auth/jwks_endpoint.hpp"

#include <algorithm>
#include <ranges>

#include <boost/url/encode.hpp>
#include <boost/url/grammar/alnum_chars.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>

#include "server/http_client/client.hpp"

namespace gyre {
namespace {

bool is_one_of(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }

std::string escape(std::string_view value) {
  return boost::urls::encode(value, boost::urls::unreserved_chars + "/:@");
}

std::string replace_placeholders(std::string_view text, const auto& replacement_for) {
  std::string out;
  for (;;) {
    const std::size_t open = text.find("{{");
    const std::size_t close = text.find("}}", open);
    if (close == std::string_view::npos) return out.append(text);
    out.append(text.substr(0, open));
    out.append(replacement_for(std::string{text.substr(open + 2, close - open - 2)}));
    text.remove_prefix(close + 2);
  }
}

std::size_t end_of_authority(std::string_view url) {
  return std::min(url.find_first_of("/?#", url.find("://") + 3), url.size());
}

/// How many segments of the URL's path are `.`, `..` or empty.
std::ptrdiff_t count_special_segments(std::string_view url) {
  url.remove_prefix(end_of_authority(url));
  const std::string_view path = url.substr(0, url.find_first_of("?#"));
  return std::ranges::count_if(std::views::split(path, '/'), [](const auto& piece) {
    const std::string_view segment{piece.begin(), piece.end()};
    return segment.empty() || segment == "." || segment == "..";
  });
}

/// `pattern` starts inside a group. Whether only literals and choices come before its end.
bool is_finite_group(std::string_view pattern) {
  for (int depth = 1; !pattern.empty(); pattern.remove_prefix(1)) {
    const char c = pattern.front();
    if (c == '\\') {
      pattern.remove_prefix(1);
      if (pattern.empty() || boost::urls::grammar::alnum_chars(pattern.front())) return false;
    } else if (c == '(') {
      ++depth;
      if (pattern.starts_with("(?:")) pattern.remove_prefix(2);
    } else if (c == ')') {
      if (--depth == 0) return true;
    } else if (is_one_of(c, ".*+?{[^$")) {
      return false;
    }
  }
  return false;
}

}  // namespace

std::vector<std::string> placeholders_in(std::string_view endpoint) {
  std::vector<std::string> names;
  replace_placeholders(endpoint, [&](const std::string& name) { return names.emplace_back(name); });
  return names;
}

std::string expand_endpoint(std::string_view endpoint, const TemplateValues& values) {
  return replace_placeholders(endpoint, [&](const std::string& name) {
    const auto found = values.find(name);
    return found == values.end() ? std::string{} : escape(found->second);
  });
}

bool is_valid_endpoint(std::string_view endpoint) {
  // A URL may have braces, but a pair that is left over is a mistyped placeholder.
  const std::string url = expand_endpoint(endpoint, {});
  return is_http_url(url) && url.find("{{") == std::string::npos &&
         url.find("}}") == std::string::npos && endpoint.find("{{") >= end_of_authority(endpoint);
}

bool values_escape_path(std::string_view endpoint, const TemplateValues& values) {
  return count_special_segments(expand_endpoint(endpoint, values)) >
         count_special_segments(endpoint);
}

std::optional<std::string> find_unsafe_construct(std::string_view pattern,
                                                 const std::vector<std::string>& placeholders) {
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] == '[') return "it has a character class";
    if (pattern[i] != '\\' || i + 1 == pattern.size()) continue;
    ++i;
    if (is_one_of(pattern[i], "dDwWsSpP")) return std::string{"it has the class \\"} + pattern[i];
  }
  for (const std::string& name : placeholders) {
    // Covers both spellings, (?P<name> and (?<name>.
    const std::string opener = '<' + name + '>';
    for (auto at = pattern.find(opener); at != std::string_view::npos;
         at = pattern.find(opener, at + 1)) {
      if (!is_finite_group(pattern.substr(at + opener.size()))) {
        return "its group \"" + name + "\" is not a choice of literals";
      }
    }
  }
  return std::nullopt;
}

}  // namespace gyre
