#include "server/cli/backup.hpp"

#include <csignal>

#include "server/cli/error.hpp"
#include "server/engine/sqlite/backup.hpp"

namespace gyre::cli {
namespace {

volatile std::sig_atomic_t backup_is_cancelled = 0;

/// Lets the backup delete its partial file. A signal that is ignored, as under nohup, stays so.
void cancel_backup_on_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    const auto previous = std::signal(signal, [](int /*signal*/) { backup_is_cancelled = 1; });
    if (previous == SIG_IGN) std::signal(signal, SIG_IGN);
  }
  // The node's log would grow for as long as the backup was suspended.
  std::signal(SIGTSTP, SIG_IGN);
}

}  // namespace

void backup(const config::Config& config, const std::string& file) {
  if (config.engine.type != config::EngineType::sqlite) {
    throw CliError{
        "engine.type is not sqlite, so there is no history file to copy; name the node's "
        "configuration with --config"};
  }
  if (file == "-")
    throw CliError{"a backup cannot go to standard output; name a file", ExitStatus::usage};
  cancel_backup_on_signals();
  sqlite::back_up({.source = config.engine.sqlite.path, .destination = file, .is_cancelled = [] {
                     return backup_is_cancelled != 0;
                   }});
}

}  // namespace gyre::cli
