#pragma once

#include <string>
#include <vector>

#include "config/loader/load.hpp"

/// The subcommands that check and write configurations, and the loading that all commands share.
/// A command returns the exit status. Results go to standard output, problems to standard error.
namespace gyre::cli {

/// What the command line says about the configuration.
struct ConfigArguments {
  std::string file;  ///< Empty for the default file.
  std::vector<config::Flag> flags;
};

/// The sources that a server would read if it were started here, with this environment.
config::Sources sources_of(const ConfigArguments& arguments);

/// Loads the sources, and runs every check that needs no network. With `resolve_pem`, which is
/// for the server and `checkconfig`, it also warns of the settings that let strangers in.
[[nodiscard]] config::Loaded load_checked(const config::Sources& sources);

/// Prints each problem on a line of its own. Returns true if none is an error.
bool print_problems(const config::Report& report, bool strict = false);

/// `strict` also fails on unknown keys and variables.
int check_config(const ConfigArguments& arguments, bool strict);

/// Creates `arguments.file` with random secrets, and the flags' values.
int generate_config(const ConfigArguments& arguments);

/// Creates `file`, or only prints it, with the value of every option, starting from the file `base`
/// if there is one. Secrets that come from variables are left out unless `show_secrets` is set.
int write_default_config(const ConfigArguments& base, const std::string& file, bool print_only,
                         bool show_secrets);

/// Prints the same values as environment variables. With `only_set`, only those that a source set.
int print_default_env(const ConfigArguments& base, bool only_set, bool show_secrets);

}  // namespace gyre::cli
