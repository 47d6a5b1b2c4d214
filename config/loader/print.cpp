#include "config/loader/print.hpp"

#include <algorithm>
#include <cstddef>
#include <map>
#include <string_view>
#include <utility>
#include <variant>

#include "config/schema/assign.hpp"
#include "config/schema/secrets.hpp"
#include "config/sources/document.hpp"
#include "config/sources/environment.hpp"
#include "config/sources/references.hpp"
#include "config/table.hpp"
#include "util/strings.hpp"

namespace gyre::config {
namespace {

using Kind = Value::Kind;

std::map<std::string, Value> values_by_variable(Config& config, const KeyFilter& wanted) {
  std::map<std::string, Value> values;
  for (const Option& option : all_options_of(config)) {
    if (wanted(option.key)) values[variable_of(option.key)] = value_of(option);
  }
  for (const NamedList& list : named_lists_of(config)) {
    const std::vector<std::string> names = list.names();
    if (!names.empty() || wanted(list.key)) {
      values[variable_of(list.key)] = {Kind::string, join(names, " ")};
    }
  }
  return values;
}

/// Whether loading the variable would give `value` back. An empty variable counts as unset, a list
/// is split at spaces, and a carriage return in a file is read as a line end.
bool fits_a_variable(const Value& value, const Value& default_value) {
  const std::string text = text_of(value);
  const auto is_lost = [](const Value& item) {
    return !item.is_container() && (item.text.empty() || item.text.find(' ') != std::string::npos);
  };
  if (value.kind == Kind::list && std::ranges::any_of(value.children, is_lost)) return false;
  if (text.empty()) return text_of(default_value).empty();
  return text.find_first_of(std::string_view{"\0\r", 2}) == std::string::npos;
}

/// Gives `option` the value of `source`, the same option of another configuration, or none.
template <class Member>
void restore(const Option& option, const Option* source) {
  if (const auto* member = std::get_if<Member*>(&option.member)) {
    **member = source != nullptr ? *std::get<Member*>(source->member) : Member{};
  }
}

}  // namespace

std::string text_of(const Value& value) {
  if (std::ranges::any_of(value.children, &Value::is_container)) return write_json_line(value);
  std::vector<std::string> items;
  items.reserve(value.children.size());
  for (const Value& item : value.children) items.push_back(item.text);
  return value.kind == Kind::list ? join(items, " ") : value.text;
}

Value to_document(Config config, const KeyFilter& wanted) {
  Value root{Kind::map};
  for (const Option& option : options_of(config)) {
    if (wanted(option.key)) place(root, option.key, value_of(option));
  }
  for (const NamedList& list : named_lists_of(config)) {
    Value items{Kind::list};
    for (const std::string& name : list.names()) {
      const Options options = list.item(items.children.size(), "");
      Value& item = items.children.emplace_back(Value{Kind::map});
      place(item, "name", {Kind::string, name});
      const std::string prefix = item_key(list.key, name) + '.';
      for (const Option& option : options) {
        if (wanted(prefix + option.key)) place(item, option.key, value_of(option));
      }
    }
    if (!items.children.empty() || wanted(list.key)) place(root, list.key, std::move(items));
  }
  return root;
}

std::string to_env_file(Config config, const KeyFilter& wanted) {
  Config defaults;
  const std::vector<NamedList> lists = named_lists_of(config);
  const std::vector<NamedList> default_lists = named_lists_of(defaults);
  for (std::size_t i = 0; i < lists.size(); ++i) {
    for (const std::string& name : lists[i].names()) default_lists[i].append() = name;
  }
  const std::map<std::string, Value> default_values = values_by_variable(defaults, wanted);

  std::string text;
  for (const auto& [name, value] : values_by_variable(config, wanted)) {
    if (fits_a_variable(value, default_values.at(name))) {
      text.append("GYRE_").append(name).append("=").append(quote_for_env_file(text_of(value)));
    } else {
      text.append("# GYRE_").append(name).append(" cannot hold its value; keep that in a file");
    }
    text += '\n';
  }
  return text;
}

std::vector<std::string> withhold_secrets(Config& config, Config without_environment) {
  const Options sources = all_options_of(without_environment);
  std::vector<std::string> keys;
  for (const Option& option : all_options_of(config)) {
    const Option* source = find_option(sources, option.key);
    // A reference can put a secret anywhere, such as in the path of a URL.
    const bool refers = source != nullptr && std::ranges::any_of(texts_of(*source), has_reference);
    if (!refers && !holds_secret(option)) continue;
    if (source != nullptr && texts_of(*source) == texts_of(option)) continue;
    restore<std::string>(option, source);
    restore<std::vector<std::string>>(option, source);
    restore<StringMap>(option, source);
    keys.push_back(option.key);
  }
  return keys;
}

}  // namespace gyre::config
