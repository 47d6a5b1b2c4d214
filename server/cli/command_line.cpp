#include "server/cli/command_line.hpp"

#include <functional>
#include <iostream>
#include <limits>
#include <map>

#include <CLI/CLI.hpp>

#include "config/loader/json_schema.hpp"
#include "config/loader/reference.hpp"
#include "config/schema/text.hpp"
#include "server/api/openapi.hpp"
#include "server/cli/backup.hpp"
#include "server/cli/client_commands.hpp"
#include "server/cli/config_commands.hpp"
#include "server/cli/serve.hpp"
#include "server/cli/token_commands.hpp"
#include "util/utf8.hpp"
#include "util/version.hpp"

namespace gyre::cli {
namespace {

constexpr int kUsageError = static_cast<int>(ExitStatus::usage);
constexpr const char* kConfigFlagHelp =
    "The configuration file (default: config.json, config.yaml or config.yml)";

using ConfiguredCommand = std::function<void(const config::Config&)>;

int print(std::string_view text) {
  std::cout << text;
  return 0;
}

/// An unset shell variable must not quietly select a default.
std::string refuse_empty(const std::string& value) { return value.empty() ? "is empty" : ""; }

std::string require_utf8(const std::string& value) { return is_utf8(value) ? "" : "is not UTF-8"; }

/// Declares every subcommand and its flags to CLI11, and holds the parsed values.
class CommandLine {
 public:
  CommandLine() {
    app_.require_subcommand(0, 1);
    app_.option_defaults()->take_last();
    app_.footer(
        "With no subcommand, gyre runs the server. Any option can be given as a flag, such as\n"
        "--http_server.port=9000 or --health.enabled; gyre configdoc lists them.");
    app_.set_version_flag("--version", version_line());
    add_config_flag(app_);
    add_shorthands(app_);
    add_command("version", "Print the version", [] { return print(version_line() + '\n'); });
    add_config_commands();
    add_token_commands();
    add_publish_command();
    add_subscribe_command();
    add_trace_command();
    add_health_command();
    add_backup_command();
    add_command("openapi", "Print the OpenAPI description of the server API",
                [] { return print(api::openapi_description()); });
  }

  int run(std::vector<std::string> arguments) {
    // Flags that set options are taken out first, and CLI11 parses the rest.
    config::Report report;
    config_.flags = config::take_flags(arguments, report);
    if (!print_problems(report)) return kUsageError;
    try {
      app_.parse(std::vector<std::string>{arguments.rbegin(), arguments.rend()});
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ExtrasError&) {
      // A script that passes "$EXTRA_FLAGS" gives the server an empty argument, and the image's
      // health check passes that on.
      const bool allows_empty =
          app_.get_subcommands().empty() || app_.got_subcommand("checkhealth");
      for (const std::string& argument : app_.remaining(true)) {
        if (!argument.empty() || !allows_empty) return reject_unknown_argument(argument);
      }
    } catch (const CLI::ParseError& error) {
      std::cerr << "error: " << error.what() << "; see gyre --help\n";
      return kUsageError;
    }
    const auto chosen = app_.get_subcommands();
    return chosen.empty() ? serve(config_) : commands_.at(chosen.front())();
  }

 private:
  static std::string version_line() { return "Gyre v" + std::string{version()}; }

  /// Reports only the first unknown argument, because the next one may be its secret value.
  static int reject_unknown_argument(const std::string& argument) {
    const std::string name = argument.substr(0, argument.find('='));
    const config::Problem problem =
        name.starts_with("--")
            ? config::unknown_flag(name.substr(2))
            : config::Problem{
                  .where = name,
                  .problem = name.starts_with('-') ? "unknown flag" : "unexpected argument",
                  .remedy = "see gyre --help"};
    std::cerr << "error: " << to_string(problem) << '\n';
    return kUsageError;
  }

  CLI::App& add_command(const char* name, const char* purpose, std::function<int()> run) {
    CLI::App* command = app_.add_subcommand(name, purpose)->footer("");
    commands_[command] = std::move(run);
    return *command;
  }

  /// Adds a command that reads the configuration, and throws CliError if it fails.
  CLI::App& add_configured_command(const char* name, const char* purpose, ConfiguredCommand run) {
    CLI::App& command = add_command(name, purpose, [this, run = std::move(run)] {
      config::Sources sources = sources_of(config_);
      sources.resolve_pem = false;  // Its user need not be able to read the server's TLS key.
      const config::Loaded loaded = load_checked(sources);
      if (!print_problems(loaded.report)) return 1;
      run(loaded.config);
      return 0;
    });
    add_config_flag(command);
    return command;
  }

  void add_config_flag(CLI::App& command, const char* meaning = kConfigFlagHelp) {
    command.add_option("-c,--config", config_.file, meaning)
        ->type_name("FILE")
        ->check(refuse_empty);
  }

  void add_shorthands(CLI::App& command) {
    add_shorthand(command, "-a", "http_server.address");
    add_shorthand(command, "-p", "http_server.port");
  }

