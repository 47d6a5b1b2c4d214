#pragma once

#include <string>
#include <vector>

#include "config/schema/options.hpp"
#include "config/schema/report.hpp"

/// The rules for the options that the table marks as secrets.
namespace gyre::config {

/// The option's string, the items of its list, or the values of its map. Empty for other types.
std::vector<std::string> texts_of(const Option& option);

bool holds_secret(const Option& option);

/// Refuses a secret that is a placeholder which no tool has filled in, since anyone who can read or
/// guess the template knows it. In other options, a `${...}` gets a warning.
void check_placeholders(const Options& options, Report& report);

/// Warns of each secret that is short enough to be guessed.
void check_secret_lengths(const Options& options, Report& report);

}  // namespace gyre::config
