#pragma once

#include <string>
#include <string_view>

/// These accept more than a strict URL parser does, because browsers and scripts leave characters
/// such as `{` and a lone `%` unescaped. A malformed escape stays as it is.
namespace gyre {

std::string percent_decode(std::string_view text);

/// The first value of `name` in a query string or a URL-encoded form, decoded, with `+` as a space.
/// Empty if there is none.
std::string query_value(std::string_view query, std::string_view name);

}  // namespace gyre
