#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "util/glob.hpp"

// The items of client.allowed_origins. A wildcard next to a domain also matches domains that anyone
// can register: `https://*example.com` matches https://notexample.com.

namespace gyre::config {

/// As Glob::compile(), but in a pattern for IPv4 addresses, such as `http://192.168.*`, a `*`
/// matches only digits, dots and a port.
std::optional<Glob> compile_origin_pattern(std::string_view pattern, std::string& cause);

/// If `pattern` names a domain but also matches other people's, returns what to write instead.
std::optional<std::string> remedy_for_loose_wildcard(std::string_view pattern);

/// Whether anyone can put up a page whose origin matches `pattern`.
bool matches_any_site(const std::string& pattern);

}  // namespace gyre::config
