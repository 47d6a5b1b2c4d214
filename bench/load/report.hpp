#pragma once

#include <string>

#include "bench/load/plan.hpp"
#include "bench/load/result.hpp"

namespace gyre::load {

/// One line, without its end. A figure that does not apply is null.
std::string json_report(const Plan& plan, const Result& result);

/// Lines for a person.
std::string text_report(const Plan& plan, const Result& result);

}  // namespace gyre::load
