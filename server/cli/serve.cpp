// The server's life as a process: start-up, signals, reloads and shutdown.

#include "server/cli/serve.hpp"

#include <pthread.h>
#include <systemd/sd-daemon.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "config/loader/reload.hpp"
#include "config/schema/text.hpp"
#include "server/node/limits.hpp"
#include "server/node/node.hpp"
#include "server/runtime/log.hpp"
#include "server/runtime/process.hpp"

namespace gyre::cli {
namespace {

// systemd is asked to wait this much longer than our own deadlines, so that ours expire first.
constexpr std::chrono::seconds kExitAllowance{5};

log::Level log_level_of(const config::Config& config) {
  static_assert(static_cast<int>(log::Level::none) == static_cast<int>(config::LogLevel::none));
  return static_cast<log::Level>(config.log.level);
}

void log_problems(const config::Report& report) {
  for (const config::Problem& problem : report.problems()) {
    log::Level level = log::Level::warn;
    if (problem.severity == config::Severity::note) level = log::Level::info;
    if (problem.severity == config::Severity::error) level = log::Level::error;
    log::write(level, "configuration", {{"problem", to_string(problem)}});
  }
}

void log_changes(const config::ReloadPlan& reload) {
  for (const auto& [key, how] : reload.applied) {
    log::info("change applied", {{"key", key}, {"change", how}});
  }
  for (const auto& [key, how] : reload.awaiting_restart) {
    log::warn("change needs a restart", {{"key", key}, {"change", how}});
  }
  log::info("configuration reloaded", {{"applied", reload.applied.size()},
                                       {"awaiting_restart", reload.awaiting_restart.size()}});
}

config::Loaded load_for_this_process(const config::Sources& sources) {
  config::Loaded loaded = load_checked(sources);
  fit_proxy_calls(loaded.config, descriptor_limit(), loaded.report);
  return loaded;
}

std::string in_microseconds(Duration duration) {
  return std::to_string(duration / std::chrono::microseconds{1});
}

// The signal by which a loop tells the main thread that the drain is over.
int drained_signal() { return SIGRTMIN; }

// Blocks the server's signals in this thread and in those it starts, so that only sigwait() gets
// them.
sigset_t block_signals() {
  std::signal(SIGPIPE, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, drained_signal()}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

class Server {
 public:
  /// Borrows both.
  Server(const config::Sources& sources, const config::Config& config)
      : sources_{sources}, running_{config}, node_{config} {}

  /// Returns what was still unfinished after `shutdown.timeout`, if anything.
  std::optional<std::string_view> run() {
    const PidFile pid_file{running_.pid_file};
    node_.start();
    notify("READY=1\nSTATUS=Serving");
    await_signal();

    const config::Shutdown shutdown = running_.shutdown;
    notify("STOPPING=1\nSTATUS=Shutting down\nEXTEND_TIMEOUT_USEC=" +
           in_microseconds(shutdown.drain + shutdown.timeout + kExitAllowance));
    stopping_ = true;
    if (shutdown.drain > Duration::zero()) drain(shutdown.drain);
    log::info("shutting down");
    return node_.stop(std::chrono::steady_clock::now() + shutdown.timeout);
  }

 private:
  /// Tells systemd what the server is doing, if NOTIFY_SOCKET is set. STOPPING is the last notice.
  void notify(const std::string& notice) const {
    if (stopping_) return;
    if (const int status = sd_notify(0, notice.c_str()); status < 0) {
      log::warn("cannot notify the service manager",
                {{"error", std::generic_category().message(-status)}});
    }
  }

  /// Reloads on each SIGHUP, and returns the first other signal.
  int await_signal() {
    for (;;) {
      int signal = 0;
      sigwait(&signals_, &signal);
      if (signal != SIGHUP) return signal;
      // On Linux the steady clock is CLOCK_MONOTONIC.
      notify("RELOADING=1\nMONOTONIC_USEC=" +
             in_microseconds(SystemClock{}.now().time_since_epoch()));
      log::reopen();
      const bool reloaded = reload();
      if (!reloaded) log::error("configuration not reloaded: nothing has changed");
      notify(reloaded ? "READY=1\nSTATUS=Serving"
                      : "READY=1\nSTATUS=Serving; the last reload failed: see the log");
    }
  }

  bool reload() try {
    auto [wanted, report] = load_for_this_process(sources_);
    std::optional<config::ReloadPlan> plan;
    if (!report.has_errors()) {
      const auto in_use = [this](const std::string& key) { return node_.uses_proxy(key); };
      plan = config::plan_reload(running_, std::move(wanted), in_use, report);
    }
    log_problems(report);
    if (report.has_errors()) return false;
    node_.reconfigure(plan->config);

    // Use the more verbose of the two levels, so that a change of the level is itself logged.
    log::set_level(std::min(log_level_of(running_), log_level_of(plan->config)));
    log_changes(*plan);
    running_ = std::move(plan->config);
    log::set_level(log_level_of(running_));
    return true;
  } catch (const std::exception& error) {
    log::error("configuration", {{"problem", error.what()}});
    return false;
  }

  void drain(Duration period) {
    node_.drain(period,
                [main_thread = pthread_self()] { pthread_kill(main_thread, drained_signal()); });
    log::info("draining", {{"period", config::format_duration(period)}});
    if (await_signal() != drained_signal()) log::info("drain cut short by a second signal");
  }

  const config::Sources& sources_;
  config::Config running_;
  bool stopping_ = false;
  const sigset_t signals_ = block_signals();  // Before the node starts any thread.
  Node node_;
};

int run_server(const config::Sources& sources, const config::Config& config) {
  if (const auto bytes = config.node.memory_limit)
    set_memory_limit(static_cast<std::size_t>(*bytes));
  Server server{sources, config};
  const std::optional<std::string_view> unfinished = server.run();
  if (!unfinished) return 0;

  log::fatal(*unfinished);
  log::stop();
  std::_Exit(1);
}

}  // namespace

int serve(const ConfigArguments& arguments) {
  const config::Sources sources = sources_of(arguments);
  raise_descriptor_limit();
  config::Loaded loaded = load_for_this_process(sources);
  if (!loaded.report.has_errors()) {
    try {
      log::start(log_level_of(loaded.config), loaded.config.log.file);
    } catch (const std::exception& error) {
      loaded.report.error("log.file", error.what(), "check the path and its permissions");
    }
  }
  if (loaded.report.has_errors()) {
    print_problems(loaded.report);
    return 1;
  }

  if (sources.file.empty()) {
    log::warn("no configuration file", {{"remedy", "create one with gyre genconfig"}});
  } else {
    log::info("using configuration file", {{"path", sources.file}});
  }
  log_problems(loaded.report);

  int status = 1;
  try {
    status = run_server(sources, loaded.config);
  } catch (const std::exception& error) {
    log::fatal("the server cannot run", {{"error", error.what()}});
  }
  log::stop();
  return status;
}

}  // namespace gyre::cli
