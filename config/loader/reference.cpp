#include "config/loader/reference.hpp"

#include <algorithm>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "config/centrifugo/features.hpp"
#include "config/loader/print.hpp"
#include "config/schema/assign.hpp"
#include "config/schema/rows.hpp"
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

/// Leaves out a maximum that only guards against overflow.
std::string describe_number(const Option& option) {
  const auto [min, max] = option.range;
  if (std::holds_alternative<Duration*>(option.member)) {
    if (max == kCentury) return "duration";
    return min > 1 ? describe_range(option) : "up to " + format_duration(Duration{max});
  }
  if (max < kGiB) return describe_range(option);
  return min > 1 ? "from " + std::to_string(min) : "integer";
}

std::string describe_type(const Option& option) {
  if (const auto* choice = std::get_if<Choice>(&option.member)) {
    std::vector<std::string> names = choice->names;
    std::erase(names, "");
    std::ranges::transform(names, names.begin(), code);
    return join(names, ", ");
  }
  if (std::holds_alternative<ListOfMaps>(option.member)) return "list of maps";
  if (std::holds_alternative<StringMap*>(option.member)) return "map";
  if (std::holds_alternative<bool*>(option.member)) return "boolean";
  if (std::holds_alternative<std::string*>(option.member)) return "string";
  if (std::holds_alternative<std::vector<std::string>*>(option.member)) return "list";
  return describe_number(option);
}

struct Chapter {
  std::string_view title;
  /// The chapter without sections shows the options that no other chapter has.
  std::vector<std::string> sections;
  std::string_view remark;
  /// A glob pattern for the keys that would only repeat others. The remark accounts for them.
  std::string_view omitted;
  /// If true, every section is shown, with whole keys. Otherwise all have the same options, and
  /// the first is shown.
  bool has_whole_keys = false;
};

