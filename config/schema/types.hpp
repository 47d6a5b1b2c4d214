#pragma once

#include <chrono>
#include <string>
#include <utility>
#include <vector>

namespace gyre::config {

using Duration = std::chrono::nanoseconds;

/// Keeps its entries in the order in which they were written.
using StringMap = std::vector<std::pair<std::string, std::string>>;

}  // namespace gyre::config
