#include "server/client/settings.hpp"

#include <string>
#include <utility>

#include "config/sections/origin_pattern.hpp"

namespace gyre {
namespace {

// A subscription keeps only its namespace's options, so those must include the inherited meta TTL.
ClientSections with_meta_ttls(ClientSections sections) {
  config::Channel& channel = sections.channel;
  channel.without_namespace.history_meta_ttl = channel.meta_ttl_of(channel.without_namespace);
  for (config::ChannelOptions& options : channel.namespaces) {
    options.history_meta_ttl = channel.meta_ttl_of(options);
  }
  return sections;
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

Settings::Settings(ClientSections sections, const Clock& clock, HttpClient& jwks_client,
                   const HttpClients& proxy_clients, const Settings* previous)
    : ClientSections{with_meta_ttls(std::move(sections))},
      tokens{rules, clock, jwks_client, previous != nullptr ? &previous->tokens : nullptr},
      backend{client.proxy, channel,       rpc,
              proxies,      proxy_clients, previous != nullptr ? &previous->backend : nullptr},
      origins{compile_origins(client.allowed_origins)} {}

}  // namespace gyre
