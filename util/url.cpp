#include "util/url.hpp"

#include <string>

#include <boost/url/parse.hpp>

namespace gyre {
namespace {

// Empty if the URL has no host.
std::string_view host_in(std::string_view url) {
  const std::size_t slashes = url.find_first_of("/?#");
  if (slashes == std::string_view::npos || !url.substr(slashes).starts_with("//")) return {};
  url.remove_prefix(slashes + 2);
  url = url.substr(0, url.find_first_of("/?#"));
  url.remove_prefix(url.rfind('@') + 1);
  return url.substr(0, url.find(':'));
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
  boost::urls::url url{*view};
  if (misleading) {
    if (url.encoded_host().size() != host.size()) return std::nullopt;
    url.set_encoded_host_name({host.data(), host.size()});
  }
  return url;
}

}  // namespace gyre
