#include "config/sources/flags.hpp"

#include "config/centrifugo/features.hpp"
#include "config/centrifugo/old_keys.hpp"
#include "config/schema/options.hpp"
#include "config/schema/spelling.hpp"
#include "config/table.hpp"
#include "util/regex.hpp"

namespace gyre::config {
namespace {

bool needs_value(const Option* option, const std::string& key) {
  if (option != nullptr) return !std::holds_alternative<bool*>(option->member);
  return key.ends_with("type") || key.ends_with("port") || key.ends_with("address");
}

}  // namespace

std::vector<Flag> take_flags(std::vector<std::string>& arguments, Report& report) {
  const Options& options = default_options();
  std::vector<Flag> flags;
  std::vector<std::string> rest;
  for (auto next = arguments.begin(); next != arguments.end();) {
    const std::string& argument = *next++;
    const std::size_t equals = argument.find('=');
    const std::string key = argument.starts_with("--") ? argument.substr(2, equals - 2) : "";
    const Option* option = find_option(options, key);
    if (option == nullptr && key.find('.') == std::string::npos) {
      rest.push_back(argument);
      // CLI11 would take the = of -c=FILE for a part of the value.
      if (regex_matches("^-[a-z]=.", argument)) rest.back().erase(2, 1);
    } else if (option == nullptr && !is_unsupported_key(key)) {
      report.add(unknown_flag(key));
    } else if (equals != std::string::npos) {
      flags.push_back({key, argument.substr(equals + 1)});
    } else if (!needs_value(option, key)) {
      flags.push_back({key, "true"});
    } else if (next != arguments.end() && !next->starts_with("--")) {
      flags.push_back({key, *next++});
    } else {
      report.add({Severity::error, argument, "", "needs a value", "write " + argument + "=VALUE"});
    }
  }
  arguments = std::move(rest);
  return flags;
}

Problem unknown_flag(const std::string& name) {
  if (const auto place = find_renamed_key(name)) {
    return {Severity::error, "--" + name, "", "is a flag of Centrifugo v5 or older",
            advice_on(*place, "write", "--" + place->key)};
  }
  const std::string nearest = nearest_key(default_options(), name);
  return {Severity::error, "--" + name, "", "unknown flag",
          nearest.empty() ? "see gyre --help" : "did you mean --" + nearest + '?'};
}

}  // namespace gyre::config
