#include "config/sections/http_server.hpp"

#include <string_view>

#include "config/schema/rows.hpp"
#include "config/schema/section_report.hpp"
#include "config/schema/text.hpp"
#include "util/networks.hpp"
#include "util/regex.hpp"

namespace gyre::config {
namespace {

constexpr Range kPort{0, 65535};

void check_address(std::string_view name, const std::string& address, std::string_view port_name,
                   const SectionReport& report) {
  if (!regex_matches(R"([\s/]|^[^:]*:\d*$|\]:)", address)) return;
  report.error(name, "is more than an address",
               "write it like 127.0.0.1 or ::1; the port goes in " + report.key(port_name));
}

void check_internal_listener(const HttpServer& server, const SectionReport& report) {
  if (server.has_internal_listener()) return;
  const char* problem = "is for an internal listener, and there is none";
  const char* remedy = "set http_server.internal_port, or remove it";
  if (server.internal_tls.enabled) report.error("internal_tls.enabled", problem, remedy);
  if (server.tls.enabled && server.tls_external) report.warn("tls_external", problem, remedy);
}

void check_trust(const HttpServer& server, const SectionReport& report) {
  for (const std::string& network : server.trusted_networks) {
    if (is_network(network)) continue;
    report.error("trusted_networks", quote_if_short(network) + " is not a network",
                 "write one per item, like 203.0.113.7, 203.0.113.0/24, 2001:db8::/32 or private");
  }
  for (const std::string& host : server.allowed_hosts) {
    if (regex_matches(R"(^[-\w.]+$)", host)) continue;
    report.error("allowed_hosts", quote_if_short(host) + " is not a host name",
                 "write one per item, like gyre.example.com, with no scheme, port or wildcard");
  }
}

}  // namespace

void add_rows(const Rows& rows, HttpServer& in) {
  OPTION(address, "The server listens on this address, by default on every interface.")
      .protective();
  OPTION(port, "The server listens on this port. 0, in a flag or a variable, picks a free one.",
         kPort);
  OPTION(internal_address,
         "The API, admin page, metrics and health checks use this address, by default `address`.")
      .protective();
  OPTION(internal_port,
         "The API, admin page, metrics and health checks use this port, by default `port`. 0 picks "
         "a free one.",
         kPort)
      .protective();
  OPTION(tls_external, "Applies `tls` only to the clients' listener, not the internal one.");
  OPTION(trusted_networks,
         "These peers may use [endpoints without a key](tls.md#endpoints-without-a-key). Each is "
         "an address, a range such as `203.0.113.0/24`, or `private` for all that the internet "
         "does not route.")
      .reloads()
      .protective();
  OPTION(allowed_hosts,
         "The server accepts these host names where it [checks them](tls.md#host-names) to stop "
         "DNS rebinding. IP addresses and `localhost` always pass.")
      .reloads()
      .protective();
  add_listener_tls_rows(rows.under("tls"), in.tls);
  add_listener_tls_rows(rows.under("internal_tls"), in.internal_tls);
}

void validate(const HttpServer& server, const SectionReport& report) {
  check_address("address", server.address, "port", report);
  check_address("internal_address", server.internal_address, "internal_port", report);
  validate_listener_tls(server.tls, report.under("tls"));
  validate_listener_tls(server.internal_tls, report.under("internal_tls"));
  check_internal_listener(server, report);
  check_trust(server, report);
}

}  // namespace gyre::config
