#pragma once

#include <string>
#include <vector>

#include "config/schema/report.hpp"

namespace gyre::config {

/// An option given on the command line.
struct Flag {
  std::string key;
  std::string value;
};

/// Takes `--key=value`, `--key value` and a boolean's bare `--key` out of `arguments`, and leaves
/// the rest. A flag with a dot in its name that is no key, or that lacks its value, is an error.
std::vector<Flag> take_flags(std::vector<std::string>& arguments, Report& report);

/// The error for `--name`, with its new place if it is an old flag, or else the nearest key.
Problem unknown_flag(const std::string& name);

}  // namespace gyre::config
