#include "config/loader/load.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "config/centrifugo/features.hpp"
#include "config/loader/in_use.hpp"
#include "config/loader/validate.hpp"
#include "config/schema/assign.hpp"
#include "config/schema/secrets.hpp"
#include "config/schema/section_report.hpp"
#include "config/schema/text.hpp"
#include "config/sources/document_reader.hpp"
#include "config/sources/environment.hpp"
#include "config/sources/references.hpp"
#include "config/sources/unknown_keys.hpp"
#include "config/table.hpp"
#include "util/strings.hpp"

namespace gyre::config {
namespace {

using Kind = Value::Kind;

bool is_json_list(const Variable& variable) { return trim(variable.value).starts_with('['); }

/// Replaces each `*_pem` value that is in use by the PEM text that it stands for.
void resolve_pem_in_use(Config& config, Report& report) {
  const SectionReport root{report};
  resolve_pem(config.http_server.tls, root.under("http_server.tls"));
  resolve_pem(config.http_server.internal_tls, root.under("http_server.internal_tls"));
  for (const auto& [key, proxy, used] : proxies_of(config)) {
    if (used) resolve_pem(proxy->http.tls, root.under(key + ".http.tls"));
  }
  if (config.events.enabled) resolve_pem(config.events.tls, root.under("events.tls"));
  for (const auto& [key, tls] : engine_tls_in_use(config)) resolve_pem(*tls, root.under(key));
}

/// Puts paths and Redis addresses in the one form that the server reads. The PEM values must be
/// resolved first, because each Redis shard gets a copy of its TLS section.
void normalise(Config& config, Report& report) {
  for (const Option& option : options_of(config)) {
    if (!option.key.ends_with(".handler_prefix")) continue;
    std::string& path = *std::get<std::string*>(option.member);
    while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  }
  if (std::string& prefix = config.admin.handler_prefix; prefix == "/") prefix.clear();
  for (const auto& [key, redis] : redis_in_use(config)) {
    resolve_shards(*redis, SectionReport{report, key});
  }
}

/// Applies the sources in order, so that each overrides those before it.
class Loader {
 public:
  explicit Loader(const Sources& sources) : sources_{sources} {}

  Loaded load() {
    // Without the file, the other sources would get misleading errors, so stop here.
    if (!sources_.file.empty() && !read_file()) return std::move(loaded_);
    for (const NamedList& list : state_.lists) {
      if (const auto variable = variables_.extract(variable_of(list.key))) {
        read_list(list, variable.mapped());
      }
      add_item_options(list);
    }
    read_variables();
    read_flags();
    state_.references.report_failures(loaded_.report);
    check_placeholders(options_in_effect(loaded_.config), loaded_.report);
    state_.unknown.report_to(options_, state_.unsupported, loaded_.report);
    state_.unsupported.report_to(loaded_.report);
    if (sources_.resolve_pem) resolve_pem_in_use(loaded_.config, loaded_.report);
    normalise(loaded_.config, loaded_.report);
    validate(loaded_.config, loaded_.report);
    return std::move(loaded_);
  }

 private:
  Variables option_variables() {
    if (sources_.option_variables == OptionVariables::none) return {};
    if (sources_.option_variables == OptionVariables::all) return environment_.own;
    return gather_variables(sources_.environment, "", loaded_.report).own;
  }

  bool read_file() {
    try {
      const Value root = read_document(sources_.file);
      if (root.kind == Kind::null) {
        loaded_.report.add({Severity::warning, sources_.file, "", "holds no settings",
                            "check that it was written in full"});
      }
      DocumentReader reader{sources_.file, /*has_lines=*/true, state_};
      for (const NamedList& list : state_.lists) {
        const auto variable = variables_.find(variable_of(list.key));
        if (variable == variables_.end()) continue;
        const std::string value = state_.references.expand_text(variable->second.value);
        if (is_json_list({value})) reader.skip(list);
      }
      reader.read(options_, "", root);
      return true;
    } catch (const DocumentError& error) {
      loaded_.report.add(error.in(sources_.file));
      return false;
    }
  }

