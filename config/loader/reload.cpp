#include "config/loader/reload.hpp"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <iterator>

#include "config/loader/in_use.hpp"
#include "config/loader/validate.hpp"
#include "config/schema/assign.hpp"
#include "config/schema/secrets.hpp"
#include "config/table.hpp"

namespace gyre::config {
namespace {

/// A proxy that the server has set up keeps its definition. Any other takes the newest one.
void reload_unused_proxies(Config& wanted, Config& next, const ProxyInUse& in_use) {
  const auto is_in_use = [&](const Proxy& proxy) {
    return in_use(item_key(kProxiesKey, proxy.name));
  };
  std::erase_if(next.proxies, std::not_fn(is_in_use));
  std::ranges::remove_copy_if(wanted.proxies, std::back_inserter(next.proxies), is_in_use);

  const auto sources = proxies_of(wanted);
  for (const auto& [key, proxy, used] : proxies_of(next)) {
    // The client proxies never reload, since whether they apply to a connection is decided once,
    // when it connects.
    if (key.starts_with("client.") || in_use(key)) continue;
    *proxy = *std::ranges::find(sources, key, &ProxyEntry<Proxy>::key)->proxy;
  }
}

void remember_removed_namespaces(const Channel& wanted, Config& running) {
  std::vector<ChannelOptions>& removed = running.namespaces_removed_by_reloads;
  std::ranges::copy(running.channel.namespaces, std::back_inserter(removed));
  std::erase_if(removed, [&](const ChannelOptions& options) {
    return std::ranges::count(wanted.namespaces, options.name, &ChannelOptions::name) > 0;
  });
}

Config merge(const Config& running, Config& wanted, const ProxyInUse& in_use) {
  Config next = running;
  const Options sources = options_of(wanted);
  const Options targets = options_of(next);
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (sources[i].reloads) copy_value(sources[i], targets[i]);
  }
  remember_removed_namespaces(wanted.channel, next);
  next.channel.namespaces = wanted.channel.namespaces;
  next.rpc.namespaces = wanted.rpc.namespaces;
  reload_unused_proxies(wanted, next, in_use);

  // Turning TLS on or off takes a restart. Until then a listener stays as it is.
  for (const auto tls : {&HttpServer::tls, &HttpServer::internal_tls}) {
    if ((running.http_server.*tls).enabled == (wanted.http_server.*tls).enabled) continue;
    next.http_server.*tls = running.http_server.*tls;
  }
  return next;
}

bool is_same(const Value& one, const Value& other) {
  return one.key == other.key && one.text == other.text &&
         std::ranges::equal(one.children, other.children, is_same);
}

void compare(const Options& before, const Options& after, std::vector<Change>& changes) {
  for (std::size_t i = 0; i < before.size(); ++i) {
    if (is_same(value_of(before[i]), value_of(after[i]))) continue;
    changes.push_back({before[i].key, "changed"});
  }
}

/// Items are matched by name, so a new order does not count as a change.
void compare(const NamedList& before, const NamedList& after, std::vector<Change>& changes) {
  const std::vector<std::string> old_names = before.names();
  const std::vector<std::string> new_names = after.names();
  for (std::size_t index = 0; index < new_names.size(); ++index) {
    const std::string key = item_key(after.key, new_names[index]);
    const auto old = std::ranges::find(old_names, new_names[index]);
    if (old == old_names.end()) {
      changes.push_back({key, "added"});
    } else {
      const auto old_index = static_cast<std::size_t>(old - old_names.begin());
      compare(before.item(old_index, key + '.'), after.item(index, key + '.'), changes);
    }
  }
  for (const std::string& name : old_names) {
    if (std::ranges::count(new_names, name) > 0) continue;
    changes.push_back({item_key(before.key, name), "removed"});
  }
}

std::vector<Change> changes_between(Config& before, Config& after) {
  std::vector<Change> changes;
  compare(options_of(before), options_of(after), changes);
  const std::vector<NamedList> old_lists = named_lists_of(before);
  const std::vector<NamedList> new_lists = named_lists_of(after);
  for (std::size_t i = 0; i < old_lists.size(); ++i) compare(old_lists[i], new_lists[i], changes);
  return changes;
}

/// A reloaded option may depend on another one that keeps its old value until a restart.
void check_merged(Config& merged, Report& report) {
  Report found;
  check_placeholders(options_in_effect(merged), found);
  validate(merged, found);
  for (const Problem& problem : found.problems()) {
    // A rate limit's override for a removed namespace is harmless: it applies to no channel.
    if (problem.severity != Severity::error || problem.key.ends_with(".namespace_name")) continue;
    report.error(problem.key,
                 "with the options that need a restart left as they are, " + problem.problem,
                 "restart the server");
  }
}

/// Subscriptions and stored maps are made for one type and mode, and cannot follow a change.
void check_types_unchanged(const Config& running, const Channel& wanted, Report& report) {
  auto known = namespaces_of(running.channel);
  for (const ChannelOptions& removed : running.namespaces_removed_by_reloads) {
    known.emplace_back(item_key(kNamespacesKey, removed.name), &removed);
  }
  for (const auto& [key, before] : known) {
    for (const auto& [wanted_key, after] : namespaces_of(wanted)) {
      if (key != wanted_key) continue;
      const char* problem = "cannot change while the server runs";
      if (before->subscription_type != after->subscription_type) {
        report.error(key + ".subscription_type", problem, "restart the server");
      } else if (before->is_map() && before->map.mode != after->map.mode) {
        report.error(key + ".map.mode", problem, "restart the server");
      } else if (before->is_shared_poll() &&
                 before->shared_poll.is_versioned() != after->shared_poll.is_versioned()) {
        report.error(key + ".shared_poll.mode", problem, "restart the server");
      }
    }
  }
}

}  // namespace

ReloadPlan plan_reload(Config running, Config wanted, const ProxyInUse& in_use, Report& report) {
  ReloadPlan plan{merge(running, wanted, in_use)};
  check_merged(plan.config, report);
  check_types_unchanged(running, wanted.channel, report);
  plan.applied = changes_between(running, plan.config);
  plan.awaiting_restart = changes_between(plan.config, wanted);
  return plan;
}

}  // namespace gyre::config
