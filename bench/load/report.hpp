#pragma once

#include <string>

#include "bench/load/plan.hpp"
#include "bench/load/run.hpp"

namespace gyre::load {

/// One line of JSON, without a line end. A figure that does not apply is null.
std::string json_report(const Plan& plan, const Result& result);

/// The summary for a person to read.
std::string text_report(const Plan& plan, const Result& result);

}  // namespace gyre::load
