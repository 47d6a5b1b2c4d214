#include "config/sources/unknown_keys.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "config/schema/assign.hpp"
#include "config/schema/spelling.hpp"
#include "config/schema/text.hpp"
#include "config/table.hpp"
#include "util/regex.hpp"
#include "util/strings.hpp"

namespace gyre::config {
namespace {

/// No unknown key is tolerated in a section of such a name, wherever the section stands.
constexpr std::string_view kStrictSections[] = {
    "token", "subscription_token", "jwt", "tls", "internal_tls", "sentinel_tls", "rate_limit"};

bool is_in_strict_section(const std::string& key) {
  const std::vector<std::string> parts = split(key, '.');
  for (std::size_t i = 0; i + 1 < parts.size(); ++i) {
    const auto names_it = [&](std::string_view name) { return is_spelling_of(parts[i], name); };
    if (std::ranges::any_of(kStrictSections, names_it)) return true;
  }
  return false;
}

/// Puts the variable in the deepest section that its name starts with: `CLIENT_TOKEN_AUD` is
/// `client.token.aud`.
std::string key_of_variable(const Options& options, const std::string& name) {
  std::string key = lower(name);
  std::size_t deepest = 0;
  for (const Option& option : options) {
    for (std::size_t dot = 0; (dot = option.key.find('.', dot + 1)) != std::string::npos;) {
      const std::string section = option.key.substr(0, dot + 1);
      const std::string start = variable_of(section);
      if (!name.starts_with(start)) break;
      if (start.size() <= deepest) continue;
      deepest = start.size();
      key = section + lower(name.substr(deepest));
    }
  }
  return key;
}

/// Backends choose how long their tokens last, and keep that in variables of such names.
bool is_token_lifetime(const std::string& key) {
  return regex_matches(R"(token\.(ttl|lifetime|exp|expir[a-z]+)(_[a-z]+)?$)", key);
}

/// An empty or false value does not count, since a generated file has one for every option.
bool has_been_given(const std::string& key, const Options& options,
                    const UnsupportedSettings& unsupported, const Report& report) {
  if (key.empty()) return false;
  const Option* option = find_option(options, key);
  if (option == nullptr) return unsupported.is_set(key) || !report.origin_within(key).empty();
  const Value value = value_of(*option);
  return report.is_set(key) && (!value.children.empty() || !is_zero(value.text));
}

/// The variable for `key`, with the prefix of the one that `where` names.
std::string variable_like(const std::string& where, const std::string& key) {
  const std::string_view name = std::string_view{where}.substr(where.rfind(' ') + 1);
  return std::string{name.substr(0, name.find('_') + 1)} + variable_of(key);
}

}  // namespace

bool is_comment_key(std::string_view name) {
  return name.find_first_of("/#_$") == 0 || name.empty() || name.starts_with("x-") ||
         name.starts_with("comment") || name.ends_with("_comment") || name == "description" ||
         name == "note";
}

void UnknownKeys::Entry::find_nearest(const Options& options) {
  nearest = nearest_key(options, key);
  is_nearest_protective = !nearest.empty() && find_option(options, nearest)->protective;
}

void UnknownKeys::add_key(const Options& nearby, const std::string& key, const std::string& where) {
  entries_.push_back({.key = key, .where = where});
  entries_.back().find_nearest(nearby);
}

void UnknownKeys::add_old_key(const std::string& key, RenamedKey place, const std::string& source,
                              const std::string& where) {
  entries_.push_back({.key = key, .where = where, .source = source, .new_place = std::move(place)});
}

void UnknownKeys::add_variable(const Options& options, const std::string& name,
                               const Variable& variable) {
  Entry entry{.key = key_of_variable(options, name),
              .where = variable.where,
              .new_place = find_renamed_key(lower(name)),
              .variable_value = variable.value};
  if (!entry.new_place) entry.new_place = find_renamed_key(entry.key);
  if (!entry.new_place) entry.find_nearest(options);
  entries_.push_back(std::move(entry));
}

void UnknownKeys::report_to(const Options& options, const UnsupportedSettings& unsupported,
                            Report& report) const {
  std::set<std::string> old_sources;
  for (const Entry& entry : entries_) {
    const std::string& meant = entry.new_place ? entry.new_place->key : entry.nearest;
    // A backend behind a TLS proxy may need CENTRIFUGO_TLS=true where Gyre's `enabled` is false.
    const bool is_overruled = entry.new_place && entry.variable_value &&
                              meant.ends_with(".enabled") && report.is_set(meant);
    const bool is_also_given = is_overruled || has_been_given(meant, options, unsupported, report);
    Problem problem = entry.new_place
                          ? problem_for_old(entry, *entry.new_place, options, is_also_given)
                          : problem_for_unknown(entry, is_also_given);
    if (problem.severity == Severity::error && !entry.source.empty() &&
        old_sources.insert(entry.source).second) {
      report.add({Severity::error, entry.source, "",
                  "has keys of Centrifugo v5 or older, and Gyre reads those of v6",
                  "change each as told below"});
    }
    report.add(std::move(problem));
  }
}

Problem UnknownKeys::problem_for_old(const Entry& entry, const RenamedKey& place,
                                     const Options& options, bool is_also_given) {
  Problem problem{.where = entry.where};
  bool is_harmless = is_also_given;
  if (entry.variable_value) {
    // A backend often shares the environment, and reads variables of these names for itself.
    const Option* option = find_option(options, place.key);
    is_harmless = is_harmless || is_zero(*entry.variable_value) ||
                  (option != nullptr && value_of(*option).text == *entry.variable_value);
    problem.problem = "is a variable of Centrifugo v5 or older";
    problem.remedy = advice_on(place, "set", variable_like(entry.where, place.key));
    if (option != nullptr) {
      problem.remedy +=
          "; if the old name is another program's, it may stay once that is set, or keep it out of "
          "Gyre's environment";
    } else if (place.key.ends_with(".enabled")) {
      problem.remedy += "; if the old name is another program's, set the new one to false";
    }
  } else {
    problem.key = entry.key;
    problem.problem = "is a key of Centrifugo v5 or older";
    problem.remedy = advice_on(place, "move it to", place.key);
  }
  if (is_harmless) {
    problem.severity = Severity::unknown;
    problem.problem += ", ignored";
    problem.remedy = place.key.empty() ? "it can be removed" : place.key + " decides";
  }
  return problem;
}

Problem UnknownKeys::problem_for_unknown(const Entry& entry, bool is_also_given) {
  const bool is_variable = entry.variable_value.has_value();
  Problem problem{Severity::unknown, entry.where, is_variable ? "" : entry.key,
                  is_variable ? "unknown variable" : "unknown key",
                  is_variable ? "see gyre defaultenv" : "see gyre configdoc"};
  if (!entry.nearest.empty()) {
    problem.remedy = "did you mean " +
                     (is_variable ? variable_like(entry.where, entry.nearest) : entry.nearest) +
                     '?';
  } else if (is_variable) {
    for (const std::string_view list :
         {kNamespacesKey, kRpcNamespacesKey, kProxiesKey, kConsumersKey}) {
      if (!entry.key.starts_with(std::string{list} + '_')) continue;
      problem.remedy = "check that the item is in " + std::string{list};
    }
  }
  const bool is_strict =
      is_in_strict_section(entry.key) && !(is_variable && is_token_lifetime(entry.key));
  if (is_strict || (entry.is_nearest_protective && !is_also_given)) {
    problem.severity = Severity::error;
    problem.problem += ", and ignoring it could leave a protection off";
    // defaultenv would stop at this same error.
    if (entry.nearest.empty()) problem.remedy = "correct or remove it: see gyre configdoc";
  } else {
    problem.problem += ", ignored";
  }
  return problem;
}

}  // namespace gyre::config
