#pragma once

#include <string>
#include <string_view>
#include <vector>

/// These accept more than a strict URL parser does, because browsers and scripts leave characters
/// such as `{` and a lone `%` unescaped. A malformed escape stays as it is.
namespace gyre {

std::string percent_decode(std::string_view text);

/// The first value of `name` in a query string or a URL-encoded form, decoded, with `+` as a space.
/// Empty if there is none.
std::string query_value(std::string_view query, std::string_view name);
/// All the values of `name`, in order.
std::vector<std::string> query_values(std::string_view query, std::string_view name);

}  // namespace gyre
