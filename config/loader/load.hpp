#pragma once

#include <string>
#include <vector>

#include "config/config.hpp"
#include "config/schema/report.hpp"
#include "config/sources/flags.hpp"

namespace gyre::config {

/// Which `GYRE_*` and `CENTRIFUGO_*` variables set options. A `${NAME}` can name any variable.
enum class OptionVariables { all, of_process, none };

/// Where settings come from. Each source overrides those listed above it, and any may be empty.
struct Sources {
  std::string file;                      ///< Must exist.
  std::string env_file;                  ///< Need not exist.
  std::vector<std::string> environment;  ///< `NAME=value` each.
  std::vector<Flag> flags;

  /// False leaves `*_pem` values as they were given, for a caller that opens no listener and calls
  /// no backend.
  bool resolve_pem = true;
  OptionVariables option_variables = OptionVariables::all;
};

struct Loaded {
  Config config;  ///< A server may run with it only if the report has no errors.
  Report report;
};

/// Applies the sources to the defaults and checks the result. It does not check the content of
/// certificates and cryptographic keys.
[[nodiscard]] Loaded load(const Sources& sources);

/// The first of config.json, config.yaml and config.yml in the working directory, or empty.
std::string find_default_file();

}  // namespace gyre::config
