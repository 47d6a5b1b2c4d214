#pragma once

#include <string>
#include <string_view>

#include "config/schema/options.hpp"

/// Guesses what a key that is not an option was meant to be.
namespace gyre::config {

/// Whether `written` is `meant`, or differs from it by no more than a typing error. Letter case and
/// the kind of separator do not count, and `ssl` stands for `tls`.
bool is_spelling_of(std::string_view written, std::string_view meant);

/// The key among `options` that `unknown` is a misspelt or misplaced form of. Empty if there is no
/// likely one.
std::string nearest_key(const Options& options, std::string_view unknown);

}  // namespace gyre::config
