// The server's life as a process: its start, the signals, reloads, and its end.

#include "server/cli/serve.hpp"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <optional>
#include <string_view>
#include <utility>

#include "config/reload.hpp"
#include "config/schema/text.hpp"
#include "server/node/limits.hpp"
#include "server/node/node.hpp"
#include "server/runtime/log.hpp"
#include "server/runtime/process.hpp"
#include "server/cli/service_manager.hpp"
#include "server/cli/signals.hpp"

namespace gyre {
namespace {

// What the service manager is asked to allow beyond our own deadlines, so that those come first.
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

void log_changes(const config::Reload& reload) {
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

class Server {
 public:
  /// Borrows both.
  Server(const config::Sources& sources, const config::Config& config)
      : sources_{sources}, running_{config}, node_{config} {}

  /// What was unfinished at the end of `shutdown.timeout`, if anything was.
  std::optional<std::string_view> run() {
    const PidFile pid_file{running_.pid_file};
    node_.start();
    manager_.ready("Serving");
    await_signal();

    const config::Shutdown shutdown = running_.shutdown;
    manager_.stopping(shutdown.drain + shutdown.timeout + kExitAllowance);
    if (shutdown.drain > Duration::zero()) drain(shutdown.drain);
    log::info("shutting down");
    return node_.stop(std::chrono::steady_clock::now() + shutdown.timeout);
  }

 private:
  /// Reloads as often as it is asked to, and returns the first other event.
  Signals::Event await_signal() {
    for (;;) {
      if (const auto event = signals_.wait(); event != Signals::Event::reload) return event;
      manager_.reloading();
      log::reopen();
      const bool reloaded = reload();
      if (!reloaded) log::error("configuration not reloaded: nothing has changed");
      manager_.ready(reloaded ? "Serving" : "Serving; the last reload failed: see the log");
    }
  }

  bool reload() try {
    auto [wanted, report] = load_for_this_process(sources_);
    std::optional<config::Reload> plan;
    if (!report.has_errors()) {
      const auto in_use = [this](const std::string& key) { return node_.uses_proxy(key); };
      plan = config::plan_reload(running_, std::move(wanted), in_use, report);
    }
    log_problems(report);
    if (report.has_errors()) return false;
    node_.reconfigure(plan->config);

    // Whichever way the level goes, its own change is logged.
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
    node_.drain(period, [this] { signals_.wake(); });
    log::info("draining", {{"period", config::format_duration(period)}});
    if (await_signal() == Signals::Event::stop) log::info("drain cut short by a second signal");
  }

  const config::Sources& sources_;
  config::Config running_;
  const Signals signals_;  // Before the node, whose threads must not get them.
  ServiceManager manager_;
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

}  // namespace gyre
