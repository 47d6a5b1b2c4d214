#include "server/cli/config_commands.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <iostream>
#include <optional>

#include "config/loader/in_use.hpp"
#include "config/loader/print.hpp"
#include "config/loader/validate.hpp"
#include "config/sources/document.hpp"
#include "config/sources/environment.hpp"
#include "server/auth/token_settings.hpp"
#include "server/http_client/client.hpp"
#include "server/net/tls_context.hpp"
#include "server/runtime/random.hpp"

namespace gyre::cli {
namespace {

using config::Severity;

/// Creates a file that only its owner can read, as it holds secrets. Never overwrites one.
void create_file(const std::string& path, std::string_view text) {
  const auto failure = [](int cause) {
    return cause == EEXIST
               ? config::DocumentError{0, "already exists", "remove it, or name another with -c"}
               : config::DocumentError{0, std::string{"cannot be written: "} + std::strerror(cause),
                                       "check the directory, its permissions and its free space"};
  };
  const int file = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file < 0) throw failure(errno);
  for (ssize_t written = 0; !text.empty() && written >= 0;) {
    written = ::write(file, text.data(), text.size());
    if (written > 0) text.remove_prefix(written);
  }
  if (::close(file) != 0 || !text.empty()) {
    const int cause = errno;
    ::unlink(path.c_str());
    throw failure(cause);
  }
}

int write_document(const config::Value& document, const std::string& path, bool print_only) {
  try {
    const std::string text = config::format_of(path).write(document);
    if (print_only) {
      std::cout << text;
    } else {
      create_file(path, text);
    }
    return 0;
  } catch (const config::DocumentError& error) {
    std::cerr << "error: " << to_string(error.in(path)) << '\n';
    return 1;
  }
}

/// Takes the secrets that came from variables out of `config`, and returns their keys.
std::vector<std::string> withhold_environment(config::Config& config, config::Sources sources) {
  sources.env_file.clear();
  sources.environment.clear();
  return withhold_secrets(config, config::load(sources).config);
}

/// Loads the configuration to write out, and prints its problems. Empty if it has errors.
std::optional<config::Loaded> load_base(const ConfigArguments& base, bool show_secrets) {
  config::Sources sources = sources_of(base);
  sources.file = base.file;
  sources.resolve_pem = false;
  // `.env` may be the very file that the output is going to.
  sources.option_variables = config::OptionVariables::of_process;
  config::Loaded loaded = config::load(sources);
  if (!print_problems(loaded.report)) return std::nullopt;
  if (show_secrets) return loaded;
  for (const std::string& key : withhold_environment(loaded.config, sources)) {
    const config::Problem note{Severity::note, "", key,
                               "its value from the environment is left out",
                               "add --show-secrets to include it"};
    std::cerr << "note: " << to_string(note) << '\n';
  }
  return loaded;
}

void report_failure(const auto& context, const std::string& prefix, config::Report& report) {
  if (context) return;
  const auto& [key, problem, remedy] = context.error();
  report.error(prefix + key, problem, remedy);
}

void check_server_tls(const config::Tls& tls, const std::string& prefix, config::Report& report) {
  // What is missing or could not be read has been reported already.
  if (!tls.enabled || tls.cert_pem.empty() || tls.key_pem.empty()) return;
  report_failure(make_server_tls_context(tls), prefix, report);
}

void check_client_tls(const config::Tls& tls, const std::string& prefix, config::Report& report) {
  if (tls.enabled) report_failure(make_client_tls_context(tls), prefix, report);
}

void check_backend(const std::string& endpoint, const std::string& key, config::Report& report) {
  if (!is_http_url(endpoint)) {
    report.error(key + ".endpoint", "is not a valid URL",
                 "write it like https://host:port/path, with any odd character percent-encoded");
  }
}

}  // namespace

config::Sources sources_of(const ConfigArguments& arguments) {
  return {.file = arguments.file.empty() ? config::find_default_file() : arguments.file,
          .env_file = ".env",
          .environment = config::process_environment(),
          .flags = arguments.flags};
}

