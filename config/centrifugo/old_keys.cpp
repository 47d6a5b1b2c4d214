#include "config/centrifugo/old_keys.hpp"

#include <algorithm>
#include <span>

#include "config/centrifugo/features.hpp"
#include "config/centrifugo/renames.hpp"
#include "config/schema/options.hpp"
#include "config/table.hpp"
#include "util/regex.hpp"

namespace gyre::config {
namespace {

const Rename* find_rename(std::span<const Rename> renames, std::string_view from) {
  const auto found = std::ranges::find(renames, from, &Rename::from);
  return found == renames.end() ? nullptr : &*found;
}

std::optional<RenamedKey> look_up(std::span<const Rename> renames, std::string_view from,
                                  const std::string& new_prefix) {
  const Rename* rename = find_rename(renames, from);
  if (rename == nullptr) return std::nullopt;
  return RenamedKey{rename->to.empty() ? "" : new_prefix + std::string{rename->to}, rename->note};
}

/// Whether `key` is one of Gyre's options, a section that holds some, or a list of namespaces.
bool is_own_key(const std::string& key) {
  return find_option(default_options(), key) != nullptr || has_section(default_options(), key) ||
         key == kNamespacesKey || key == kRpcNamespacesKey;
}

std::optional<RenamedKey> if_in_v6(const std::string& key) {
  if (!is_own_key(key) && !is_unsupported_key(key)) return std::nullopt;
  return RenamedKey{key};
}

std::optional<RenamedKey> follow_prefix(std::string_view key, std::string_view from,
                                        const std::string& to) {
  if (!key.starts_with(from)) return std::nullopt;
  if (to.empty()) return RenamedKey{};
  const std::string name{key.substr(from.size())};
  if (from.ends_with("tls_")) {
    if (auto place = look_up(kTlsKeys, name, to)) return place;
  }
  return if_in_v6(to + name);
}

std::optional<RenamedKey> new_place_of_top_level(const std::string& key) {
  const std::string without_namespace = std::string{kWithoutNamespaceKey} + '.';
  if (auto place = look_up(kChannelKeys, key, without_namespace)) return place;
  if (std::ranges::count(kOldSwitches, key) > 0) return RenamedKey{key + ".enabled"};
  for (const Rename& prefix : kOldPrefixes) {
    if (auto place = follow_prefix(key, prefix.from, std::string{prefix.to})) return place;
  }
  using Sections = std::span<const std::string_view>;
  for (const Sections sections : {Sections{kOldSwitches}, Sections{kOldSections}}) {
    for (const std::string_view name : sections) {
      const std::string section{name};
      if (auto place = follow_prefix(key, section + '_', section + '.')) return place;
    }
  }
  std::optional<RenamedKey> place = if_in_v6(without_namespace + key);
  return place && regex_matches(kKeptChannelKeys, key) ? place : std::nullopt;
}

std::optional<RenamedKey> new_place_in(const std::string& section, std::string_view name) {
  const std::string list = section.substr(0, section.find('['));
  if (list != section && !section.ends_with(']')) return std::nullopt;
  // For an item of an old list, the advice names its place in the new list.
  const Rename* moved = find_rename(kTopLevelKeys, list);
  const std::string new_list{moved != nullptr ? moved->to : list};
  const std::string prefix = new_list + section.substr(list.size()) + '.';
  if (new_list == kNamespacesKey || new_list == kWithoutNamespaceKey) {
    return look_up(kChannelKeys, name, prefix);
  }
  if (new_list == kRpcNamespacesKey) return look_up(kRpcNamespaceKeys, name, prefix);
  if (new_list == kProxiesKey) return look_up(kProxyKeys, name, prefix);
  return std::nullopt;
}

}  // namespace

std::optional<RenamedKey> find_renamed_key(std::string_view key) {
  if (auto place = look_up(kTopLevelKeys, key, "")) return place;
  const std::size_t dot = key.rfind('.');
  if (dot == std::string_view::npos) return new_place_of_top_level(std::string{key});
  return new_place_in(std::string{key.substr(0, dot)}, key.substr(dot + 1));
}

std::optional<RenamedKey> find_renamed_v1_key(std::string_view key) {
  return look_up(kKeysOfV1, key, "");
}

std::string advice_on(const RenamedKey& place, const std::string& verb,
                      const std::string& spelled) {
  std::string advice = verb + ' ' + spelled;
  if (place.key.empty()) {
    advice = "it is gone from v6, so remove it";
  } else if (!is_own_key(place.key) &&
             (is_unsupported_key(place.key) || is_unsupported_section(place.key))) {
    advice = "v6 has " + spelled + " for it, which is not an option of Gyre, so remove it";
  }
  return place.note.empty() ? advice : advice + " (" + std::string{place.note} + ')';
}

}  // namespace gyre::config
