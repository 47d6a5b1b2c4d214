#include "server/engine/nats/servers.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include <boost/url/parse.hpp>

namespace gyre::nats {
namespace {

std::optional<Server> parse_server(std::string text) {
  if (text.find("://") == std::string::npos) text.insert(0, "nats://");
  const auto url = boost::urls::parse_absolute_uri(text);
  if (!url || (url->scheme() != "nats" && url->scheme() != "tls")) return std::nullopt;
  // What looks like a path or a query is most likely the rest of a password.
  if (url->encoded_path().size() > 1 || url->has_query()) return std::nullopt;

  Server server{.host = url->host_address(), .tls = url->scheme() == "tls"};
  if (url->has_port()) server.port = url->port_number();
  if (server.host.empty() || server.port == 0) return std::nullopt;
  server.name = url->host() + ":" + std::to_string(server.port);
  (url->has_password() ? server.user : server.token) = url->user();
  server.password = url->password();
  return server;
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

}  // namespace

EngineResult<std::vector<Server>> parse_servers(std::string_view urls) {
  std::vector<Server> servers;
  while (!urls.empty()) {
    const std::size_t end = std::min(urls.find(','), urls.size());
    const std::string_view url = trimmed(urls.substr(0, end));
    urls.remove_prefix(std::min(end + 1, urls.size()));
    if (url.empty()) continue;

    std::optional<Server> server = parse_server(std::string{url});
    if (!server) {
      return EngineError{"broker.nats.url: address " + std::to_string(servers.size() + 1) +
                         " is not a NATS URL; write nats://host:port or tls://host:port, and "
                         "percent-encode the punctuation in a password"};
    }
    servers.push_back(std::move(*server));
  }
  if (servers.empty()) return EngineError{"broker.nats.url: names no server"};
  return servers;
}

}  // namespace gyre::nats
