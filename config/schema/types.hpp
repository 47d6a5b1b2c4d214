#pragma once

#include <chrono>
#include <string>
#include <utility>
#include <vector>

/// What the header of every section needs, so that it does not have to include the schema.
namespace gyre::config {

using Duration = std::chrono::nanoseconds;

/// Keeps its entries in the order in which they were written.
using StringMap = std::vector<std::pair<std::string, std::string>>;

class Rows;
class SectionReport;

}  // namespace gyre::config
