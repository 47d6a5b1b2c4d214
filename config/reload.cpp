#include "config/reload.hpp"

#include <algorithm>
#include <array>
#include <type_traits>
#include <utility>
#include <variant>

#include "config/proxies.hpp"
#include "config/schema/assign.hpp"
#include "config/schema/options.hpp"
#include "config/secrets.hpp"
#include "config/validate.hpp"

namespace gyre::config {
namespace {

/// Options, and whole sections. The server must read these from its current settings.
constexpr auto kReloading = std::to_array<std::string_view>({
    "log.level",
    "shutdown",
    "http_server.tls.cert_pem",
    "http_server.tls.key_pem",
    "http_server.tls.client_ca_pem",
    "http_server.internal_tls.cert_pem",
    "http_server.internal_tls.key_pem",
    "http_server.internal_tls.client_ca_pem",
    "http_server.trusted_networks",
    "http_server.allowed_hosts",
    "admin.password",
    "admin.secret",
    "admin.insecure",
    "http_api.insecure",
    "http_api.key",
    "http_api.max_batch_commands",
    "http_api.max_broadcast_channels",
    "client.allowed_origins",
    "client.token",
    "client.subscription_token",
    "client.insecure",
    "client.insecure_skip_token_signature_verify",
    "client.allow_anonymous_connect_without_token",
    "client.disallow_anonymous_connection_tokens",
    "client.subscribe_to_user_personal_channel",
    "client.connection_limit",
    "client.pending_connection_limit",
    "client.total_queue_max_size",
    kNamespacesKey,
    kWithoutNamespaceKey,
    "channel.history_meta_ttl",
    "channel.history_memory_limit",
    "channel.publication_data_format",
    "channel.max_publication_size",
    "channel.max_length",
    "channel.private_prefix",
    "channel.namespace_boundary",
    "channel.user_boundary",
    "channel.user_separator",
    kRpcNamespacesKey,
    "rpc.without_namespace",
    "rpc.namespace_boundary",
});

/// Both are the same option, of two configurations.
void copy_value(const Option& from, const Option& to) {
  std::visit(
      [&]<class Member>(const Member& target) {
        const Member& source = std::get<Member>(from.member);
        if constexpr (std::is_same_v<Member, Choice>) {
          target.set(source.get());
        } else if constexpr (std::is_same_v<Member, Records>) {
          target.reset(source.size());
          for (std::size_t index = 0; index < source.size(); ++index) {
            const Options fields = source.item(index, "");
            const Options targets = target.item(index, "");
            for (std::size_t i = 0; i < fields.size(); ++i) copy_value(fields[i], targets[i]);
          }
        } else {
          *target = *source;
        }
      },
      to.member);
}

/// A proxy that nothing has used yet is as the newest configuration defines it.
void take_idle_proxies(Config& wanted, Config& next, const ProxyInUse& in_use) {
  const auto is_busy = [&](const Proxy& proxy) {
    return in_use(item_key(kProxiesKey, proxy.name));
  };
  std::erase_if(next.proxies, std::not_fn(is_busy));
  std::ranges::remove_copy_if(wanted.proxies, std::back_inserter(next.proxies), is_busy);

  const auto sources = proxies_of(wanted);
  for (const auto& [key, proxy, used] : proxies_of(next)) {
    // Whether a connection is asked about is settled for life when it connects.
    if (key.starts_with("client.") || in_use(key)) continue;
    *proxy = *std::ranges::find(sources, key, &ProxyEntry<Proxy>::key)->proxy;
  }
}

Config merge(const Config& running, Config& wanted, const ProxyInUse& in_use) {
  Config next = running;
  const Options sources = options_of(wanted);
  const Options targets = options_of(next);
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (reloads(sources[i].key)) copy_value(sources[i], targets[i]);
  }
  next.channel.namespaces = wanted.channel.namespaces;
  next.rpc.namespaces = wanted.rpc.namespaces;
  take_idle_proxies(wanted, next, in_use);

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

/// Items are matched by name, so their order is no change.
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

/// A new option may depend on another that is still waiting for a restart.
void check_mixture(const Config& mixture, Report& report) {
  Report found;
  check_placeholders(mixture, found);
  validate(mixture, found);
  for (const Problem& problem : found.problems()) {
    // The override for a namespace that has gone merely applies to nothing.
    if (problem.severity != Severity::error || problem.key.ends_with(".namespace_name")) continue;
    report.error(problem.key,
                 "with the options that need a restart left as they are, " + problem.problem,
                 "restart the server");
  }
}

}  // namespace

bool reloads(std::string_view key) {
  return std::ranges::any_of(kReloading, [key](std::string_view start) {
    return key.starts_with(start) && (key.size() == start.size() || key[start.size()] == '.');
  });
}

Reload plan_reload(Config running, Config wanted, const ProxyInUse& in_use, Report& report) {
  Reload reload{merge(running, wanted, in_use)};
  check_mixture(reload.config, report);
  reload.applied = changes_between(running, reload.config);
  reload.awaiting_restart = changes_between(reload.config, wanted);
  return reload;
}

}  // namespace gyre::config
