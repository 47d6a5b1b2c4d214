#include "util/percent_decoding.hpp"

#include <algorithm>
#include <utility>

#include <boost/url/pct_string_view.hpp>

#include "util/strings.hpp"

namespace gyre {
namespace {

std::string form_decode(std::string_view text) {
  std::string spaced{text};
  std::ranges::replace(spaced, '+', ' ');
  return percent_decode(spaced);
}

}  // namespace

std::string percent_decode(std::string_view text) {
  std::string decoded{text.substr(0, text.find('%'))};
  text.remove_prefix(decoded.size());
  // Each piece holds at most one escape, so that a malformed one does not spoil the others.
  while (!text.empty()) {
    const std::string_view piece = text.substr(0, text.find('%', 1));
    text.remove_prefix(piece.size());
    if (const auto valid = boost::urls::make_pct_string_view(piece)) {
      valid->decode({}, boost::urls::string_token::append_to(decoded));
    } else {
      decoded += piece;
    }
  }
  return decoded;
}

std::vector<std::string> query_values(std::string_view query, std::string_view name) {
  std::vector<std::string> values;
  while (!query.empty()) {
    std::string_view pair = take_until("&", query);
    if (form_decode(take_until("=", pair)) == name) values.push_back(form_decode(pair));
  }
  return values;
}

std::string query_value(std::string_view query, std::string_view name) {
  std::vector<std::string> values = query_values(query, name);
  return values.empty() ? std::string{} : std::move(values.front());
}

}  // namespace gyre
