#include "config/sources/references.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "config/schema/text.hpp"
#include "util/regex.hpp"
#include "util/strings.hpp"

namespace gyre::config {
namespace {

struct Reference {
  std::string name;
  std::size_t start = 0;
  std::size_t end = 0;
  bool is_whole = false;  ///< There is nothing but blanks around it.
};

/// The first reference in `text` that starts at or after `from`.
std::optional<Reference> find_reference(std::string_view text, std::size_t from = 0) {
  static const Regex whole = compile_constant(R"(^\$\{(?P<name>[A-Za-z_]\w*)\}$)");
  static const Regex embedded = compile_constant(R"(\$\{(?P<name>(GYRE|CENTRIFUGO)_VAR_\w*)\})");
  if (const auto found = whole.capture(trim(text)); found && from == 0) {
    return Reference{found->at("name"), 0, text.size(), true};
  }
  const auto found = embedded.capture(text.substr(from));
  if (!found) return std::nullopt;
  const std::string written = "${" + found->at("name") + '}';
  const std::size_t start = text.find(written, from);
  return Reference{found->at("name"), start, start + written.size()};
}

DocumentError bad_reference(const std::string& name, const std::string& fault, std::string remedy) {
  return {0, "refers to " + name + ", " + fault, std::move(remedy)};
}

/// Keeps the values inside the JSON out of messages, like that of the variable itself.
void mark_as_from(const std::string& variable, int line, Value& value) {
  value.variable = variable;
  value.line = line;
  for (Value& child : value.children) mark_as_from(variable, line, child);
}

/// A map, or a list of maps, is JSON in a variable.
Value parse_variable(const Value& expanded) try {
  Value parsed = parse_json(expanded.text);
  mark_as_from(expanded.variable, expanded.line, parsed);
  return parsed;
} catch (const DocumentError& error) {
  throw bad_reference(expanded.variable, "which cannot be read: " + error.problem, error.remedy);
}

}  // namespace

bool has_reference(std::string_view text) { return find_reference(text).has_value(); }

Value References::expand(const Option& option, Value written, const std::string& where) {
  failures_.erase(option.key);
  const std::string items = option.key + '[';
  std::erase_if(failures_, [&](const auto& entry) { return entry.first.starts_with(items); });

  const bool takes_maps = std::holds_alternative<ListOfMaps>(option.member);
  const bool takes_json = takes_maps || std::holds_alternative<StringMap*>(option.member);
  if (takes_maps && written.is_container()) return written;
  try {
    Value value = written;
    // Docker Compose and others pass a variable that nobody set as an empty one.
    expand_scalars(value, option.secret != Secret::none || option.protective);
    const bool is_json = takes_json && !value.is_container() && !value.variable.empty();
    return is_json ? parse_variable(value) : value;
  } catch (const DocumentError& error) {
    failures_[option.key] = {Severity::error, where, option.key, error.problem, error.remedy};
    const bool holds_text = written.is_container() ||
                            std::holds_alternative<std::string*>(option.member) ||
                            std::holds_alternative<std::vector<std::string>*>(option.member);
    return holds_text ? written : Value{.line = written.line};
  }
}

std::string References::expand_text(const std::string& written) try {
  Value value{Value::Kind::string, written};
  expand_scalar(value, false);
  return value.text;
} catch (const DocumentError&) {
  return written;
}

void References::report_failures(Report& report) const {
  for (const auto& [key, problem] : failures_) report.add(problem);
}

void References::expand_scalars(Value& value, bool needs_value) {
  expand_scalar(value, needs_value);
  for (Value& child : value.children) expand_scalars(child, needs_value);
}

void References::expand_scalar(Value& value, bool needs_value) {
  constexpr std::size_t kMaxSize = std::size_t{4} << 20;
  std::string expanded;
  std::size_t done = 0;
  while (const auto reference = find_reference(value.text, done)) {
    expanded.append(value.text, done, reference->start - done);
    expanded += look_up(reference->name, needs_value || !reference->is_whole);
    if (expanded.size() > kMaxSize) {
      throw bad_reference(reference->name, "which makes it larger than 4 MiB", "shorten it");
    }
    done = reference->end;
    value.variable = reference->name;
  }
  if (done == 0) return;
  value.text = expanded + value.text.substr(done);
  if (has_reference(value.text)) {
    throw bad_reference(value.variable, "which holds another reference",
                        "give " + value.variable + " the value itself");
  }
}

const std::string& References::look_up(const std::string& name, bool needs_value) {
  note_use(name);
  const std::string own{own_name(name)};
  // Either prefix finds a VAR_ variable, as it does an option's.
  const bool by_own_name = own.starts_with("VAR_") && environment_.own.contains(own);
  if (!by_own_name && !environment_.all.contains(name)) {
    throw bad_reference(name, "which is not set", "set " + name + " in the environment or in .env");
  }
  const Variable& variable = by_own_name ? environment_.own.at(own) : environment_.all.at(name);
  if (const auto& fault = variable.error) {
    throw bad_reference(name, "but at " + variable.where + ": " + fault->problem, fault->remedy);
  }
  if (needs_value && trim(variable.value).empty()) {
    throw bad_reference(name, "which is empty", "give " + name + " a value");
  }
  return variable.value;
}

}  // namespace gyre::config
