#include "config/loader/reference.hpp"

#include <string_view>
#include <variant>
#include <vector>

#include "config/centrifugo/features.hpp"
#include "config/loader/print.hpp"
#include "config/schema/assign.hpp"
#include "config/table.hpp"
#include "util/glob.hpp"
#include "util/strings.hpp"

namespace gyre::config {
namespace {

std::string code(std::string_view text) {
  return text.empty() ? "" : '`' + std::string{text} + '`';
}

std::string row(const std::vector<std::string>& cells) {
  return "| " + join(cells, " | ") + " |\n";
}

std::string describe_type(const Option& option) {
  if (const auto* choice = std::get_if<Choice>(&option.member)) {
    std::vector<std::string> names = choice->names;
    for (std::string& name : names) name = name.empty() ? "empty" : code(name);
    return join(names, ", ");
  }
  if (std::holds_alternative<ListOfMaps>(option.member)) return "list of maps";
  if (std::holds_alternative<StringMap*>(option.member)) return "map of strings";
  if (std::holds_alternative<bool*>(option.member)) return "boolean";
  if (std::holds_alternative<std::string*>(option.member)) return "string";
  const std::string range = describe_range(option);
  return range.empty() ? "list of strings" : range;
}

struct Chapter {
  std::string_view title;
  /// These sections have the same options, and the first is shown. A chapter without sections
  /// shows the options that no other chapter has.
  std::vector<std::string> sections;
  std::string_view remark;
  /// A glob pattern for the keys to show, if the others would only repeat them.
  std::string_view sample = "*";
};

const std::vector<Chapter>& chapters() {
  static const std::vector<Chapter> all = {
      {"Process, engine and other endpoints"},
      {"Listeners", {"http_server"}},
      {"TLS",
       {"http_server.tls", "http_server.internal_tls"},
       "The first is for both listeners, the second replaces it on the internal one. A `_pem` "
       "value is PEM text, that text in base64, or the path of a file."},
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
       "has a `name` and the same options, and inherits none of them."},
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

/// The innermost of the chapters' sections around `key`, or empty.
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
                          option.reloads ? "yes" : "", std::string{option.meaning}});
  if (const auto* list = std::get_if<ListOfMaps>(&option.member)) {
    list->reset(1);
    for (const Option& field : list->item(0, name + "[].")) {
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

std::string describe_unsupported_keys() {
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

}  // namespace

std::string options_reference() {
  std::string text =
      "# Options\n\n"
      "Every option, with its default. [Configuration](configuration.md) says how to set them.\n"
      "Those marked under Reloads [take effect on SIGHUP](redeploy.md#reloading).\n"
      "This page is the output of `gyre configdoc`; to change it, edit `config/sections/`.\n";
  Config defaults;
  const Options options = options_of(defaults);
  for (const Chapter& chapter : chapters()) text += describe_chapter(chapter, options);
  return text + describe_unsupported_keys();
}

}  // namespace gyre::config
