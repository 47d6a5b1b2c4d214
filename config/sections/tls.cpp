#include "config/sections/tls.hpp"

#include <unistd.h>

#include <cctype>
#include <utility>

#include "config/schema/file.hpp"
#include "config/schema/rows.hpp"
#include "config/schema/section_report.hpp"
#include "util/base64.hpp"

namespace gyre::config {
namespace {

bool is_pem(std::string_view text) { return text.find("-----BEGIN ") != std::string_view::npos; }

/// The base64 may be wrapped, and may lack its padding. Returns an empty string for other text.
std::string decode_wrapped_base64(std::string text) {
  std::erase_if(text, [](unsigned char c) { return std::isspace(c) != 0; });
  text.append((4 - text.size() % 4) % 4, '=');
  return base64_decode(text).value_or("");
}

void resolve_one_pem(std::string& value, std::string_view name, const SectionReport& report) {
  if (value.empty() || is_pem(value)) return;
  if (std::string decoded = decode_wrapped_base64(value); is_pem(decoded)) {
    value = std::move(decoded);
    return;
  }
  // A value that names no file may be a damaged key or a passphrase, so it is not quoted.
  const std::string file =
      ::access(value.c_str(), F_OK) == 0 ? "the file " + value : "the file it names";
  try {
    value = read_bytes(value);
  } catch (const DocumentError& error) {
    return report.error(name, file + ' ' + error.problem,
                        "give PEM text, that text in base64, or the path of a readable file");
  }
  if (!is_pem(value)) {
    report.error(name, file + " holds no PEM",
                 "convert it to the text that starts with -----BEGIN");
  }
}

void require_tls_switch(const Tls& tls, const SectionReport& report) {
  report.require_enabled(!tls.cert_pem.empty() || !tls.key_pem.empty() ||
                             !tls.client_ca_pem.empty() || !tls.server_ca_pem.empty() ||
                             !tls.server_name.empty() || tls.insecure_skip_verify,
                         "the TLS settings beside it would not be used");
}

/// For a connection that Gyre opens. `risk` is the warning for `insecure_skip_verify`.
void add_dial_tls_rows(const Rows& section, Tls& in, std::string_view risk) {
  const Rows rows = section.protective();
  OPTION(
      enabled,
      "Uses TLS with these settings. An `https`, `rediss` or `tls` URL uses TLS without it too.");
  OPTION(server_ca_pem, "Gyre trusts these certificates in place of the system's.");
  OPTION(server_name, "Gyre asks for and verifies this name, by default the host's.");
  OPTION(insecure_skip_verify, "Accepts any certificate. Use it only in development.").risk(risk);
  OPTION(cert_pem, "Gyre presents this certificate chain to the server.");
  OPTION(key_pem, "This is the private key of `cert_pem`.").secret(Secret::opaque);
  OPTION(client_ca_pem, "It has no effect on a connection that Gyre opens.");
}

}  // namespace

void add_listener_tls_rows(const Rows& section, Tls& in) {
  const Rows rows = section.protective();
  OPTION(enabled, "Serves TLS on this listener.");
  OPTION(cert_pem, "The listener presents this certificate chain.").reloads();
  OPTION(key_pem, "This is the private key of `cert_pem`.").secret(Secret::opaque).reloads();
  OPTION(client_ca_pem, "Clients must present a certificate signed by one of these.").reloads();
  OPTION(server_ca_pem, "It has no effect on a listener.");
  OPTION(server_name, "It has no effect on a listener.");
  OPTION(insecure_skip_verify, "It has no effect on a listener.").ignored_if(true);
}

void add_backend_tls_rows(const Rows& section, Tls& in) {
  add_dial_tls_rows(
      section, in,
      "lets anyone on the network path pose as the backend, read its calls and answer them");
}

void add_engine_tls_rows(const Rows& section, Tls& in) {
  add_dial_tls_rows(
      section, in,
      "lets anyone on the network path pose as that server, and read and forge messages");
}

void resolve_pem(Tls& tls, const SectionReport& report) {
  if (!tls.enabled) return;
  resolve_one_pem(tls.cert_pem, "cert_pem", report);
  resolve_one_pem(tls.key_pem, "key_pem", report);
  resolve_one_pem(tls.client_ca_pem, "client_ca_pem", report);
  resolve_one_pem(tls.server_ca_pem, "server_ca_pem", report);
}

void validate_listener_tls(const Tls& tls, const SectionReport& report) {
  if (!tls.enabled) return require_tls_switch(tls, report);
  const char* forms = "give PEM text, that text in base64, or the path of a file";
  if (tls.cert_pem.empty()) report.error("cert_pem", "is needed for TLS", forms);
  if (tls.key_pem.empty()) report.error("key_pem", "is needed for TLS", forms);
  if (!tls.server_ca_pem.empty() && tls.client_ca_pem.empty()) {
    report.error("server_ca_pem",
                 "has no effect on a listener, so clients would need no certificate",
                 "rename it to client_ca_pem to demand one, or remove it");
  }
  for (const auto& [name, is_set] : {std::pair{"server_ca_pem", !tls.server_ca_pem.empty()},
                                     {"server_name", !tls.server_name.empty()},
                                     {"insecure_skip_verify", tls.insecure_skip_verify}}) {
    if (is_set) report.warn(name, "has no effect on a listener", "remove it");
  }
}

void validate_dial_tls(const Tls& tls, const SectionReport& report) {
  if (!tls.enabled) return require_tls_switch(tls, report);
  if (tls.cert_pem.empty() != tls.key_pem.empty()) {
    report.error(tls.cert_pem.empty() ? "cert_pem" : "key_pem", "is missing",
                 "set both cert_pem and key_pem, or neither");
  }
  if (tls.client_ca_pem.empty()) return;
  const std::string problem = "has no effect on a connection that Gyre opens";
  if (!tls.server_ca_pem.empty()) return report.warn("client_ca_pem", problem, "remove it");
  report.error("client_ca_pem", problem + ", so the server would not be checked against it",
               "rename it to server_ca_pem, or remove it");
}

void validate_backend_tls(const Tls& tls, std::string_view endpoint, const SectionReport& report) {
  validate_dial_tls(tls, report);
  if (!tls.enabled || !endpoint.starts_with("http://")) return;
  report.error("enabled", "has no effect on an http:// endpoint, so calls would not use TLS",
               "start the endpoint with https://, or set `" + report.key("enabled") + ": false`");
}

}  // namespace gyre::config
