#include "config/load.hpp"

#include <unistd.h>

#include <algorithm>
#include <set>
#include <utility>

#include "config/assign.hpp"
#include "config/engines.hpp"
#include "config/environment.hpp"
#include "config/features.hpp"
#include "config/pem.hpp"
#include "config/proxies.hpp"
#include "config/redis_address.hpp"
#include "config/text.hpp"
#include "config/validate.hpp"

namespace gyre::config {
namespace {

using Kind = Value::Kind;

std::string child_key(const std::string& parent, const std::string& name) {
  return parent.empty() ? name : parent + '.' + name;
}

/// A list item's `name`, as written.
std::string name_of(const Value& item) {
  for (const Value& member : item.children) {
    if (lower(member.key) == "name") return member.text;
  }
  return "";
}

bool is_section(const Options& options, const std::string& key) {
  const std::string prefix = key + '.';
  return std::ranges::any_of(options, [&](const Option& o) { return o.key.starts_with(prefix); }) ||
         is_foreign_section(key);
}

/// The list that `key` is the older spelling of, if it is one: `rpc.method_override` is a map by
/// method where `rpc.method_overrides` is a list.
const Option* find_newer_form(const Options& options, const std::string& key) {
  return key.ends_with(".method_override") ? find_option(options, key + 's') : nullptr;
}

/// Applies one document: the file, or the JSON in a variable.
class DocumentReader {
 public:
  DocumentReader(std::string source, bool has_lines, Loaded& loaded, ForeignSettings& foreign)
      : source_{std::move(source)}, has_lines_{has_lines}, loaded_{loaded}, foreign_{foreign} {}

  /// For a file whose list a variable replaces.
  void skip(const NamedList& list) { skipped_.insert(list.key); }

  void read(const Options& options, const std::string& key, const Value& value) {
    if (const Option* option = find_option(options, key)) {
      if (is_first(key, value)) read_option(*option, value);
    } else if (const Option* newer = find_newer_form(options, key)) {
      if (is_first(key, value)) read_by_method(*newer, key, value);
    } else if (const auto list = std::ranges::find(lists_, key, &NamedList::key);
               list != lists_.end()) {
      if (is_first(key, value) && !skipped_.contains(key)) read_named_list(*list, value);
    } else if (value.kind == Kind::map) {
      read_members(options, key, value);
    } else if (is_foreign_key(key)) {
      if (is_first(key, value)) read_foreign(key, value);
    } else if (!key.empty() && !is_section(options, key)) {
      report_unknown(options, key, value);
    } else if (value.kind != Kind::null) {
      fail(key, value, key.empty() ? "the file is not a map of keys" : "is a section, not a value",
           "give it keys with values; in YAML a space follows each colon");
    }
  }

  void read_option(const Option& option, const Value& value) {
    if (foreign_.claims(option.key, value.text, where(value))) return;
    const auto* records = std::get_if<Records>(&option.member);
    if (records == nullptr) return assign(option, value, Syntax::document, where(value), report());
    if (!is_list_of_maps(option.key, value, "write a list of maps")) return;
    if (filled_.contains(option.key)) {
      if (value.children.empty()) return;
      return fail(option.key, value, "is also given as method_override", "keep one of the two");
    }
    if (!value.children.empty()) filled_.insert(option.key);
    report().set_origin(option.key, where(value));
    records->reset(value.children.size());
    for (std::size_t index = 0; index < value.children.size(); ++index) {
      const std::string key = item_key(option.key, std::to_string(index));
      read_members(records->item(index, key + '.'), key, value.children[index]);
    }
  }

  void read_foreign(const std::string& key, const Value& value) {
    if (!value.is_container()) return foreign_.set(key, value.text, where(value));
    for (const Value& child : value.children) {
      const std::string name = name_of(child);
      read_foreign(value.kind == Kind::map
                       ? child_key(key, lower(child.key))
                       : item_key(key, name.empty() ? std::to_string(unnamed_++) : name),
                   child);
    }
  }

 private:
  void read_members(const Options& options, const std::string& key, const Value& map) {
    report().set_origin(key, where(map));
    std::map<std::string, int> lines;
    for (const Value& member : map.children) {
      const std::string name = lower(trim(member.key));
      // The customary home of YAML anchors.
      if (key.empty() && name.starts_with("x-")) continue;
      if (const auto [first, fresh] = lines.emplace(name, member.line); !fresh) {
        report_repeat(child_key(key, name), member, first->second);
      } else {
        read(options, child_key(key, name), member);
      }
    }
  }

