#include "server/cluster/shared_settings.hpp"

#include <algorithm>
#include <map>
#include <string_view>

namespace gyre::cluster {
namespace {

std::string on_or_off(bool on) { return on ? "on" : "off"; }
std::string in_quotes(std::string_view text) { return '"' + std::string{text} + '"'; }

std::string describe_engine(const config::Engine& engine) {
  if (engine.type == config::EngineType::nats) return "NATS";
  if (engine.type != config::EngineType::redis) return "the node's own memory";
  const std::size_t shards = engine.redis.shards.size();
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

// A publication through a node that keeps no history gets no offset. A client of another node would
// then recover without it, and be told that nothing is missing.
void add_history(const config::Channel& channel, SharedSettings& settings) {
  bool kept = false;
  bool relied_on = false;
  const auto add = [&](const std::string& key, const config::ChannelOptions& options) {
    settings.push_back(
        {"history in " + key, on_or_off(options.has_history()), !relies_on_history(options)});
    kept |= options.has_history();
    relied_on |= relies_on_history(options);
  };
  add("channel.without_namespace", channel.without_namespace);
  for (const config::ChannelOptions& options : channel.namespaces) {
    add("channel.namespaces[" + options.name + ']', options);
  }

  // These decide which namespace a channel is in, and so whether it has history.
  if (!kept) return;
  settings.push_back(
      {"channel.namespace_boundary", in_quotes(channel.namespace_boundary), !relied_on});
  settings.push_back({"channel.private_prefix", in_quotes(channel.private_prefix), !relied_on});
}

}  // namespace

SharedSettings shared_settings_of(const config::Engine& broker, const config::Engine& presence,
                                  const config::Nats& nats, const config::Channel& channel) {
  SharedSettings settings{{"the broker", describe_engine(broker)},
                          {"the presence manager", describe_engine(presence)}};
  if (broker.type == config::EngineType::nats) {
    add_raw_mode(nats.raw_mode, settings);
  } else {
    add_history(channel, settings);
  }
  return settings;
}

std::vector<std::string> differences(const SharedSettings& here, const SharedSettings& there,
                                     bool rolling) {
  std::map<std::string_view, const SharedSetting*> by_name;
  for (const SharedSetting& theirs : there) by_name[theirs.name] = &theirs;

  std::vector<std::string> sentences;
  for (const SharedSetting& ours : here) {
    const auto found = by_name.find(ours.name);
    if (found == by_name.end()) continue;
    const SharedSetting& theirs = *found->second;
    if (ours.value == theirs.value || (rolling && ours.may_roll && theirs.may_roll)) continue;
    sentences.push_back(ours.name + " is " + ours.value + " here and " + theirs.value + " there");
  }
  return sentences;
}

}  // namespace gyre::cluster
