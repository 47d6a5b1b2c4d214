#pragma once

#include <string>

#include "config/config.hpp"

namespace gyre::cli {

/// Copies the SQLite engine's file to the new `file`. It prints nothing, and throws if it fails.
void backup(const config::Config& config, const std::string& file);

}  // namespace gyre::cli