const std::vector<Chapter>& chapters() {
  static const std::vector<Chapter> all = {
      {"Process"},
      {"Listeners", {"http_server"}},
      {"TLS",
       {"http_server.tls", "http_server.internal_tls"},
       "The first is for both listeners, and the second replaces it on the internal one. A `_pem` "
       "value is PEM text, that text in base64, or the path of a file."},
      {"Clients", {"client"}},
      {"Connection tokens", {"client.token"}},
      {"Subscription tokens",
       {"client.subscription_token"},
       "The section also has every option of `client.token`.",
       "{[!e],ec}*"},  // All but `enabled`.
      {"Channels", {"channel"}},
      {"Shared poll", {"shared_poll"}, "A namespace has [its own](#channel-options) too."},
      {"Channel options",
       {"channel.without_namespace"},
       "They are for channels outside any namespace. Each item of the list `channel.namespaces` "
       "has a `name` and the same options, and inherits none of them."},
      {"Server API", {"http_api"}},
      {"WebSocket", {"websocket"}},
      {.title = "Server-sent events and HTTP streaming",
       .sections = {"sse", "http_stream", "emulation", "init"},
       .has_whole_keys = true},
      {.title = "One-way transports",
       .sections = {"uni_websocket", "uni_sse", "uni_http_stream"},
       .remark =
           "`uni_websocket` also has the size limits, `write_timeout` and compression options of "
           "`websocket`. `uni_http_stream` has a `connect_code_to_http_response` like that of "
           "`uni_sse`.",
       .omitted =
           "{uni_websocket.{*size_limit,write_timeout,compression*},uni_http_stream.connect_code*}",
       .has_whole_keys = true},
      {"Proxies",
       {"client.proxy.connect", "client.proxy.refresh", "channel.proxy.subscribe",
        "channel.proxy.publish", "channel.proxy.sub_refresh", "channel.proxy.map_publish",
        "channel.proxy.map_remove", "channel.proxy.shared_poll_refresh", "rpc.proxy"},
       "Each item of the list `proxies` has a `name` and the same options. `http.tls` configures "
       "[outgoing TLS](#outgoing-tls).",
       "http.tls.*"},
      {"RPC",
       {"rpc"},
       "Each item of the list `rpc.namespaces` has a `name` and the options of "
       "`without_namespace`."},
      {"Events", {"events"}, "`tls` configures [outgoing TLS](#outgoing-tls)."},
      {"Consumers",
       {"consumers[]"},
       "Each item of this list also has a `name`: see [Consumers](consumers.md). `postgresql.tls` "
       "and `kafka.tls` configure [outgoing TLS](#outgoing-tls). `redis_stream` also has the "
       "options of [Redis](#redis), but for `prefix`. Its `publication_data_mode` is like Kafka's, "
       "and names fields with `value` in place of `header`.",
       "{*.tls.*,redis_stream.{publication_data_mode.*,*address,sentinel_*,db,user,password,"
       "client_name,connect_timeout,io_timeout}}"},
      {"Rate limits",
       {"client.rate_limit"},
       "`client_command`, `user_command` and `redis_user_command` each have these limits, of which "
       "`subscribe` is shown:\n\n"
       "- `subscribe`, `unsubscribe`, `publish`, `history`, `presence`, `presence_stats`, "
       "`sub_refresh`, `map_publish`, `map_remove`, `track` and `untrack`, with "
       "`namespace_overrides`;\n"
       "- `rpc`, with `method_overrides`;\n"
       "- `refresh`, and except in `client_command`, `connect`;\n"
       "- `default`, for operations without a limit of their own;\n"
       "- `total`, for all that passed their own limit. `client_error` has only this one, and "
       "`redis_user_command` lacks it.",
       "{*.{total,default,refresh,connect,unsubscribe,publish,history,presence*,sub_refresh}.*,"
       "*.{map_publish,map_remove,track,untrack}.*,*user_command.{subscribe,rpc}.*,*.rpc.{enabled,"
       "buckets},*.redis.[!r]*}"},
      {.title = "Engine",
       .sections = {"engine", "broker", "presence_manager", "map_broker"},
       .has_whole_keys = true},
      {"Redis",
       {"engine.redis", "broker.redis", "presence_manager.redis"},
       "`client.rate_limit.redis_user_command.redis` has the same options. None of the four takes "
       "a value from another. `tls` and `sentinel_tls` configure [outgoing TLS](#outgoing-tls).",
       "*tls.*"},
      {"Maps in Redis",
       {"map_broker.redis"},
       "The section also has the options of [Redis](#redis), and takes no value from another.",
       "{*address,sentinel_*,db,user,password,client_name,connect_timeout,io_timeout,prefix,"
       "tls.*}"},
      {"NATS", {"broker.nats"}, "`tls` configures [outgoing TLS](#outgoing-tls).", "tls.*"},
      {"Outgoing TLS",
       {"events.tls"},
       "The TLS sections of proxies, consumers, Redis and NATS have the same options."},
      {.title = "Monitoring", .sections = {"health", "prometheus"}, .has_whole_keys = true},
      {"Admin page", {"admin"}},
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

/// The options that the chapter shows, with their keys as it writes them.
Options options_in(const Chapter& chapter, const Options& all) {
  std::vector<std::string> sections = chapter.sections;
  if (!chapter.has_whole_keys) sections.resize(1);
  std::string cause;
  const Glob omitted = Glob::compile(chapter.omitted, cause).value();
  Options shown;
  for (Option option : all) {
    const std::string_view section = section_of(option.key);
    if (std::ranges::find(sections, section) == sections.end()) continue;
    if (!chapter.has_whole_keys && !section.empty()) option.key.erase(0, section.size() + 1);
    if (!omitted.matches(option.key)) shown.push_back(std::move(option));
  }
  return shown;
}

std::string describe_option(const Option& option, bool marks_reloading) {
  const std::string key = code(option.key) + (marks_reloading && option.reloads ? "†" : "");
  std::string text = row(
      {key, describe_type(option), code(text_of(value_of(option))), std::string{option.meaning}});
  if (const auto* list = std::get_if<ListOfMaps>(&option.member)) {
    list->reset(1);
    const std::string name = option.key.substr(option.key.rfind('.') + 1);
    for (const Option& field : list->item(0, name + "[].")) {
      text += row({code(field.key), describe_type(field), "", std::string{field.meaning}});
    }
  }
  return text;
}

std::string describe_chapter(const Chapter& chapter, const Options& all) {
  const Options options = options_in(chapter, all);
  const bool all_reload = std::ranges::all_of(options, &Option::reloads);
  std::vector<std::string> sentences;
  if (!chapter.sections.empty() && !chapter.has_whole_keys) {
    sentences.push_back(
        "These keys are under " +
        code(join(chapter.sections, chapter.sections.size() > 2 ? "`, `" : "` and `")) + '.');
  }
  if (all_reload) sentences.emplace_back("A reload applies all of them.");
  if (!chapter.remark.empty()) sentences.emplace_back(chapter.remark);

  std::string text = "\n## " + std::string{chapter.title} + "\n\n";
  if (!sentences.empty()) text += join(sentences, "\n") + "\n\n";
  text += "| Key | Values | Default | Meaning |\n| --- | --- | --- | --- |\n";
  for (const Option& option : options) text += describe_option(option, !all_reload);
  return text;
}

std::string describe_unsupported_keys() {
  std::string text =
      "\n## Features that Gyre lacks\n\n"
      "These settings of Centrifugo are accepted while they are off. Switching one on stops the "
      "start, as does filling in such a section without `enabled: false`.\n\n| Feature | Switch "
      "|\n| --- | --- |\n";
  for (const MissingFeature& feature : missing_features()) {
    std::string setting = code(feature.switch_key);
    if (!feature.on.empty()) setting += " set to " + code(feature.on);
    if (!feature.gate.empty()) setting += ", with " + code(feature.gate);
    text += row({std::string{feature.name}, setting});
  }
  text += row({"gRPC proxies", "The `endpoint` of a proxy in use, unless it is `http` or `https`"});
  text += row({"consumers of JetStream and the cloud queues", "The `type` of an enabled consumer"});
  text += row({"AWS's IAM for Kafka", "`sasl_mechanism` set to `aws-msk-iam`"});
  text +=
      "\n## Keys without effect\n\nThese keys of Centrifugo are accepted, with a line in the "
      "log:\n\n";
  std::vector<std::string> keys;
  for (const std::string_view key : keys_without_effect()) keys.push_back(code(key));
  return text + join(keys, ",\n") + ".\n";
}

}  // namespace

std::string options_reference() {
  std::string text =
      "# Options\n\n"
      "This page lists every option. [Configuration](configuration.md) says how to set them.\n"
      "A [reload](redeploy.md#reloading) applies those marked †; the others need a restart.\n"
      "A duration has a unit, as in `500ms`, `30s` or `2h`. In a file, 0 does not replace a "
      "default shown here.\n\n"
      "`gyre configdoc` prints this page, from `config/sections/`.\n";
  Config defaults;
  Options options = options_of(defaults);
  Consumer consumer;
  add_rows(Rows{options}.under("consumers[]"), consumer);
  for (const Chapter& chapter : chapters()) text += describe_chapter(chapter, options);
  return text + describe_unsupported_keys();
}

}  // namespace gyre::config