  void add_shorthand(CLI::App& command, const char* name, const std::string& key) {
    command.add_option(name)
        ->description("Short for --" + key)
        ->type_name("VALUE")
        ->each([this, key](const std::string& value) { config_.flags.push_back({key, value}); });
  }

  void add_config_commands() {
    const char* to_create =
        "The file to create; its extension picks the format (default: config.json)";
    add_config_flag(add_command("genconfig", "Create a configuration file with random secrets",
                                [this] { return generate_config(config_); }),
                    to_create);

    CLI::App& check =
        add_command("checkconfig", "List everything that is wrong with a configuration",
                    [this] { return check_config(config_, strict_); });
    add_config_flag(check);
    check.add_flag("-s,--strict", strict_, "Also fail on unknown keys and variables");

    CLI::App& defaults = add_command("defaultconfig", "Create a file with every option", [this] {
      return write_default_config({base_, config_.flags}, config_.file, dry_run_, show_secrets_);
    });
    add_config_flag(defaults, to_create);
    defaults.add_flag("-d,--dry-run", dry_run_, "Print the file instead");

    CLI::App& env = add_command(
        "defaultenv", "Print every option as an environment variable",
        [this] { return print_default_env({base_, config_.flags}, only_set_, show_secrets_); });
    env.add_flag("--base-non-zero-only", only_set_, "Only the options that are set");

    for (CLI::App* command : {&defaults, &env}) {
      command->add_option("-b,--base", base_, "Start from this file's values")->type_name("FILE");
      command->add_flag("--show-secrets", show_secrets_, "Include secrets from the environment");
    }
    add_command("configdoc", "Print the reference of all options, in Markdown",
                [] { return print(config::options_reference()); });
    add_command("configschema", "Print a JSON Schema of the configuration file, for editors",
                [] { return print(config::json_schema()); });
  }

  void add_token_commands() {
    constexpr std::int64_t kCentury = std::int64_t{100} * 365 * 24 * 60 * 60;
    const auto generate = [this](const auto& config) { generate_token(config, token_arguments_); };
    CLI::App& connection = add_configured_command("gentoken", "Make a connection token", generate);
    CLI::App& subscription =
        add_configured_command("gensubtoken", "Make a subscription token", generate);
    for (CLI::App* command : {&connection, &subscription}) {
      command->add_option("-u,--user", token_arguments_.token.user,
                          "The user (default: anonymous)");
      command
          ->add_option("-t,--ttl", token_arguments_.token.ttl,
                       "Seconds until it expires; 0: never (default: a week)")
          ->check(CLI::Range(-kCentury, kCentury).description(""))
          ->each([this](const std::string& /*seconds*/) { token_arguments_.has_ttl = true; });
      add_text(*command, "--claims", "JSON", token_arguments_.claims,
               R"(More claims, such as {"info":{"name":"Ann"}})");
      command->add_flag("-q,--quiet", token_arguments_.quiet, "Print only the token");
    }
    subscription.add_option("-s,--channel", token_arguments_.token.channel, "The channel")
        ->required()
        ->check(refuse_empty);

    add_configured_command("checktoken", "Verify a connection token, or say why it is refused",
                           [this](const auto& config) { check_connection_token(config, token_); })
        .add_option("token", token_, "The JWT")
        ->required();
    add_configured_command("checksubtoken", "The same for a subscription token",
                           [this](const auto& config) { check_subscription_token(config, token_); })
        .add_option("token", token_, "The JWT")
        ->required();
  }

  static CLI::Option* add_text(CLI::App& command, const char* name, const char* type,
                               std::string& value, const char* meaning) {
    return command.add_option(name, value, meaning)->type_name(type)->check(refuse_empty);
  }

  static void add_duration(CLI::App& command, const char* name, config::Duration& duration,
                           const std::string& meaning) {
    command.add_option(name)
        ->description(meaning + " (default: " + config::format_duration(duration) + ')')
        ->type_name("DURATION")
        ->each([&duration](const std::string& value) {
          duration = config::parse_duration(value).value_or(config::Duration::zero());
          if (duration < std::chrono::milliseconds{1} || duration > std::chrono::hours{24 * 365}) {
            throw CLI::ValidationError{"takes a duration from 1ms to 8760h, such as 30s"};
          }
        });
  }

  /// Adds a command that talks to a running server.
  CLI::App& add_client_command(const char* name, const char* purpose, ConfiguredCommand run) {
    CLI::App& command = add_configured_command(name, purpose, std::move(run));
    add_shorthands(command);
    add_text(command, "--url", "URL", server_.url, "The server (default: the configured listener)");
    add_duration(command, "--timeout", server_.timeout, "The wait for each answer");

    config::Tls& tls = server_.tls;
    add_text(command, "--ca-cert", "FILE", tls.server_ca_pem, "The authorities to trust");
    add_text(command, "--server-name", "NAME", tls.server_name, "The name in the certificate");
    command.add_flag("--insecure", tls.insecure_skip_verify, "Accept any certificate");
    CLI::Option* cert = add_text(command, "--cert", "FILE", tls.cert_pem, "A client certificate");
    cert->needs(add_text(command, "--key", "FILE", tls.key_pem, "Its key")->needs(cert));
    return command;
  }

