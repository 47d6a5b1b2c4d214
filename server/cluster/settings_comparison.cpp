#include "server/cluster/settings_comparison.hpp"

#include <algorithm>

namespace gyre::cluster {
namespace {

constexpr std::size_t kMaxNamedDifferences = 10;

SharedSettings protocol_setting(std::uint32_t version) {
  return {
      {"the version of the node protocol", version == 0 ? "not stated" : std::to_string(version)}};
}

}  // namespace

std::string SettingsComparison::PeerResult::describe() const {
  // Prefer the settings: if the number of shards differs, the servers cannot match anyway.
  const std::vector<std::string>& all = settings.empty() ? servers : settings;
  std::string text = "node " + name + " (" + id + "): ";
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (i > 0) text += "; ";
    if (i == kMaxNamedDifferences) return text + "and " + std::to_string(all.size() - i) + " more";
    text += all[i];
  }
  return text;
}

void SettingsComparison::add(const std::string& id, NodeDescription reply) {
  if (reply.to.route >= routes_.size()) return;
  routes_[reply.to.route].roles[{id, reply.route}] = std::move(reply.roles);
  replies_[id] = std::move(reply);
}

bool SettingsComparison::is_counted() const {
  return std::ranges::all_of(routes_,
                             [](const Route& route) { return route.listeners.has_value(); });
}

bool SettingsComparison::is_complete() const {
  const auto is_on_roster = [this](const auto& reply) {
    return roster_.nodes().contains(reply.first.first);
  };
  const auto all_replied = [&](const Route& route) {
    return std::cmp_greater_equal(std::ranges::count_if(route.roles, is_on_roster),
                                  route.listeners.value_or(1));
  };
  const auto has_replied = [this](const auto& node) {
    return replies_.contains(node.first) || node.second.indirect;
  };
  // A node that was just killed is still on the roster. With a count of the listeners there is no
  // need to wait for it.
  return std::ranges::all_of(routes_, all_replied) &&
         (is_counted() || std::ranges::all_of(roster_.nodes(), has_replied));
}

std::vector<SettingsComparison::PeerResult> SettingsComparison::results(
    const SharedSettings& settings, bool rolling) const {
  std::vector<PeerResult> found;
  for (const auto& [id, node] : roster_.nodes()) {
    if (id == messengers_.front().self()) continue;
    if (node.protocol != kProtocolVersion) {
      found.push_back({.id = id,
                       .name = node.name,
                       .other_protocol = true,
                       .settings = differences(protocol_setting(kProtocolVersion),
                                               protocol_setting(node.protocol), false)});
    } else if (const auto reply = replies_.find(id); reply != replies_.end()) {
      found.push_back({.id = id,
                       .name = node.name,
                       .starting = reply->second.starting,
                       .started_at_ms = reply->second.started_at_ms,
                       .settings = differences(settings, reply->second.settings, rolling),
                       .servers = unmatched_servers(id)});
    }
  }
  return found;
}

std::vector<std::string> SettingsComparison::unmatched_servers(const std::string& id) const {
  std::vector<std::string> sentences;
  for (std::size_t i = 0; i < routes_.size(); ++i) {
    std::vector<std::string> theirs;
    const auto& replies = routes_[i].roles;
    for (auto reply = replies.lower_bound({id, 0});
         reply != replies.end() && reply->first.first == id; ++reply) {
      theirs.insert(theirs.end(), reply->second.begin(), reply->second.end());
    }
    for (const std::string& role : messengers_[i].roles()) {
      if (std::ranges::find(theirs, role) != theirs.end()) continue;
      sentences.push_back("the server that is " + role + " here is " +
                          (theirs.empty() ? "not used, or not reached," : theirs.front()) +
                          " there");
      break;
    }
  }
  return sentences;
}

}  // namespace gyre::cluster
