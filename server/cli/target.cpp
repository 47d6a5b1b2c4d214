#include "server/cli/target.hpp"

#include <map>
#include <memory>
#include <optional>
#include <utility>

#include <openssl/pem.h>
#include <openssl/ssl.h>

#include "config/schema/section_report.hpp"
#include "config/sections/tls.hpp"
#include "proto/codes.hpp"
#include "util/strings.hpp"
#include "util/url.hpp"

namespace gyre::cli {
namespace {

struct ConfiguredListener {
  std::string address;
  std::int64_t port;
  config::Tls tls;
  std::string tls_key;
};

ConfiguredListener listener_for(const config::HttpServer& server, ListenerKind kind) {
  ConfiguredListener listener{server.address, server.port, server.tls, "http_server.tls."};
  if (kind == ListenerKind::external || !server.has_internal_listener()) return listener;

  if (!server.internal_address.empty()) listener.address = server.internal_address;
  listener.port = server.internal_port.value_or(server.port);
  if (server.internal_tls.enabled) {
    listener.tls = server.internal_tls;
    listener.tls_key = "http_server.internal_tls.";
  } else if (server.tls_external) {
    listener.tls = {};
  }
  return listener;
}

std::string url_of(const ConfiguredListener& listener) {
  if (listener.port == 0) {
    throw CliError{"the configuration leaves the port to chance; give it with -p or --url"};
  }
  std::string host = listener.address;
  if (host.empty() || host == "0.0.0.0") host = "127.0.0.1";
  if (host == "::") host = "::1";
  if (host.find(':') != std::string::npos) host = '[' + host + ']';
  return (listener.tls.enabled ? "https://" : "http://") + host + ':' +
         std::to_string(listener.port);
}

/// The base URL from --url. It also accepts a WebSocket URL, and one that already ends in `path`.
std::string base_of(const std::string& text, const std::string& path) {
  std::optional<boost::urls::url> url = parse_url(text);
  if (url && url->scheme() == "ws") url->set_scheme("http");
  if (url && url->scheme() == "wss") url->set_scheme("https");
  if (!url || !is_http_url(url->buffer()) || url->has_query() || url->has_fragment()) {
    throw CliError{"--url: is not usable; write it like https://host:port, with no query",
                   ExitStatus::usage};
  }
  std::string prefix{url->encoded_path()};
  while (prefix.ends_with('/')) prefix.pop_back();
  if (prefix.ends_with(path)) prefix.resize(prefix.size() - path.size());
  return std::string{url->normalize_scheme().encoded_origin()} + prefix;
}

/// `origin` is the flag or the option that gave `value`, for messages.
std::string read_pem(const std::string& value, const std::string& origin) {
  config::Tls holder{.enabled = true, .cert_pem = value};
  config::Report report;
  config::resolve_pem(holder, config::SectionReport{report});
  if (!report.has_errors()) return holder.cert_pem;
  const config::Problem& first = report.problems().front();
  throw CliError{origin + ": " + first.problem + "; " + first.remedy};
}

TlsContext client_context_for(config::Tls tls) {
  tls.cert_pem = read_pem(tls.cert_pem, "--cert");
  tls.key_pem = read_pem(tls.key_pem, "--key");
  tls.server_ca_pem = read_pem(tls.server_ca_pem, "--ca-cert");
  auto context = make_client_tls_context(tls);
  if (context) return *context;

  static const std::map<std::string, std::string> flags{{"cert_pem", "--cert"},
                                                        {"key_pem", "--key"},
                                                        {"server_ca_pem", "--ca-cert"},
                                                        {"server_name", "--server-name"}};
  const auto& [key, problem, remedy] = context.error();
  throw CliError{(flags.contains(key) ? flags.at(key) : key) + ": " + problem + "; " + remedy};
}

int accept_only(X509_STORE_CTX* check, void* expected) {
  if (X509_cmp(X509_STORE_CTX_get0_cert(check), static_cast<X509*>(expected)) == 0) return 1;
  X509_STORE_CTX_set_error(check, X509_V_ERR_CERT_UNTRUSTED);
  return 0;
}

/// Accepts only the listener's own certificate. That is rarely issued for the address it binds, so
/// the usual check would fail on the server's own machine, and pinning is the stronger check.
TlsContext pin(const TlsContext& context, const ConfiguredListener& listener) {
  const std::string key = listener.tls_key + "cert_pem";
  const std::string pem = read_pem(listener.tls.cert_pem, key);
  const std::unique_ptr<BIO, decltype(&BIO_free)> text{
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free};
  const std::shared_ptr<X509> certificate{PEM_read_bio_X509(text.get(), nullptr, nullptr, nullptr),
                                          X509_free};
  if (!certificate) throw CliError{key + ": holds no certificate; see gyre checkconfig"};
  SSL_CTX_set_cert_verify_callback(context.get(), accept_only, certificate.get());
  // The deleter is there only to keep both alive.
  return {context.get(), [context, certificate](SSL_CTX* /*owned_by_context*/) {}};
}

}  // namespace

std::string Target::redacted_url() const { return redact_url(request.url); }

std::string Target::describe_failure(const std::string& cause) const {
  std::string message = redacted_url() + ": " + cause;
  if (!cause.starts_with("certificate refused")) return message;
  return message + (pinned ? "; it is not the one in the configuration: reload the server, or "
                             "give --ca-cert and --server-name"
                           : "; see --ca-cert and --server-name");
}

std::string Target::describe_status(int status, const std::string& switch_key) const {
  const std::string message = redacted_url() + " answered with status " + std::to_string(status);
  return status == 404 ? message + "; check the port, and the server's " + switch_key : message;
}

Target find_target(const config::Config& config, const ServerArguments& server, ListenerKind kind,
                   const std::string& path) {
  const ConfiguredListener listener = listener_for(config.http_server, kind);
  const bool configured = server.url.empty();
  const std::string base = configured ? url_of(listener) : base_of(server.url, path);
  Target target{
      .request = {.url = base + path, .timeout = server.timeout, .follow_redirects = false}};

  const config::Tls& tls = server.tls;
  const bool has_trust_flags =
      tls.insecure_skip_verify || !tls.server_ca_pem.empty() || !tls.server_name.empty();
  if (!base.starts_with("https://")) {
    if (!has_trust_flags && tls.cert_pem.empty()) return target;
    throw CliError{"a flag for TLS was given, but " + target.redacted_url() + " has no TLS",
                   ExitStatus::usage};
  }
  if (configured && !listener.tls.client_ca_pem.empty() && tls.cert_pem.empty()) {
    throw CliError{listener.tls_key + "client_ca_pem is set, so the server wants a client " +
                   "certificate; give one with --cert and --key"};
  }
  target.pinned = configured && !has_trust_flags;
  target.request.tls = client_context_for(tls);
  if (target.pinned) target.request.tls = pin(target.request.tls, listener);
  return target;
}

Target find_api_target(const config::Config& config, const ServerArguments& server,
                       const std::string& method) {
  const config::HttpApi& api = config.http_api;
  const ListenerKind kind = api.external ? ListenerKind::external : ListenerKind::internal;
  Target target = find_target(config, server, kind, api.handler_prefix);
  HttpClient::Request& request = target.request;
  request.method = "POST";
  request.url += request.url.ends_with('/') ? method : '/' + method;
  request.headers = {{"Content-Type", "application/json"}};
  if (!api.key.empty()) request.headers.emplace_back("X-API-Key", api.key);
  return target;
}

std::string describe_api_status(const config::HttpApi& api, const Target& target, int status) {
  if (status != 401) return target.describe_status(status, "http_api.disabled");
  if (!api.key.empty()) return "the server refused the API key; check http_api.key";
  return "the server wants an API key; name its configuration with --config, or set "
         "GYRE_HTTP_API_KEY";
}

std::string describe_api_error(const proto::Error& error) {
  const std::string cause =
      "the server answered with " + std::to_string(error.code) + ' ' + quote(error.message);
  return cause + (error.code == proto::errors::unknown_channel.code ? "; it has no such namespace"
                                                                    : "; its log says why");
}

HttpClient::Result call(HttpClient& blocking_client, HttpClient::Request request) {
  std::optional<HttpClient::Result> result;
  blocking_client.send(std::move(request), [&](auto given) { result = std::move(given); });
  return std::move(*result);
}

}  // namespace gyre::cli