  void read_list(const NamedList& list, Variable variable) {
    if (!is_json_list(variable)) {
      const Option as_text{list.key, &variable.value};
      variable.value =
          state_.references.expand(as_text, {Kind::string, variable.value}, variable.where).text;
      if (has_reference(variable.value)) return;  // The failed reference is reported later.
    }
    if (is_json_list(variable)) {
      return reader_of(variable).read(options_, list.key, parse(variable));
    }
    // Taken for names, the text would be quoted in errors, with any secret that it has.
    if (variable.value.find_first_of("{=:") != std::string::npos) {
      return loaded_.report.add({Severity::error, variable.where, "",
                                 "is neither a list of names nor a JSON array",
                                 "separate names with spaces, or put the items between [ and ]"});
    }
    for (const std::string& name : split(variable.value, ' ')) {
      if (std::ranges::count(list.names(), name) > 0) continue;
      list.append() = name;
      loaded_.report.set_origin(item_key(list.key, name), variable.where);
    }
  }

  /// The list must be complete, since adding an item invalidates the options of the others.
  void add_item_options(const NamedList& list) {
    std::ranges::move(list.options(), std::back_inserter(options_));
    for (const std::string& name : list.names()) {
      // Centrifugo's defaultenv repeats each name in a variable of its own.
      const auto echo = variables_.find(variable_of(item_key(list.key, name) + ".name"));
      if (echo != variables_.end() && echo->second.value == name) variables_.erase(echo);
    }
  }

  void read_variables() {
    Variables unused = variables_;
    for (const Option& option : options_) {
      const auto found = variables_.find(variable_of(option.key));
      if (found == variables_.end()) continue;
      assign_text(option, found->second.value, found->second.where);
      unused.erase(found->first);
      for (const std::string& part : found->second.made_from) state_.references.note_use(part);
    }
    // A variable that a reference names is not unknown, so the flags' references are noted first.
    for (const Flag& flag : sources_.flags) state_.references.expand_text(flag.value);
    for (const auto& [name, variable] : unused) {
      if (is_unrelated_variable(name, variable.value)) continue;
      if (state_.references.refers_to(name) && !is_unsupported_variable(name)) continue;
      if (!is_unsupported_variable(name)) {
        state_.unknown.add_variable(options_, name, variable);
      } else if (is_json_list(variable) && variable.value.find('{') != std::string::npos) {
        reader_of(variable).read_unsupported(lower(name), parse(variable));
      } else {
        state_.unsupported.set(lower(name), state_.references.expand_text(variable.value),
                               variable.where);
      }
    }
  }

  void read_flags() {
    for (const Flag& flag : sources_.flags) {
      if (const Option* option = find_option(options_, flag.key)) {
        assign_text(*option, flag.value, "command line");
      } else {
        state_.unsupported.set(flag.key, state_.references.expand_text(flag.value), "command line");
      }
    }
  }

  void assign_text(const Option& option, const std::string& text, const std::string& where) {
    if (std::holds_alternative<ListOfMaps>(option.member) ||
        std::holds_alternative<StringMap*>(option.member)) {
      const Variable variable{text, where};
      return reader_of(variable).read_option(option, parse(variable));
    }
    const Value value = state_.references.expand(option, {Kind::string, text}, where);
    if (!state_.unsupported.names_missing_feature(option.key, value.text, where)) {
      assign(option, value, Syntax::text, where, loaded_.report);
    }
  }

  DocumentReader reader_of(const Variable& variable) {
    return {variable.where, /*has_lines=*/false, state_};
  }

  Value parse(const Variable& variable) {
    if (trim(variable.value).starts_with("${")) return {Kind::string, variable.value};
    try {
      return parse_json(variable.value);
    } catch (const DocumentError& error) {
      loaded_.report.add({Severity::error, variable.where, "", error.problem, error.remedy});
      return {};
    }
  }

  const Sources& sources_;
  Loaded loaded_;
  Options options_ = options_of(loaded_.config);
  const Environment environment_ =
      gather_variables(sources_.environment, sources_.env_file, loaded_.report);
  Variables variables_ = option_variables();
  LoadState state_{loaded_.report, named_lists_of(loaded_.config), References{environment_}};
};

}  // namespace

Loaded load(const Sources& sources) { return Loader{sources}.load(); }

std::string find_default_file() {
  for (const char* name : {"config.json", "config.yaml", "config.yml"}) {
    if (::access(name, F_OK) == 0) return name;
  }
  return "";
}

}  // namespace gyre::config
