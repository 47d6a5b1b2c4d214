#include "config/pem.hpp"

#include <unistd.h>

#include <cctype>

#include <openssl/evp.h>

#include "config/sources/document.hpp"

namespace gyre::config {
namespace {

bool is_pem(std::string_view text) { return text.find("-----BEGIN ") != std::string_view::npos; }

/// Empty if `text`, which may be wrapped, is not base64 of text.
std::string from_base64(std::string text) {
  std::erase_if(text, [](unsigned char c) { return std::isspace(c) != 0; });
  text.append((4 - text.size() % 4) % 4, '=');
  std::string bytes(text.size(), '\0');
  if (EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                      reinterpret_cast<const unsigned char*>(text.data()),
                      static_cast<int>(text.size())) < 0) {
    return "";
  }
  return bytes.substr(0, bytes.find('\0'));
}

/// A value that is not PEM may still be a damaged key or a passphrase, whatever it looks like.
std::string describe_file(const std::string& value) {
  return ::access(value.c_str(), F_OK) == 0 ? "the file " + value : "the file it names";
}

void resolve(std::string& value, const std::string& key, Report& report) {
  if (value.empty() || is_pem(value)) return;
  if (std::string decoded = from_base64(value); is_pem(decoded)) {
    value = std::move(decoded);
    return;
  }
  const std::string file = describe_file(value);
  try {
    value = read_bytes(value);
  } catch (const DocumentError& error) {
    return report.error(key, file + ' ' + error.problem,
                        "give PEM text, that text in base64, or the path of a readable file");
  }
  if (!is_pem(value)) {
    report.error(key, file + " holds no PEM", "convert it to the text that starts with -----BEGIN");
  }
}

}  // namespace

void resolve_pem(Tls& tls, const std::string& prefix, Report& report) {
  if (!tls.enabled) return;
  resolve(tls.cert_pem, prefix + "cert_pem", report);
  resolve(tls.key_pem, prefix + "key_pem", report);
  resolve(tls.client_ca_pem, prefix + "client_ca_pem", report);
  resolve(tls.server_ca_pem, prefix + "server_ca_pem", report);
}

void check_dial_tls(const Tls& tls, const std::string& prefix, Report& report) {
  if (!tls.enabled) return;
  if (tls.cert_pem.empty() != tls.key_pem.empty()) {
    report.error(prefix + (tls.cert_pem.empty() ? "cert_pem" : "key_pem"), "is missing",
                 "set both cert_pem and key_pem, or neither");
  }
  if (tls.client_ca_pem.empty()) return;
  const std::string key = prefix + "client_ca_pem";
  const std::string problem = "has no effect on a connection that Gyre opens";
  if (!tls.server_ca_pem.empty()) return report.warn(key, problem, "remove it");
  report.error(key, problem + ", so the server would not be checked against it",
               "rename it to server_ca_pem, or remove it");
}

void check_backend_tls(const Tls& tls, std::string_view endpoint, const std::string& prefix,
                       Report& report) {
  check_dial_tls(tls, prefix, report);
  if (!tls.enabled || !endpoint.starts_with("http://")) return;
  report.error(prefix + "enabled",
               "has no effect on an http:// endpoint, so calls would not use TLS",
               "start the endpoint with https://, or set `" + prefix + "enabled: false`");
}

}  // namespace gyre::config
