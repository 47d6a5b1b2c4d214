#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <boost/url/url.hpp>

namespace gyre {

/// Percent-encodes what people leave unescaped in a URL: `@` and brackets in a password, and
/// spaces, brackets, non-ASCII text and the like after the host. A control character and a space at
/// either end stay, so that they are refused.
std::string escape_url(std::string_view text);

/// Parses a URL or a relative reference, after escape_url(). Use this instead of Boost.URL's own
/// parser, which in version 1.81 misreads a host that only starts like an IPv4 address, such
/// as 10.0.0.1.example.
std::optional<boost::urls::url> parse_url(std::string_view text);

}  // namespace gyre