  void read_by_method(const Option& newer, const std::string& key, Value map) {
    if (map.kind == Kind::null) return;
    if (map.kind != Kind::map) return fail(key, map, "is not a map", "give each method its limit");
    for (Value& limit : map.children) {
      place(limit, "method", {.kind = Kind::string, .text = limit.key, .line = limit.line});
    }
    map.kind = Kind::list;
    read_option(newer, map);
  }

  void read_named_list(const NamedList& list, const Value& value) {
    if (!is_list_of_maps(list.key, value, "write a list of maps, each with a name")) return;
    std::size_t index = list.names().size();
    for (const Value& item : value.children) {
      std::string& name = list.append();
      const std::string own_key = item_key(list.key, name_of(item));
      Options options = list.item(index++, own_key + '.');
      options.push_back({own_key + ".name", &name});
      // A reader of its own, so that a repeated name is not also a repeat of each of its keys.
      DocumentReader{source_, has_lines_, loaded_, foreign_}.read_members(options, own_key, item);
    }
  }

  bool is_list_of_maps(const std::string& key, const Value& list, const char* remedy) {
    if (list.kind != Kind::list) {
      if (list.kind != Kind::null) fail(key, list, "is not a list", remedy);
      return false;
    }
    const auto stray = std::ranges::find_if(
        list.children, [](const Value& item) { return item.kind != Kind::map; });
    if (stray != list.children.end()) fail(key, *stray, "an item is not a map", remedy);
    return stray == list.children.end();
  }

  /// Nesting and dots can spell one key in several ways.
  bool is_first(const std::string& key, const Value& value) {
    const auto [first, fresh] = lines_.emplace(key, value.line);
    if (!fresh) report_repeat(key, value, first->second);
    return fresh;
  }

  void report_repeat(const std::string& key, const Value& value, int first_line) {
    fail(key, value, "is given twice, first on line " + std::to_string(first_line), "keep one");
  }

  void report_unknown(const Options& options, const std::string& key, const Value& value) {
    // After a slip in the syntax, a key can run on into its value.
    const std::string name = key.substr(0, key.find_first_of(":= "));
    const std::string nearest = nearest_key(options, name);
    report().add({Severity::unknown, where(value), name, "unknown key, ignored",
                  nearest.empty() ? "see gyre configdoc" : "did you mean " + nearest + '?'});
  }

  void fail(const std::string& key, const Value& value, std::string problem, std::string remedy) {
    report().add({Severity::error, where(value), key, std::move(problem), std::move(remedy)});
  }

  std::string where(const Value& value) const {
    return has_lines_ ? source_ + ':' + std::to_string(value.line) : source_;
  }

  Report& report() { return loaded_.report; }

  std::string source_;
  bool has_lines_;
  Loaded& loaded_;
  ForeignSettings& foreign_;
  std::vector<NamedList> lists_ = named_lists_of(loaded_.config);
  std::set<std::string> skipped_;
  std::set<std::string> filled_;  // The Records that have been given items.
  std::map<std::string, int> lines_;
  int unnamed_ = 0;
};

bool is_json_list(const Variable& variable) { return trim(variable.value).starts_with('['); }

/// Applies the sources, from the weakest up.
class Loader {
 public:
  explicit Loader(const Sources& sources) : sources_{sources} {}

  Loaded load() {
    variables_ = gather_variables(sources_.environment, sources_.env_file, loaded_.report);
    // Without the file, what the other sources set would be judged out of context.
    if (!sources_.file.empty() && !read_file()) return std::move(loaded_);
    for (const NamedList& list : lists_) {
      if (const auto variable = variables_.extract(variable_of(list.key))) {
        read_list(list, variable.mapped());
      }
      bind_items(list);
    }
    read_variables();
    read_flags();
    foreign_.judge(loaded_.config, loaded_.report);
    normalise();
    validate(loaded_.config, loaded_.report);
    return std::move(loaded_);
  }

 private:
  bool read_file() {
    try {
      const Value root = read_document(sources_.file);
      if (root.kind == Kind::null) {
        loaded_.report.add({Severity::warning, sources_.file, "", "holds no settings",
                            "check that it was written in full"});
      }
      DocumentReader reader{sources_.file, true, loaded_, foreign_};
      for (const NamedList& list : lists_) {
        const auto variable = variables_.find(variable_of(list.key));
        if (variable != variables_.end() && is_json_list(variable->second)) reader.skip(list);
      }
      reader.read(options_, "", root);
      return true;
    } catch (const DocumentError& error) {
      loaded_.report.add(error.in(sources_.file));
      return false;
    }
  }

  void read_list(const NamedList& list, const Variable& variable) {
    if (is_json_list(variable))
      return reader_of(variable).read(options_, list.key, parse(variable));
    for (const std::string& name : split(variable.value, ' ')) {
      if (std::ranges::count(list.names(), name) > 0) continue;
      list.append() = name;
      loaded_.report.set_origin(item_key(list.key, name), variable.where);
    }
  }

