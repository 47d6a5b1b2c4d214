#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "config/schema/report.hpp"
#include "config/sources/document.hpp"

namespace gyre::config {

struct Variable {
  std::string value;
  std::string where;  ///< Its full name, after `file:line` if it is from a file.
  /// Set if its line in .env is invalid. That file is often shared with other programs, so an error
  /// in a variable that is not Gyre's is reported only when something refers to it.
  std::optional<DocumentError> error;
  std::set<std::string> made_from;  ///< The variables that its line in .env refers to.
};

using Variables = std::map<std::string, Variable>;

struct Environment {
  Variables all;  ///< By full name.
  /// The `GYRE_*` and `CENTRIFUGO_*` variables that are not empty, by name without the prefix.
  Variables own;
};

/// The variables of `process` (`NAME=value` each) win over those of `env_file`, which need not
/// exist; within either, `GYRE_*` wins over `CENTRIFUGO_*`.
Environment gather_variables(const std::vector<std::string>& process, const std::string& env_file,
                             Report& report);

/// What follows `GYRE_` or `CENTRIFUGO_` in a variable's name; empty if it starts with neither.
std::string_view own_name(std::string_view name);

/// Whether a variable that sets no option is there for another reason: Kubernetes describes each
/// service in such variables and Docker each linked container, `VAR_*` are the operator's own, and
/// `BENCH_*` are gyre-bench's.
bool is_unrelated_variable(std::string_view name, std::string_view value);

/// This process's environment, `NAME=value` each.
std::vector<std::string> process_environment();

/// `value` as a .env file or a shell reads it back.
std::string quote_for_env_file(std::string_view value);

}  // namespace gyre::config
