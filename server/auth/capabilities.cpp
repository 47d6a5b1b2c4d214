#include "server/auth/capabilities.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "proto/json_reader.hpp"
#include "server/auth/channel_rules.hpp"
#include "server/auth/jose_object.hpp"
#include "server/auth/restrictions.hpp"
#include "server/engine/engine.hpp"
#include "util/strings.hpp"

namespace gyre {
namespace {

// In the order of Capability.
constexpr std::array<std::string_view, 4> kCapabilityNames{"sub", "pub", "hst", "prs"};

bool is_absent(std::string_view json) { return json.empty() || json == "null"; }

// Only `*` is special, so a backend can build a wildcard from an id without escaping anything else.
// Glob is not used, because it compiles a regex for each pattern.
bool matches_wildcard(std::string_view wildcard, std::string_view text) {
  const std::size_t first_star = wildcard.find('*');
  if (first_star == std::string_view::npos) return wildcard == text;
  if (!text.starts_with(wildcard.substr(0, first_star))) return false;
  text.remove_prefix(first_star);
  wildcard.remove_prefix(first_star + 1);

  // The earliest match of each part leaves the most text for the parts after it.
  for (std::size_t star = 0; (star = wildcard.find('*')) != std::string_view::npos;) {
    const std::size_t found = text.find(wildcard.substr(0, star));
    if (found == std::string_view::npos) return false;
    text.remove_prefix(found + star);
    wildcard.remove_prefix(star + 1);
  }
  return text.ends_with(wildcard);
}

std::optional<std::string> check_channel(std::string_view channel) {
  if (channel.empty()) return "a channel is empty";
  if (channel.size() > ChannelCapabilities::kMaxChannelBytes) {
    return "a channel is longer than 1024 bytes";
  }
  if (!has_replacement_character(channel)) return std::nullopt;
  return quote(channel) + " has U+FFFD or a lone surrogate, so it could stand for several";
}

}  // namespace

Expected<CapabilitySet, std::string> CapabilitySet::parse(std::string_view json) {
  CapabilitySet set;
  if (is_absent(json)) return set;
  proto::JsonReader reader{json};
  reader.enter_array();
  for (std::string name; reader.next_element() && reader.read(name);) {
    const auto* const found = std::ranges::find(kCapabilityNames, name);
    if (found == kCapabilityNames.end()) return quote(name) + " is not sub, pub, hst or prs";
    set |= {static_cast<Capability>(found - kCapabilityNames.begin())};
  }
  if (!reader.finish()) return std::string{reader.error().cause};
  return set;
}

Expected<ChannelCapabilities, std::string> ChannelCapabilities::parse(std::string_view json) {
  ChannelCapabilities caps;
  if (is_absent(json)) return caps;
  proto::JsonReader reader{json};
  reader.enter_array();
  std::size_t number = 1;
  for (std::string_view entry; reader.next_element() && reader.read_raw(entry); ++number) {
    if (const auto problem = caps.add_entry(entry)) {
      return "entry " + std::to_string(number) + ": " + *problem;
    }
  }
  if (!reader.finish()) return std::string{reader.error().cause};
  if (auto problem = caps.compile_regexes()) return std::move(*problem);
  return caps;
}

std::optional<std::string> ChannelCapabilities::add_entry(std::string_view json) {
  std::string error;
  const JoseObject entry{json, "member", error};
  std::vector<std::string> channels = entry.strings("channels");
  const std::string match = entry.string("match");
  if (!error.empty()) return error;
  // An unknown member may be a misspelt `match`, or may have been meant to deny something.
  for (const auto& [name, value] : entry.members()) {
    if (name == "channels" || name == "match" || name == "allow") continue;
    return entry.describe(name) + " is not channels, match or allow";
  }
  const auto allow = CapabilitySet::parse(entry.raw("allow"));
  if (!allow) return entry.describe("allow") + " is malformed: " + allow.error();

  std::vector<Entry>* list = &names_;
  if (match == "wildcard") {
    list = &wildcards_;
  } else if (match == "regex") {
    list = &regexes_;
  } else if (!match.empty() && match != "exact") {
    return entry.describe("match") + " is " + quote(match) + ", not exact, wildcard or regex";
  }

  if (names_.size() + wildcards_.size() + regexes_.size() + channels.size() > kMaxChannels) {
    return "there are more than 1024 channels in all";
  }
  for (std::string& channel : channels) {
    if (auto problem = check_channel(channel)) return problem;
    list->push_back({std::move(channel), *allow});
  }
  if (regexes_.size() > kMaxRegexes) return "there are more than 128 regexes in all";
  return std::nullopt;
}

std::optional<std::string> ChannelCapabilities::compile_regexes() {
  if (regexes_.empty()) return std::nullopt;
  std::vector<std::string_view> patterns;
  patterns.reserve(regexes_.size());
  for (const Entry& regex : regexes_) patterns.emplace_back(regex.text);
  std::string cause;
  compiled_ = RegexSet::compile(patterns, kMaxRegexMemory, cause);
  if (compiled_) return std::nullopt;
  return cause;
}

CapabilitySet ChannelCapabilities::in(std::string_view channel, std::string_view user,
                                      const ChannelRules& rules,
                                      const config::ChannelOptions& options) const {
  CapabilitySet allowed;
  if (empty()) return allowed;

  // A wildcard that ends in `*` and matches a prefix matches every name with that prefix. Nothing
  // so simple can be said of a regex.
  if (options.is_pattern(channel)) {
    const std::string_view prefix = prefix_of(channel);
    for (const auto& [wildcard, allow] : wildcards_) {
      if (wildcard.ends_with('*') && matches_wildcard(wildcard, prefix)) allowed |= allow;
    }
    return allowed;
  }

  for (const auto& [name, allow] : names_) {
    if (name == channel) allowed |= allow;
  }
  if (rules.is_reserved_for_users(channel, options) && !rules.is_reserved_for(channel, user)) {
    return allowed;
  }
  // Such a name stands for channels that a wildcard or a regex has not been matched against.
  if (rules.broker().has_own_wildcards && channel.find_first_of("*>") != std::string_view::npos) {
    return allowed;
  }

  const std::string_view required_start =
      rules.is_private(channel) ? rules.channel_config().private_prefix : std::string_view{};
  for (const auto& [wildcard, allow] : wildcards_) {
    if (wildcard.starts_with(required_start) && matches_wildcard(wildcard, channel)) {
      allowed |= allow;
    }
  }
  if (!compiled_) return allowed;
  for (const int index : compiled_->whole_matches(channel)) {
    const auto& [regex, allow] = regexes_[index];
    if (required_start.empty() || regex_requires_prefix(regex, required_start)) allowed |= allow;
  }
  return allowed;
}

}  // namespace gyre
