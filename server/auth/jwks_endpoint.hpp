#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// `jwks_public_endpoint`, whose `{{name}}` placeholders are filled from a token's issuer and
/// audience. That happens before the token is verified, so anybody chooses the values.
namespace gyre {

using TemplateValues = std::map<std::string, std::string>;

/// The names of the placeholders, in order.
std::vector<std::string> placeholders_in(std::string_view endpoint);

/// A placeholder without a value expands to nothing. Values are escaped, so that they cannot leave
/// their path segment or query parameter.
std::string expand_endpoint(std::string_view endpoint, const TemplateValues& values);

/// Whether the endpoint is an http or https URL with placeholders only in its path and query.
bool is_valid_endpoint(std::string_view endpoint);

/// Whether the values give the path a `.`, `..` or empty segment that the endpoint does not have.
/// The server would resolve such a path to some other key set.
bool values_escape_path(std::string_view endpoint, const TemplateValues& values);

/// Describes the construct in `pattern`, if there is one, that could put arbitrary text in one of
/// these placeholders.
std::optional<std::string> find_unsafe_construct(std::string_view pattern,
                                                 const std::vector<std::string>& placeholders);

}  // namespace gyre
