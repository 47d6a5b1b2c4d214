#include "util/strings.hpp"

#include <algorithm>

#include <boost/algorithm/string/join.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <boost/url/grammar/ci_string.hpp>

namespace gyre {

std::string lower(std::string_view text) {
  std::string result{text};
  std::ranges::transform(result, result.begin(), boost::urls::grammar::to_lower);
  return result;
}

std::string_view trim(std::string_view text) {
  return boost::trim_copy_if(text, boost::is_any_of(" \t\r\n"));
}

std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
  return boost::join(pieces, separator);
}

std::string quote(std::string_view text) {
  constexpr std::size_t kMaxSize = 100;
  std::string shown{text.substr(0, kMaxSize)};
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return '"' + shown + (text.size() > kMaxSize ? "...\"" : "\"");
}

}  // namespace gyre