config::Loaded load_checked(const config::Sources& sources) {
  config::Loaded loaded = config::load(sources);
  const TokenConfigReport tokens = check_token_config(loaded.config.client);
  for (const auto& [key, problem, remedy] : tokens.errors)
    loaded.report.error(key, problem, remedy);
  for (const auto& [key, problem, remedy] : tokens.warnings)
    loaded.report.warn(key, problem, remedy);
  if (sources.resolve_pem) {
    check_server_tls(loaded.config.http_server.tls, "http_server.tls.", loaded.report);
    check_server_tls(loaded.config.http_server.internal_tls, "http_server.internal_tls.",
                     loaded.report);
    for (const auto& [key, proxy, used] : proxies_of(loaded.config)) {
      if (!used) continue;
      check_backend(proxy->endpoint, key, loaded.report);
      check_client_tls(proxy->http.tls, key + ".http.tls.", loaded.report);
    }
    if (const config::Events& events = loaded.config.events; events.enabled) {
      check_backend(events.endpoint, "events", loaded.report);
      check_client_tls(events.tls, "events.tls.", loaded.report);
    }
    for (const auto& [key, tls] : engine_tls_in_use(loaded.config)) {
      check_client_tls(*tls, key + '.', loaded.report);
    }
    warn_of_risks(loaded.config, loaded.report);
  }
  return loaded;
}

bool print_problems(const config::Report& report, bool strict) {
  bool passed = true;
  for (const config::Problem& problem : report.problems()) {
    const bool fails =
        problem.severity == Severity::error || (strict && problem.severity == Severity::unknown);
    const char* label = problem.severity == Severity::note ? "note" : "warning";
    std::cerr << (fails ? "error" : label) << ": " << to_string(problem) << '\n';
    passed = passed && !fails;
  }
  return passed;
}

int check_config(const ConfigArguments& arguments, bool strict) {
  const config::Sources sources = sources_of(arguments);
  config::Loaded loaded = load_checked(sources);
  if (sources.file.empty()) {
    loaded.report.error("", "there is no config.json, config.yaml or config.yml here",
                        "name the file with --config");
  }
  return print_problems(loaded.report, strict) ? 0 : 1;
}

int generate_config(const ConfigArguments& arguments) {
  constexpr std::size_t kSecretLength = 64;
  config::Sources sources = sources_of(arguments);
  sources.file.clear();
  sources.resolve_pem = false;
  sources.option_variables = config::OptionVariables::none;
  sources.flags.insert(sources.flags.begin(),
                       {{"client.token.hmac_secret_key", random_letters(kSecretLength)},
                        {"client.allowed_origins", ""},
                        {"http_api.key", random_letters(kSecretLength)},
                        {"admin.enabled", "false"},
                        {"admin.password", random_letters(kSecretLength)},
                        {"admin.secret", random_letters(kSecretLength)}});
  config::Loaded loaded = config::load(sources);
  if (!print_problems(loaded.report)) return 1;
  withhold_environment(loaded.config, sources);  // A flag's `${NAME}` goes in as it was written.
  const auto is_set = [&](const std::string& key) { return loaded.report.is_set(key); };
  return write_document(to_document(loaded.config, is_set),
                        arguments.file.empty() ? "config.json" : arguments.file, false);
}

int write_default_config(const ConfigArguments& base, const std::string& file, bool print_only,
                         bool show_secrets) {
  const auto loaded = load_base(base, show_secrets);
  if (!loaded) return 1;
  return write_document(to_document(loaded->config, [](const std::string&) { return true; }),
                        file.empty() ? "config.json" : file, print_only);
}

int print_default_env(const ConfigArguments& base, bool only_set, bool show_secrets) {
  const auto loaded = load_base(base, show_secrets);
  if (!loaded) return 1;
  std::cout << to_env_file(loaded->config, [&](const std::string& key) {
    return !only_set || loaded->report.is_set(key);
  });
  return 0;
}

}  // namespace gyre::cli
