#include "config/resolve.hpp"

#include "config/engines.hpp"
#include "config/pem.hpp"
#include "config/proxies.hpp"
#include "config/redis_address.hpp"
#include "config/schema/options.hpp"

namespace gyre::config {

void normalise(Config& config, Report& report) {
  for (const Option& option : options_of(config)) {
    if (!option.key.ends_with(".handler_prefix")) continue;
    std::string& path = *std::get<std::string*>(option.member);
    while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  }
  if (std::string& prefix = config.admin.handler_prefix; prefix == "/") prefix.clear();
  for (const auto& [key, redis] : redis_in_use(config)) {
    resolve_shards(*redis, key + '.', report);
  }
}

void resolve_pem_in_use(Config& config, Report& report) {
  HttpServer& server = config.http_server;
  resolve_pem(server.tls, "http_server.tls.", report);
  resolve_pem(server.internal_tls, "http_server.internal_tls.", report);
  for (const auto& [key, proxy, used] : proxies_of(config)) {
    if (used) resolve_pem(proxy->http.tls, key + ".http.tls.", report);
  }
  if (Events& events = config.events; events.enabled) {
    resolve_pem(events.tls, "events.tls.", report);
  }
  for (const auto& [key, tls] : engine_tls_in_use(config)) {
    resolve_pem(*tls, key + '.', report);
  }
}

}  // namespace gyre::config
