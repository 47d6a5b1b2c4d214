#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>

#include <openssl/ssl.h>
#include <openssl/x509.h>

#include "server/net/tls_context.hpp"

namespace gyre::testing {

/// A server's context with a new certificate, which TlsClient does not check.
inline TlsContext self_signed_context() {
  const std::shared_ptr<EVP_PKEY> key{EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"),
                                      EVP_PKEY_free};
  const std::shared_ptr<X509> certificate{X509_new(), X509_free};
  X509_gmtime_adj(X509_getm_notBefore(certificate.get()), 0);
  X509_gmtime_adj(X509_getm_notAfter(certificate.get()), 0);
  X509_set_pubkey(certificate.get(), key.get());
  X509_sign(certificate.get(), key.get(), EVP_sha256());

  TlsContext context{SSL_CTX_new(TLS_server_method()), SSL_CTX_free};
  SSL_CTX_use_certificate(context.get(), certificate.get());
  SSL_CTX_use_PrivateKey(context.get(), key.get());
  return context;
}

/// OpenSSL's client with no socket. The test carries its ciphertext.
class TlsClient {
 public:
  explicit TlsClient(int version = TLS1_3_VERSION) {
    SSL_set_bio(ssl(), from_server_, to_server_);
    SSL_set_max_proto_version(ssl(), version);
    SSL_set_connect_state(ssl());
  }

  SSL* ssl() const { return ssl_.get(); }

  void receive(std::string_view ciphertext) {
    BIO_write(from_server_, ciphertext.data(), static_cast<int>(ciphertext.size()));
  }

  // These two return the ciphertext to send.

  std::string continue_handshake() {
    SSL_do_handshake(ssl());
    return take_output();
  }

  std::string encrypt(std::string_view text) {
    SSL_write(ssl(), text.data(), static_cast<int>(text.size()));
    return take_output();
  }

  std::string decrypt_some() {
    std::array<char, 64> buffer{};
    std::size_t size = 0;
    SSL_read_ex(ssl(), buffer.data(), buffer.size(), &size);
    return {buffer.data(), size};
  }

 private:
  std::string take_output() {
    std::string bytes(BIO_ctrl_pending(to_server_), '\0');
    BIO_read(to_server_, bytes.data(), static_cast<int>(bytes.size()));
    return bytes;
  }

  const TlsContext context_{SSL_CTX_new(TLS_client_method()), SSL_CTX_free};
  const std::shared_ptr<SSL> ssl_{SSL_new(context_.get()), SSL_free};
  BIO* const from_server_ = BIO_new(BIO_s_mem());  // `ssl_` owns both.
  BIO* const to_server_ = BIO_new(BIO_s_mem());
};

}  // namespace gyre::testing
