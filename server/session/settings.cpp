#include "server/session/settings.hpp"

#include <string>
#include <utility>

#include "config/sections/origin_pattern.hpp"

namespace gyre {
namespace {

// A subscription keeps its namespace's options, and so must find the whole answer there.
config::Config with_own_meta_ttls(config::Config values) {
  config::Channel& channel = values.channel;
  channel.without_namespace.history_meta_ttl = channel.meta_ttl_of(channel.without_namespace);
  for (config::ChannelOptions& options : channel.namespaces) {
    options.history_meta_ttl = channel.meta_ttl_of(options);
  }
  return values;
}

std::vector<Glob> compile_origins(const std::vector<std::string>& patterns) {
  std::vector<Glob> globs;
  globs.reserve(patterns.size());
  std::string cause;
  for (const std::string& pattern : patterns) {
    globs.push_back(config::compile_origin_pattern(pattern, cause).value());
  }
  return globs;
}

}  // namespace

Settings::Settings(config::Config values, const Clock& clock, HttpClient& jwks_client,
                   const HttpClients& proxy_clients, const Settings* predecessor)
    : config{with_own_meta_ttls(std::move(values))},
      tokens{rules, clock, jwks_client, predecessor != nullptr ? &predecessor->tokens : nullptr},
      backend{config.client.proxy, config.channel,
              config.rpc,          config.proxies,
              proxy_clients,       predecessor != nullptr ? &predecessor->backend : nullptr},
      origins{compile_origins(config.client.allowed_origins)} {}

}  // namespace gyre
