#include "config/print.hpp"

#include <algorithm>

#include "config/centrifugo/features.hpp"
#include "config/reload.hpp"
#include "config/schema/assign.hpp"
#include "config/schema/text.hpp"
#include "config/sources/environment.hpp"
#include "util/glob.hpp"

namespace gyre::config {
namespace {

using Kind = Value::Kind;

/// A value as a variable or a flag spells it.
std::string text_of(const Value& value) {
  if (std::ranges::any_of(value.children, &Value::is_container)) return write_json_line(value);
  std::vector<std::string> items;
  items.reserve(value.children.size());
  for (const Value& item : value.children) items.push_back(item.text);
  return value.kind == Kind::list ? join(items, " ") : value.text;
}

std::string code(std::string_view text) {
  return text.empty() ? "" : '`' + std::string{text} + '`';
}

std::string row(const std::vector<std::string>& cells) {
  return "| " + join(cells, " | ") + " |\n";
}

std::string describe_type(const Option& option) {
  if (const auto* choice = std::get_if<Choice>(&option.member)) {
    std::vector<std::string> names;
    names.reserve(choice->names.size());
    for (const std::string& name : choice->names)
      names.push_back(name.empty() ? "empty" : code(name));
    return join(names, ", ");
  }
  if (std::holds_alternative<Records>(option.member)) return "list of maps";
  if (std::holds_alternative<StringMap*>(option.member)) return "map of strings";
  if (std::holds_alternative<bool*>(option.member)) return "boolean";
  if (std::holds_alternative<std::string*>(option.member)) return "string";
  const std::string range = describe_range(option);
  return range.empty() ? "list of strings" : range;
}

struct Chapter {
  std::string_view title;
  /// Sections with the same options, of which the first is shown. None: what no other chapter has.
  std::vector<std::string> sections;
  std::string_view remark;
  /// A pattern for the keys to show, where the others repeat them.
  std::string_view sample = "*";
};

const std::vector<Chapter>& chapters() {
  static const std::vector<Chapter> all = {
      {"Process, engine and other endpoints"},
      {"Listeners", {"http_server"}},
      {"TLS",
       {"http_server.tls", "http_server.internal_tls"},
       "The first is for both listeners, the second replaces it on the internal one. A `_pem` "
       "value "
       "is PEM text, that text in base64, or the path of a file."},
      {"Redis",
       {"engine.redis", "broker.redis", "presence_manager.redis"},
       "`client.rate_limit.redis_user_command.redis` has the same options. None of the four takes "
       "a value from another. `sentinel_tls` is for sentinels, and has the keys of `tls`.",
       "{[!s]*,sentinel_[!t]*}"},
      {"NATS", {"broker.nats"}},
      {"Clients", {"client"}},
      {"Connection tokens", {"client.token"}},
      {"Subscription tokens", {"client.subscription_token"}},
      {"Channels", {"channel"}},
      {"Channel options",
       {"channel.without_namespace"},
       "These are for channels outside any namespace. Each item of the list `channel.namespaces` "
       "has "
       "a `name` and the same options, and inherits none of them."},
      {"RPC",
       {"rpc"},
       "Each item of the list `rpc.namespaces` has a `name` and the options of "
       "`without_namespace`."},
      {"Proxies",
       {"client.proxy.connect", "client.proxy.refresh", "channel.proxy.subscribe",
        "channel.proxy.publish", "channel.proxy.sub_refresh", "rpc.proxy"},
       "Each item of the list `proxies` has a `name` and the same options."},
      {"Events", {"events"}},
      {"Rate limits",
       {"client.rate_limit"},
       "`client_command`, `user_command` and `redis_user_command` each have these limits, of which "
       "`subscribe` is shown:\n\n"
       "- `subscribe`, `unsubscribe`, `publish`, `history`, `presence`, `presence_stats` and "
       "`sub_refresh`, with `namespace_overrides`;\n"
       "- `rpc`, with `method_overrides`;\n"
       "- `refresh`, and except in `client_command`, `connect`;\n"
       "- `default`, for operations without a limit of their own;\n"
       "- `total`, for all that passed their own limit. `client_error` has only this one, and "
       "`redis_user_command` lacks it.",
       "{{client_command,user_command,redis_user_command,client_error}.enabled,*.reuse_from_engine,"
       "client_command.{subscribe.*,rpc.method_overrides}}"},
      {"WebSocket", {"websocket"}},
      {"One-way WebSocket", {"uni_websocket"}},
      {"Server-sent events", {"sse"}},
      {"HTTP streaming", {"http_stream"}},
      {"One-way server-sent events", {"uni_sse"}},
      {"One-way HTTP streaming", {"uni_http_stream"}},
      {"Server API", {"http_api"}},
  };
  return all;
}

/// The innermost of the chapters' sections around `key`; else empty.
std::string_view section_of(const std::string& key) {
  std::string_view innermost;
  for (const Chapter& chapter : chapters()) {
    for (const std::string& section : chapter.sections) {
      if (key.starts_with(section + '.') && section.size() > innermost.size()) innermost = section;
    }
  }
  return innermost;
}

std::string describe_option(const Option& option, const std::string& name) {
  std::string text = row({code(name), describe_type(option), code(text_of(value_of(option))),
                          reloads(option.key) ? "yes" : "", std::string{option.meaning}});
  if (const auto* records = std::get_if<Records>(&option.member)) {
    records->reset(1);
    for (const Option& field : records->item(0, name + "[].")) {
      text += row({code(field.key), describe_type(field), "", "", std::string{field.meaning}});
    }
  }
  return text;
}

std::string describe_chapter(const Chapter& chapter, const Options& options) {
  std::string text = "\n## " + std::string{chapter.title} + "\n\n";
  std::string section;
  if (!chapter.sections.empty()) {
    section = chapter.sections.front();
    text += "Under " +
            code(join(chapter.sections, chapter.sections.size() > 2 ? "`, `" : "` and `")) + '.';
    if (!chapter.remark.empty()) text.append("\n").append(chapter.remark);
    text += "\n\n";
  }
  text += "| Key | Values | Default | Reloads | Meaning |\n| --- | --- | --- | --- | --- |\n";
  std::string cause;
  const Glob sample = Glob::compile(chapter.sample, cause).value();
  for (const Option& option : options) {
    if (section_of(option.key) != section) continue;
    const std::string name = option.key.substr(section.empty() ? 0 : section.size() + 1);
    if (sample.matches(name)) text += describe_option(option, name);
  }
  return text;
}

std::string describe_foreign_keys() {
  std::string text =
      "\n## Features that Gyre lacks\n\n"
      "Their Centrifugo settings are accepted while they are off. Switching one on stops the "
      "start. So does filling in a switch that is a whole section, unless its `enabled` is "
      "`false`.\n\n| Feature | Switch |\n| --- | --- |\n";
  for (const MissingFeature& feature : missing_features()) {
    std::string setting = code(feature.switch_key);
    if (!feature.on.empty()) setting += " set to " + code(feature.on);
    if (!feature.gate.empty()) setting += ", with " + code(feature.gate);
    text += row({std::string{feature.name}, setting});
  }
  text += row({"gRPC proxies", "The `endpoint` of a proxy in use, unless it is `http` or `https`"});
  text += "\n## Keys without effect\n\nThese are accepted, with a line in the log.\n\n";
  for (const std::string_view key : keys_without_effect()) text += "- " + code(key) + '\n';
  return text;
}

std::map<std::string, Value> values_by_variable(Config& config, const KeyFilter& wanted) {
  std::map<std::string, Value> values;
  const auto add = [&](const Options& options) {
    for (const Option& option : options) {
      if (wanted(option.key)) values[variable_of(option.key)] = value_of(option);
    }
  };
  add(options_of(config));
  for (const NamedList& list : named_lists_of(config)) {
    const std::vector<std::string> names = list.names();
    for (std::size_t index = 0; index < names.size(); ++index) {
      add(list.item(index, item_key(list.key, names[index]) + '.'));
    }
    if (!names.empty() || wanted(list.key)) {
      values[variable_of(list.key)] = {Kind::string, join(names, " ")};
    }
  }
  return values;
}

/// An empty variable counts as unset, spaces divide a list, and a file's line ends are all alike.
bool fits_a_variable(const Value& value, const Value& usual) {
  const std::string text = text_of(value);
  const auto is_lost = [](const Value& item) {
    return !item.is_container() && (item.text.empty() || item.text.find(' ') != std::string::npos);
  };
  if (value.kind == Kind::list && std::ranges::any_of(value.children, is_lost)) return false;
  if (text.empty()) return text_of(usual).empty();
  return text.find_first_of(std::string_view{"\0\r", 2}) == std::string::npos;
}

}  // namespace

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
  const std::map<std::string, Value> usual = values_by_variable(defaults, wanted);

  std::string text;
  for (const auto& [name, value] : values_by_variable(config, wanted)) {
    if (fits_a_variable(value, usual.at(name))) {
      text.append("GYRE_").append(name).append("=").append(quote_for_env_file(text_of(value)));
    } else {
      text.append("# GYRE_").append(name).append(" cannot hold its value; keep that in a file");
    }
    text += '\n';
  }
  return text;
}

std::string reference() {
  std::string text =
      "# Options\n\n"
      "Every option, with its default. [Configuration](configuration.md) says how to set them.\n"
      "Those marked under Reloads [take effect on SIGHUP](redeploy.md#reloading).\n"
      "This page is the output of `gyre configdoc`; to change it, edit `config/*options.cpp`.\n";
  Config defaults;
  const Options options = options_of(defaults);
  for (const Chapter& chapter : chapters()) text += describe_chapter(chapter, options);
  return text + describe_foreign_keys();
}

}  // namespace gyre::config
