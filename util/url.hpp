#pragma once

#include <optional>
#include <string_view>

#include <boost/url/url.hpp>

namespace gyre {

/// Parses a URL or a relative reference. Use this instead of Boost.URL's own parser, which in
/// version 1.81 misreads a host that only starts like an IPv4 address, such as 10.0.0.1.example.
std::optional<boost::urls::url> parse_url(std::string_view text);

}  // namespace gyre
