#pragma once

#include <string>
#include <vector>

#include "config/config.hpp"
#include "config/schema/report.hpp"

/// The rules for the options that the table marks as secrets.
namespace gyre::config {

/// Refuses a secret in effect that is a placeholder which no tool has filled in, since anyone who
/// can read or guess the template knows it. In other options, a `${...}` gets a warning.
void check_placeholders(Config config, Report& report);

/// Warns of each secret in effect that is short enough to be guessed.
void check_secret_lengths(Config config, Report& report);

/// Puts each secret of `config`, and each text that came from a reference, back to what it is in
/// `without_environment`, a load of the same sources with no variables: a `${NAME}` as it was
/// written, or the file's or the default value. Returns the keys that this changed.
std::vector<std::string> withhold_secrets(Config& config, Config without_environment);

}  // namespace gyre::config
