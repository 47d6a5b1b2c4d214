#include "server/client/map_presence.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "server/client/client.hpp"
#include "server/hub/map_service.hpp"

namespace gyre {

using config::SubscriptionType;

std::vector<std::string> MapPresence::maps_of(ChannelRef channel) {
  std::vector<std::string> maps;
  for (const std::string* prefix : {&channel.options.map_clients_presence_channel_prefix,
                                    &channel.options.map_users_presence_channel_prefix}) {
    if (prefix->empty() || channel.options.is_pattern(channel.name)) continue;
    maps.push_back(*prefix + std::string{channel.name});
  }
  return maps;
}

MapPresence::MapPresence(Client& client, ChannelRef channel, const proto::ClientInfo& info)
    : client_{client} {
  const ChannelRules& rules = client.settings().rules;
  for (std::string& map : maps_of(channel)) {
    const config::ChannelOptions* options = rules.find(map);
    if (options == nullptr || !options->is_map()) continue;  // A reload has just removed it.
    proto::Publication entry{.key = info.user};
    if (options->subscription_type == SubscriptionType::map_clients)
      entry = {.info = info, .key = info.client};
    if (!entry.key.empty())
      entries_.push_back({std::move(map), rules.share(*options), std::move(entry)});
  }
  renew();
}

MapPresence::~MapPresence() {
  for (const auto& [map, options, entry] : entries_) {
    if (options->subscription_type != SubscriptionType::map_clients) continue;
    client_.context().maps.write_and_forget({map, *options}, {.removed = true, .key = entry.key});
  }
}

// An entry is renewed at least twice within its TTL, so that it never expires while the client is
// subscribed.
void MapPresence::renew() {
  constexpr Duration kShortestInterval = std::chrono::milliseconds{10};
  Duration interval = client_.settings().client.presence_update_interval;
  for (const auto& [map, options, entry] : entries_) {
    client_.context().maps.write_and_forget({map, *options}, entry,
                                            {.key_mode = KeyMode::if_new, .renews_key = true});
    interval = std::min(interval, options->map.key_ttl / 2);
  }
  client_.loop().schedule(renewal_, std::max(interval, kShortestInterval));
}

}  // namespace gyre