  /// Once the list no longer grows.
  void bind_items(const NamedList& list) {
    std::size_t index = 0;
    for (const std::string& name : list.names()) {
      const std::string prefix = item_key(list.key, name) + '.';
      std::ranges::move(list.item(index++, prefix), std::back_inserter(options_));
      // Centrifugo's defaultenv repeats each name in a variable of its own.
      const auto echo = variables_.find(variable_of(prefix + "name"));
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
    }
    for (const auto& [name, variable] : unused) {
      if (!is_foreign_variable(name)) {
        if (!is_bystander(name)) report_unknown(name, variable);
      } else if (is_json_list(variable) && variable.value.find('{') != std::string::npos) {
        reader_of(variable).read_foreign(lower(name), parse(variable));
      } else {
        foreign_.set(lower(name), variable.value, variable.where);
      }
    }
  }

  void read_flags() {
    for (const Flag& flag : sources_.flags) {
      if (const Option* option = find_option(options_, flag.key)) {
        assign_text(*option, flag.value, "command line");
      } else {
        foreign_.set(flag.key, flag.value, "command line");
      }
    }
  }

  void assign_text(const Option& option, const std::string& text, const std::string& where) {
    if (std::holds_alternative<Records>(option.member)) {
      const Variable variable{text, where};
      reader_of(variable).read_option(option, parse(variable));
    } else if (std::holds_alternative<StringMap*>(option.member)) {
      assign(option, parse({text, where}), Syntax::document, where, loaded_.report);
    } else if (!foreign_.claims(option.key, text, where)) {
      assign(option, {Kind::string, text}, Syntax::text, where, loaded_.report);
    }
  }

  void report_unknown(const std::string& name, const Variable& variable) {
    const std::string nearest = nearest_key(options_, name);
    std::string remedy = "see gyre defaultenv";
    for (const NamedList& list : lists_) {
      if (name.starts_with(variable_of(list.key))) remedy = "check that the item is in " + list.key;
    }
    if (!nearest.empty()) remedy = "did you mean GYRE_" + variable_of(nearest) + '?';
    loaded_.report.add(
        {Severity::unknown, variable.where, "", "unknown variable, ignored", remedy});
  }

  DocumentReader reader_of(const Variable& variable) {
    return {variable.where, false, loaded_, foreign_};
  }

  Value parse(const Variable& variable) {
    try {
      return parse_json(variable.value);
    } catch (const DocumentError& error) {
      loaded_.report.add({Severity::error, variable.where, "", error.problem, error.remedy});
      return {};
    }
  }

  void normalise() {
    for (const Option& option : options_) {
      if (!option.key.ends_with(".handler_prefix")) continue;
      std::string& path = *std::get<std::string*>(option.member);
      while (path.size() > 1 && path.ends_with('/')) path.pop_back();
    }
    if (std::string& prefix = loaded_.config.admin.handler_prefix; prefix == "/") prefix.clear();
    if (sources_.resolve_pem) resolve_references();
    for (const auto& [key, redis] : redis_in_use(loaded_.config)) {
      resolve_shards(*redis, key + '.', loaded_.report);
    }
  }

  void resolve_references() {
    HttpServer& server = loaded_.config.http_server;
    resolve_pem(server.tls, "http_server.tls.", loaded_.report);
    resolve_pem(server.internal_tls, "http_server.internal_tls.", loaded_.report);
    for (const auto& [key, proxy, used] : proxies_of(loaded_.config)) {
      if (!used) continue;
      resolve_pem(proxy->http.tls, key + ".http.tls.", loaded_.report);
      expand(proxy->http.static_headers, key + ".http.static_headers");
    }
    if (Events& events = loaded_.config.events; events.enabled) {
      resolve_pem(events.tls, "events.tls.", loaded_.report);
    }
    for (const auto& [key, tls] : engine_tls_in_use(loaded_.config)) {
      resolve_pem(*tls, key + '.', loaded_.report);
    }
    if (loaded_.config.broker_half().type == EngineType::nats) {
      expand(loaded_.config.broker.nats.raw_mode.channel_replacements,
             "broker.nats.raw_mode.channel_replacements");
    }
  }

  void expand(StringMap& map, const std::string& key) {
    for (auto& entry : map) {
      if (const auto unset = expand_references(entry.second, variables_)) {
        loaded_.report.error(key, "refers to " + *unset + ", which is not set", "set it");
      }
    }
  }

  const Sources& sources_;
  Loaded loaded_;
  Options options_ = options_of(loaded_.config);
  std::vector<NamedList> lists_ = named_lists_of(loaded_.config);
  ForeignSettings foreign_;
  Variables variables_;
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
