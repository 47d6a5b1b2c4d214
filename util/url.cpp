#include "util/url.hpp"

#include <iterator>
#include <string>

#include <boost/algorithm/hex.hpp>
#include <boost/url/parse.hpp>

namespace gyre {
namespace {

// Percent-encodes `characters` and all that is not ASCII. Boost's encoder would also encode the
// percent signs of the escapes that `text` already has.
std::string escape(std::string_view text, std::string_view characters) {
  std::string escaped;
  for (const char c : text) {
    if (static_cast<unsigned char>(c) < 0x80 && characters.find(c) == std::string_view::npos) {
      escaped += c;
    } else {
      boost::algorithm::hex(&c, &c + 1, std::back_inserter(escaped += '%'));
    }
  }
  return escaped;
}

// The user, password, host and port. If the URL has none, an empty view at its start.
std::string_view authority_in(std::string_view url) {
  const std::size_t slashes = url.find_first_of("/?#");
  if (slashes == std::string_view::npos || !url.substr(slashes).starts_with("//")) {
    return url.substr(0, 0);
  }
  url.remove_prefix(slashes + 2);
  return url.substr(0, url.find_first_of("/?#"));
}

// Empty if the URL has no host.
std::string_view host_in(std::string_view url) {
  std::string_view authority = authority_in(url);
  authority.remove_prefix(authority.rfind('@') + 1);
  return authority.substr(0, authority.find(':'));
}

}  // namespace

std::string escape_url(std::string_view text) {
  if (text.starts_with(' ') || text.ends_with(' ')) return std::string{text};
  const std::string_view authority = authority_in(text);
  const auto start = static_cast<std::size_t>(authority.data() - text.data());
  const std::size_t at = authority.rfind('@');
  const std::size_t credentials_size = at == std::string_view::npos ? 0 : at;
  return std::string{text.substr(0, start)}
      .append(escape(authority.substr(0, credentials_size), "@[]"))
      .append(authority.substr(credentials_size))
      .append(escape(text.substr(start + authority.size()), R"( "<>[\]^`{|})"));
}

std::optional<boost::urls::url> parse_url(std::string_view text) {
  const std::string escaped = escape_url(text);
  text = escaped;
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
