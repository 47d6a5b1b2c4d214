#pragma once

#include <string_view>

namespace gyre::config {

/// Where a typographic quote or dash counts as a lookalike. At either end of an unquoted value, it
/// was probably meant as syntax.
enum class Punctuation { nowhere, at_ends, anywhere };

/// Names a character in the UTF-8 `text` that a word processor or a web page put in place of an
/// ASCII one or added invisibly, such as "a no-break space". Empty if there is none.
std::string_view lookalike_in(std::string_view text, Punctuation counted);

}  // namespace gyre::config
