#pragma once

#include <string_view>

#include "config/sources/document.hpp"

namespace gyre::config {

/// A parser's error says what it expected. If `text` shows the mistake behind it, such as a
/// character from a word processor or a file that is cut short, this names the mistake in the
/// error's remedy.
void add_syntax_hint(std::string_view text, const Format& format, DocumentError& error);

}  // namespace gyre::config
