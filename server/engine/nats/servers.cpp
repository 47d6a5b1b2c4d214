#include "server/engine/nats/servers.hpp"

#include <optional>
#include <utility>

#include <boost/url/grammar/ci_string.hpp>
#include <boost/url/pct_string_view.hpp>

#include "util/strings.hpp"
#include "util/url.hpp"

namespace gyre::nats {
namespace {

bool decode(std::string_view encoded, std::string& text) {
  const auto checked = boost::urls::make_pct_string_view(encoded);
  if (checked) text = checked->decode();
  return checked.has_value();
}

// Parsed by hand, because passwords often have punctuation that a strict URL may not contain.
bool take_credentials(std::string_view& authority, Server& server) {
  const std::size_t at = authority.rfind('@');
  if (at == authority.npos) return true;
  const std::string_view credentials = authority.substr(0, at);
  authority.remove_prefix(at + 1);

  const std::size_t colon = credentials.find(':');
  if (colon == credentials.npos) return decode(credentials, server.token);
  return decode(credentials.substr(0, colon), server.user) &&
         decode(credentials.substr(colon + 1), server.password);
}

bool take_scheme(std::string_view& url, std::string_view scheme) {
  if (!boost::urls::grammar::ci_is_equal(url.substr(0, scheme.size()), scheme)) return false;
  url.remove_prefix(scheme.size());
  return true;
}

std::optional<Server> parse_server(std::string_view url) {
  Server server;
  server.tls =
      !take_scheme(url, "nats://") && !take_scheme(url, "tcp://") && take_scheme(url, "tls://");
  // A path and a query mean nothing to NATS. The password may have a question mark of its own.
  const std::size_t end = url.find_first_of("/?", url.rfind('@') + 1);
  if (end != url.npos && url.find('/', end + 1) != url.npos) return std::nullopt;
  url = url.substr(0, end);
  if (url.find('/') != url.npos || !take_credentials(url, server)) return std::nullopt;

  const auto authority = parse_url("//" + std::string{url});
  if (!authority || !authority->encoded_resource().empty()) return std::nullopt;
  server.host = authority->host_address();
  if (authority->has_port()) server.port = authority->port_number();
  if (server.host.empty() || server.port == 0) return std::nullopt;
  server.name = authority->host() + ":" + std::to_string(server.port);
  return server;
}

}  // namespace

EngineResult<std::vector<Server>> parse_servers(std::string_view urls) {
  std::vector<Server> servers;
  while (!urls.empty()) {
    const std::string_view url = trim(take_until(",", urls));
    if (url.empty()) continue;

    std::optional<Server> server = parse_server(url);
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
