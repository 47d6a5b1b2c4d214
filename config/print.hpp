#pragma once

#include <functional>
#include <string>

#include "config/config.hpp"
#include "config/sources/document.hpp"

/// A configuration written out. Loading the result gives the same configuration, secrets included.
namespace gyre::config {

/// Picks the options to write, by key.
using KeyFilter = std::function<bool(const std::string& key)>;

Value to_document(Config config, const KeyFilter& wanted);

/// Sorted `GYRE_NAME=value` lines. A value that no variable can hold gets a comment that says so.
std::string to_env_file(Config config, const KeyFilter& wanted);

/// The text of docs/options.md.
std::string reference();

}  // namespace gyre::config
