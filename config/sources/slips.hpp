#pragma once

#include <string_view>

#include "config/sources/document.hpp"

namespace gyre::config {

/// A parser says what it expected. Where `text` shows the slip behind that, such as a character
/// from a word processor or a file that is cut short, this names it in the error's remedy.
void name_slip(std::string_view text, const Format& format, DocumentError& error);

}  // namespace gyre::config
