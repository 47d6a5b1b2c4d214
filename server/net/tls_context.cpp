#include "server/net/tls_context.hpp"

#include <array>
#include <new>
#include <optional>
#include <vector>

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

namespace gyre {
namespace {

using Certificate = std::shared_ptr<X509>;

constexpr std::array<unsigned char, 9> kAlpnProtocols{8, 'h', 't', 't', 'p', '/', '1', '.', '1'};

std::unique_ptr<BIO, decltype(&BIO_free)> memory_bio(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free};
}

// Without this callback, OpenSSL would prompt for a passphrase on the terminal.
int no_passphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*context*/) { return -1; }

// Empty if there is none, or if any is damaged.
std::vector<Certificate> read_certificates(const std::string& pem) {
  const auto input = memory_bio(pem);
  std::vector<Certificate> certificates;
  while (X509* next = PEM_read_bio_X509(input.get(), nullptr, no_passphrase, nullptr)) {
    certificates.emplace_back(next, X509_free);
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) certificates.clear();
  ERR_clear_error();
  return certificates;
}

TlsConfigError no_certificate(const char* key) {
  return {key, "is not a readable certificate", "give whole BEGIN CERTIFICATE blocks"};
}

std::optional<TlsConfigError> load_certificate_and_key(SSL_CTX* context,
                                                       const config::Tls& config) {
  const std::vector<Certificate> chain = read_certificates(config.cert_pem);
  if (chain.empty()) return no_certificate("cert_pem");
  for (const Certificate& certificate : chain) {
    const bool loaded = &certificate == chain.data()
                            ? SSL_CTX_use_certificate(context, certificate.get()) == 1
                            : SSL_CTX_add1_chain_cert(context, certificate.get()) == 1;
    if (!loaded)
      return TlsConfigError{"cert_pem", "is refused: " + take_tls_error(), "issue a new one"};
  }

  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key{
      PEM_read_bio_PrivateKey(memory_bio(config.key_pem).get(), nullptr, no_passphrase, nullptr),
      EVP_PKEY_free};
  if (!key) {
    return TlsConfigError{"key_pem", "is not a readable private key",
                          "give a BEGIN PRIVATE KEY block with no passphrase"};
  }
  if (X509_check_private_key(chain.front().get(), key.get()) != 1 ||
      SSL_CTX_use_PrivateKey(context, key.get()) != 1) {
    return TlsConfigError{"key_pem", "is not the key of the first certificate in cert_pem",
                          "give that key, and put its certificate first"};
  }
  return std::nullopt;
}

std::optional<TlsConfigError> require_client_certificate(SSL_CTX* context, const std::string& pem) {
  const std::vector<Certificate> authorities = read_certificates(pem);
  if (authorities.empty()) return no_certificate("client_ca_pem");
  X509_STORE* store = X509_STORE_new();
  for (const Certificate& authority : authorities) {
    X509_STORE_add_cert(store, authority.get());
    SSL_CTX_add_client_CA(context, authority.get());
  }
  X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);  // An intermediate may be the anchor.
  SSL_CTX_set0_verify_cert_store(context, store);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  // Resuming a verified session fails without a session id context.
  SSL_CTX_set_session_id_context(context, kAlpnProtocols.data(), kAlpnProtocols.size());
  return std::nullopt;
}

std::optional<TlsConfigError> load_trusted_roots(SSL_CTX* context, const std::string& pem) {
  if (pem.empty()) {
    SSL_CTX_set_default_verify_paths(context);
    return std::nullopt;
  }
  const std::vector<Certificate> authorities = read_certificates(pem);
  if (authorities.empty()) return no_certificate("server_ca_pem");
  X509_STORE* store = SSL_CTX_get_cert_store(context);
  for (const Certificate& authority : authorities) X509_STORE_add_cert(store, authority.get());
  X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
  return std::nullopt;
}

TlsContext make_context(const SSL_METHOD* method) {
  TlsContext context{SSL_CTX_new(method), SSL_CTX_free};
  if (!context) throw std::bad_alloc{};
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION);
  // An idle connection keeps no record buffer.
  SSL_CTX_set_mode(context.get(), SSL_MODE_RELEASE_BUFFERS);
  return context;
}

int select_protocol(SSL* /*ssl*/, const unsigned char** chosen, unsigned char* chosen_size,
                    const unsigned char* offers, unsigned int offers_size, void* /*context*/) {
  const int status =
      SSL_select_next_proto(const_cast<unsigned char**>(chosen), chosen_size, kAlpnProtocols.data(),
                            kAlpnProtocols.size(), offers, offers_size);
  return status == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

}  // namespace

Expected<TlsContext, TlsConfigError> make_server_tls_context(const config::Tls& config) {
  TlsContext context = make_context(TLS_server_method());
  SSL_CTX_set_cipher_list(context.get(), "ECDHE+AESGCM:ECDHE+CHACHA20");  // For TLS 1.2.
  SSL_CTX_set_alpn_select_cb(context.get(), select_protocol, nullptr);
  // Sessions resume by ticket, not from a cache.
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context.get(), 1);  // OpenSSL would make two for each handshake.

  std::optional<TlsConfigError> problem = load_certificate_and_key(context.get(), config);
  if (!problem && !config.client_ca_pem.empty()) {
    problem = require_client_certificate(context.get(), config.client_ca_pem);
  }
  ERR_clear_error();
  if (problem) return *problem;
  return context;
}

Expected<TlsContext, TlsConfigError> make_client_tls_context(const config::Tls& config) {
  TlsContext context = make_context(TLS_client_method());
  std::optional<TlsConfigError> problem;
  if (!config.insecure_skip_verify) {
    SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
    problem = load_trusted_roots(context.get(), config.server_ca_pem);
  }
  if (!problem && !(config.cert_pem.empty() && config.key_pem.empty())) {
    problem = load_certificate_and_key(context.get(), config);
  }
  // The name is stored in the context for set_expected_peer(). A leading dot is refused, because
  // OpenSSL would then accept any subdomain.
  const std::string& name = config.server_name;
  if (!problem && !name.empty() &&
      (name.starts_with('.') || X509_VERIFY_PARAM_set1_host(SSL_CTX_get0_param(context.get()),
                                                            name.data(), name.size()) != 1)) {
    problem =
        TlsConfigError{"server_name", "is not a host name", "write it like backend.example.com"};
  }
  ERR_clear_error();
  if (problem) return *problem;
  return context;
}

const TlsContext& system_tls_context() {
  static const TlsContext context = *make_client_tls_context({});
  return context;
}

bool set_expected_peer(SSL* ssl, const std::string& host) {
  const char* chosen = X509_VERIFY_PARAM_get0_host(SSL_CTX_get0_param(SSL_get_SSL_CTX(ssl)), 0);
  std::string text = chosen != nullptr ? chosen : host;
  // Certificates never have the trailing dot of an absolute name, and OpenSSL would compare it.
  if (text.size() > 1 && text.ends_with('.')) text.pop_back();
  const char* name = text.c_str();
  X509_VERIFY_PARAM* check = SSL_get0_param(ssl);
  X509_VERIFY_PARAM_set1_host(check, nullptr, 0);
  X509_VERIFY_PARAM_set_hostflags(check, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  // An IP address is verified, but never sent as SNI.
  const bool named = X509_VERIFY_PARAM_set1_ip_asc(check, name) == 1 ||
                     (SSL_set_tlsext_host_name(ssl, name) == 1 &&
                      X509_VERIFY_PARAM_set1_host(check, name, 0) == 1);
  ERR_clear_error();
  return named;
}

std::string take_tls_error() {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "unknown error";
}

}  // namespace gyre