  void add_publish_command() {
    CLI::App& command = add_client_command(
        "publish", "Publish to a channel of a running server",
        [this](const config::Config& config) { publish(config, server_, publish_arguments_); });
    add_text(command, "channel", "", publish_arguments_.channel, "The channel")
        ->required()
        ->check(require_utf8);
    command.add_option("data")
        ->description("JSON (default: each line of standard input)")
        ->each([this](const std::string& data) { publish_arguments_.data = data; });
    command.add_flag("-t,--text", publish_arguments_.text, "Send the data as a JSON string");
    command.add_option("--map-key")
        ->description("The key to write, if the channel is a map")
        ->type_name("KEY")
        ->check(require_utf8)
        ->each([this](const std::string& key) { publish_arguments_.key = key; });
    command.add_option("--tag")
        ->description("A tag for each publication; may be repeated")
        ->type_name("NAME=VALUE")
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
        ->check(require_utf8)
        ->each([this](const std::string& tag) {
          const std::size_t sign = tag.find('=');
          if (sign == 0 || sign == std::string::npos)
            throw CLI::ValidationError{"takes NAME=VALUE"};
          publish_arguments_.tags[tag.substr(0, sign)] = tag.substr(sign + 1);
        });
    command.add_flag("-v,--verbose", publish_arguments_.verbose,
                     "Print each result, with its offset");
  }

  void add_subscribe_command() {
    SubscribeArguments& arguments = subscribe_arguments_;
    CLI::App& command = add_client_command(
        "subscribe", "Print a channel's publications, as lines of JSON",
        [this](const config::Config& config) { subscribe(config, server_, subscribe_arguments_); });
    add_text(command, "channel", "", arguments.channel, "The channel")
        ->required()
        ->check(require_utf8);
    command.add_option("-n,--count", arguments.count, "Stop after so many publications")
        ->type_name("N")
        ->check(
            CLI::Range(std::int64_t{1}, std::numeric_limits<std::int64_t>::max()).description(""));
    command.add_flag("-d,--data-only", arguments.data_only, "Print only the payloads");
    command.add_flag("-q,--quiet", arguments.quiet, "Do not report subscribing and reconnecting");
    command.add_flag("--allow-gaps", arguments.allow_gaps, "Only warn of missed publications");
    add_duration(command, "--retry", arguments.retry, "How long to try to reconnect");
    CLI::Option* user = add_text(command, "-u,--user", "USER", arguments.user,
                                 "The user in the tokens that it makes (default: gyre-cli)")
                            ->check(require_utf8);
    add_text(command, "--token", "JWT", arguments.token, "A connection token; none is then made")
        ->excludes(user);
    add_text(command, "--subscription-token", "JWT", arguments.subscription_token,
             "A token for the channel");
  }

  void add_trace_command() {
    TraceArguments& arguments = trace_arguments_;
    CLI::App& command = add_client_command(
        "trace", "Show what happens to a user or in a channel, on all nodes",
        [this](const config::Config& config) { trace(config, server_, trace_arguments_); });
    add_text(command, "-u,--user", "USER", arguments.user, "The user to follow")
        ->check(require_utf8);
    add_text(command, "-s,--channel", "CHANNEL", arguments.channel,
             "The channel to follow; with --user, that user in this channel")
        ->check(require_utf8);
    command.add_flag("--json", arguments.json, "Print lines of JSON");
    command.parse_complete_callback([&arguments] {
      if (arguments.user.empty() && arguments.channel.empty()) {
        throw CLI::RequiredError{"--user or --channel"};
      }
    });
  }

  void add_health_command() {
    add_client_command(
        "checkhealth", "Ask a running server whether it is well",
        [this](const config::Config& config) { check_health(config, server_, ready_); })
        .add_flag("--ready", ready_, "Also fail while it drains or cannot use its engine");
  }

  void add_backup_command() {
    CLI::App& command = add_configured_command(
        "backup", "Copy the SQLite engine's history and bans, also while the node runs",
        [this](const config::Config& config) { backup(config, backup_file_); });
    add_text(command, "file", "", backup_file_, "The file to create")->required();
  }

  CLI::App app_{"Gyre, a real-time messaging server", "gyre"};
  std::map<const CLI::App*, std::function<int()>> commands_;

  ConfigArguments config_;
  std::string base_;
  bool strict_ = false;
  bool dry_run_ = false;
  bool only_set_ = false;
  bool show_secrets_ = false;
  TokenArguments token_arguments_;
  std::string token_;
  ServerArguments server_;
  PublishArguments publish_arguments_;
  SubscribeArguments subscribe_arguments_;
  TraceArguments trace_arguments_;
  bool ready_ = false;
  std::string backup_file_;
};

}  // namespace

int run(std::vector<std::string> arguments) try {
  const int status = CommandLine{}.run(std::move(arguments));
  if (!std::cout.flush()) throw CliError{"standard output cannot be written"};
  return status;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  const auto* known = dynamic_cast<const CliError*>(&error);
  return static_cast<int>(known != nullptr ? known->status() : ExitStatus::failed);
}

}  // namespace gyre::cli
