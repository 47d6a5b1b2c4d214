#pragma once

#include <string_view>

/// Characters that word processors and web pages put in place of ASCII ones, or add unseen.
///
/// Each function takes UTF-8, and returns the name of the first that it finds, such as "a no-break
/// space", or nothing.
namespace gyre::config {

/// One that shows as a space, or not at all.
std::string_view invisible_in(std::string_view text);

/// The same, or a typographic quote or dash.
std::string_view lookalike_in(std::string_view text);

/// One that was likely meant as syntax in a value without quotes: an invisible one anywhere, a
/// quote or a dash at either end.
std::string_view lookalike_in_unquoted(std::string_view text);

}  // namespace gyre::config
