#pragma once

#include <functional>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "config/schema/value.hpp"

/// Writes a configuration out. Loading the result gives the same configuration, secrets included.
namespace gyre::config {

/// Picks the options to write, by key.
using KeyFilter = std::function<bool(const std::string& key)>;

Value to_document(Config config, const KeyFilter& wanted);

/// Sorted `GYRE_NAME=value` lines. A value that no variable can hold gets a comment that says so.
std::string to_env_file(Config config, const KeyFilter& wanted);

/// A value as a variable or a flag spells it.
std::string text_of(const Value& value);

/// Puts each secret of `config`, and each text that came from a reference, back to what it is in
/// `without_environment`, a load of the same sources with no variables: a `${NAME}` as it was
/// written, or the file's or the default value. Returns the keys that this changed.
std::vector<std::string> withhold_secrets(Config& config, Config without_environment);

}  // namespace gyre::config
