#include <algorithm>
#include <functional>
#include <iostream>
#include <map>

#include <CLI/CLI.hpp>

#include "config/print.hpp"
#include "config/version.hpp"
#include "server/config_commands.hpp"
#include "server/serve.hpp"
#include "server/token_commands.hpp"

namespace gyre {
namespace {

constexpr int kUsageError = 2;

int print(std::string_view text) {
  std::cout << text;
  return 0;
}

/// An unset shell variable must not quietly select a default.
std::string refuse_empty(const std::string& value) { return value.empty() ? "is empty" : ""; }

/// The program's arguments, and the command that they choose.
class CommandLine {
 public:
  CommandLine() {
    app_.require_subcommand(0, 1);
    app_.footer(
        "With no subcommand, gyre runs the server. Any option can be given as a flag, such as\n"
        "--http_server.port=9000 or --health.enabled; gyre configdoc lists them.");
    app_.set_version_flag("--version", version_line());
    add_config_flag(app_);
    add_shorthand("-a", "http_server.address");
    add_shorthand("-p", "http_server.port");
    add_command("version", "Print the version", [] { return print(version_line() + '\n'); });
    add_config_commands();
    add_token_commands();
  }

  int run(std::vector<std::string> arguments) {
    // CLI11 gets only what the table of options does not know.
    config::Report report;
    config_.flags = config::take_flags(arguments, report);
    if (!print_problems(report)) return kUsageError;
    try {
      app_.parse(std::vector<std::string>{arguments.rbegin(), arguments.rend()});
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ExtrasError&) {
      return refuse_stray(app_.remaining(true).front());
    } catch (const CLI::ParseError& error) {
      std::cerr << "error: " << error.what() << "; see gyre --help\n";
      return kUsageError;
    }
    const auto chosen = app_.get_subcommands();
    return chosen.empty() ? serve(config_) : commands_.at(chosen.front())();
  }

 private:
  static std::string version_line() { return "Gyre v" + std::string{config::version()}; }

  /// Names only the first, as the next may be its secret value.
  static int refuse_stray(const std::string& argument) {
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

  void add_config_flag(CLI::App& command, const char* meaning =
                                              "The configuration file (default: config.json, "
                                              "config.yaml or config.yml)") {
    command.add_option("-c,--config", config_.file, meaning)
        ->type_name("FILE")
        ->check(refuse_empty);
  }

  void add_shorthand(const char* name, const std::string& key) {
    app_.add_option(name)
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
      return write_default_config({base_, config_.flags}, config_.file, dry_run_);
    });
    add_config_flag(defaults, to_create);
    defaults.add_flag("-d,--dry-run", dry_run_, "Print the file instead");

    CLI::App& env =
        add_command("defaultenv", "Print every option as an environment variable",
                    [this] { return print_default_env({base_, config_.flags}, only_set_); });
    env.add_flag("--base-non-zero-only", only_set_, "Only the options that are set");

    for (CLI::App* command : {&defaults, &env}) {
      command->add_option("-b,--base", base_, "Start from this file's values")->type_name("FILE");
    }
    add_command("configdoc", "Print the reference of all options, in Markdown",
                [] { return print(config::reference()); });
  }

  void add_token_commands() {
    constexpr std::int64_t kCentury = std::int64_t{100} * 365 * 24 * 60 * 60;
    const auto generate = [this] { return generate_token(config_, request_); };
    CLI::App& connection = add_command("gentoken", "Make a connection token", generate);
    CLI::App& subscription = add_command("gensubtoken", "Make a subscription token", generate);
    for (CLI::App* command : {&connection, &subscription}) {
      add_config_flag(*command);
      command->add_option("-u,--user", request_.user, "The user (default: anonymous)");
      command
          ->add_option("-t,--ttl", request_.ttl,
                       "Seconds until it expires; 0: never (default: a week)")
          ->check(CLI::Range(-kCentury, kCentury).description(""));
      command->add_flag("-q,--quiet", request_.quiet, "Print only the token");
    }
    subscription.add_option("-s,--channel", request_.channel, "The channel")
        ->required()
        ->check(refuse_empty);

    for (CLI::App* command :
         {&add_command("checktoken", "Verify a connection token, or say why it is refused",
                       [this] { return check_connection_token(config_, token_); }),
          &add_command("checksubtoken", "The same for a subscription token",
                       [this] { return check_subscription_token(config_, token_); })}) {
      add_config_flag(*command);
      command->add_option("token", token_, "The JWT")->required();
    }
  }

  CLI::App app_{"Gyre, a real-time messaging server", "gyre"};
  std::map<const CLI::App*, std::function<int()>> commands_;

  ConfigArguments config_;
  std::string base_;
  bool strict_ = false;
  bool dry_run_ = false;
  bool only_set_ = false;
  TokenRequest request_;
  std::string token_;
};

}  // namespace
}  // namespace gyre

int main(int argc, char** argv) {
  try {
    const int status = gyre::CommandLine{}.run({argv + 1, argv + argc});
    if (std::cout.flush()) return status;
    std::cerr << "error: standard output cannot be written\n";
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
  }
  return 1;
}
