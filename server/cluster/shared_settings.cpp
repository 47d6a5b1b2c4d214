#include "server/cluster/shared_settings.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <string_view>
#include <utility>

namespace gyre::cluster {
namespace {

// These are followed by a namespace's key.
constexpr std::string_view kHistoryIn = "history in ";
constexpr std::string_view kWildcardsIn = "allow_wildcards in ";
constexpr std::string_view kTypeIn = "subscription_type in ";
constexpr std::string_view kModeIn = "map.mode in ";

std::string on_or_off(bool on) { return on ? "on" : "off"; }
std::string in_quotes(std::string_view text) { return '"' + std::string{text} + '"'; }

std::string describe_engine(config::EngineType type, const config::Redis& redis) {
  if (type == config::EngineType::nats) return "NATS";
  if (type != config::EngineType::redis) return "the node's own memory";
  const std::size_t shards = redis.shards.size();
  return "Redis with " + std::to_string(shards) + (shards == 1 ? " shard" : " shards");
}

void add_raw_mode(const config::Nats::RawMode& raw_mode, SharedSettings& settings) {
  settings.push_back({"broker.nats.raw_mode.enabled", on_or_off(raw_mode.enabled)});
  if (!raw_mode.enabled) return;
  settings.push_back({"broker.nats.raw_mode.prefix", in_quotes(raw_mode.prefix)});

  auto replacements = raw_mode.channel_replacements;
  std::ranges::sort(replacements);
  std::string text;
  for (const auto& [from, to] : replacements) {
    text += (text.empty() ? "" : ", ") + in_quotes(from) + ": " + in_quotes(to);
  }
  settings.push_back({"broker.nats.raw_mode.channel_replacements", '{' + text + '}'});
}

// Whether the namespace promises its clients a complete history, or lets them read it.
bool relies_on_history(const config::ChannelOptions& options) {
  return options.has_history() &&
         (options.force_recovery || options.allow_recovery || options.force_positioning ||
          options.allow_positioning || options.allow_history_for_client ||
          options.allow_history_for_subscriber);
}

void for_each_namespace(const config::Channel& channel, const auto& visit) {
  visit("channel.without_namespace", channel.without_namespace);
  for (const config::ChannelOptions& options : channel.namespaces) {
    visit("channel.namespaces[" + options.name + ']', options);
  }
}

// A publication through a node that keeps no history gets no offset. A client of another node would
// then recover without it, and be told that nothing is missing.
void add_history(const config::Channel& channel, SharedSettings& settings) {
  bool kept = false;
  bool relied_on = false;
  for_each_namespace(channel, [&](const std::string& key, const config::ChannelOptions& options) {
    settings.push_back({std::string{kHistoryIn} + key, on_or_off(options.has_history()),
                        !relies_on_history(options)});
    kept |= options.has_history();
    relied_on |= relies_on_history(options);
  });

  // These decide which namespace a channel is in, and so whether it has history.
  if (!kept) return;
  settings.push_back(
      {"channel.namespace_boundary", in_quotes(channel.namespace_boundary), !relied_on});
  settings.push_back({"channel.private_prefix", in_quotes(channel.private_prefix), !relied_on});
}

// With Redis, a publication reaches patterns only through a node that has the option.
void add_wildcards(const config::Channel& channel, SharedSettings& settings) {
  for_each_namespace(channel, [&](const std::string& key, const config::ChannelOptions& options) {
    settings.push_back({std::string{kWildcardsIn} + key, on_or_off(options.allow_wildcards), true});
  });
}

// Each type and mode stores and sends something that the others cannot read.
void add_types(const config::Channel& channel, SharedSettings& settings) {
  constexpr std::array kTypes{"stream", "map", "map_clients", "map_users", "shared_poll"};
  constexpr std::array kModes{"unset", "ephemeral", "recoverable", "persistent"};
  for_each_namespace(channel, [&](const std::string& key, const config::ChannelOptions& options) {
    const auto type = static_cast<std::size_t>(options.subscription_type);
    const auto mode = static_cast<std::size_t>(options.map.mode);
    settings.push_back({std::string{kTypeIn} + key, kTypes.at(type)});
    if (options.is_map()) settings.push_back({std::string{kModeIn} + key, kModes.at(mode)});
  });
}

// A node from before `allow_wildcards` or `subscription_type` names its namespaces only by their
// history. They are all streams without wildcards, and no reload can change that.
std::map<std::string, SharedSetting> with_implied_settings(const SharedSettings& settings) {
  std::map<std::string, SharedSetting> by_name;
  for (const SharedSetting& setting : settings) {
    by_name[setting.name] = setting;
    if (!setting.name.starts_with(kHistoryIn)) continue;
    for (const auto& [prefix, value] : {std::pair{kWildcardsIn, "off"}, {kTypeIn, "stream"}}) {
      const std::string name = std::string{prefix} + setting.name.substr(kHistoryIn.size());
      by_name.try_emplace(name, SharedSetting{name, value});
    }
  }
  return by_name;
}

}  // namespace

SharedSettings shared_settings_of(const config::Engine& broker, const config::Engine& presence,
                                  const config::Nats& nats, const config::Channel& channel) {
  SharedSettings settings{{"the broker", describe_engine(broker.type, broker.redis)},
                          {"the presence manager", describe_engine(presence.type, presence.redis)}};
  if (broker.type == config::EngineType::nats) {
    add_raw_mode(nats.raw_mode, settings);
  } else {
    add_history(channel, settings);
    add_wildcards(channel, settings);
  }
  add_types(channel, settings);
  return settings;
}

SharedSetting map_store_setting(config::EngineType type, const config::Redis& redis) {
  return {"the map store", describe_engine(type, redis)};
}

std::vector<std::string> differences(const SharedSettings& here, const SharedSettings& there,
                                     bool rolling) {
  const auto by_name = with_implied_settings(there);
  std::vector<std::string> sentences;
  for (const SharedSetting& ours : here) {
    const auto found = by_name.find(ours.name);
    if (found == by_name.end()) continue;
    const SharedSetting& theirs = found->second;
    if (ours.value == theirs.value || (rolling && ours.may_roll && theirs.may_roll)) continue;
    sentences.push_back(ours.name + " is " + ours.value + " here and " + theirs.value + " there");
  }
  return sentences;
}

}  // namespace gyre::cluster
