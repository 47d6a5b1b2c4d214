#include "util/url.hpp"

#include <string>

#include <boost/url/parse.hpp>

namespace gyre {
namespace {

// Empty if the URL has no host.
std::string_view host_in(std::string_view rest) {
  const std::size_t slashes = rest.find_first_of("/?#");
  if (slashes == std::string_view::npos || !rest.substr(slashes).starts_with("//")) return {};
  rest.remove_prefix(slashes + 2);
  rest = rest.substr(0, rest.find_first_of("/?#"));
  rest.remove_prefix(rest.rfind('@') + 1);
  return rest.substr(0, rest.find(':'));
}

}  // namespace

std::optional<boost::urls::url> parse_url(std::string_view text) {
  const std::string_view host = host_in(text);
  const std::size_t first_other = host.find_first_not_of("0123456789.");
  const bool misleading = first_other != 0 && first_other != std::string_view::npos;

  // A letter in place of the first digit makes Boost read the host as a name.
  std::string disguised{text};
  if (misleading) disguised[static_cast<std::size_t>(host.data() - text.data())] = 'x';
  const auto view = boost::urls::parse_uri_reference(disguised);
  if (!view) return std::nullopt;
  boost::urls::url parsed{*view};
  if (misleading) {
    if (parsed.encoded_host().size() != host.size()) return std::nullopt;
    parsed.set_encoded_host_name({host.data(), host.size()});
  }
  return parsed;
}

}  // namespace gyre
