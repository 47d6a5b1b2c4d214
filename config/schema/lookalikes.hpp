#pragma once

#include <string_view>

/// Finds the characters that word processors and web pages put in place of ASCII ones, or add
/// invisibly.
///
/// Each function takes UTF-8 and returns the name of such a character in it, like "a no-break
/// space". The name is empty if there is none.
namespace gyre::config {

/// A character that looks like a space, or is not visible at all.
std::string_view invisible_in(std::string_view text);

/// The same, or a typographic quote or dash.
std::string_view lookalike_in(std::string_view text);

/// A character that was probably meant as syntax in an unquoted value: an invisible one anywhere,
/// or a quote or dash at either end.
std::string_view lookalike_in_unquoted(std::string_view text);

}  // namespace gyre::config
