// The server's side of TLS against OpenSSL's client, with no socket in between.

#include "server/net/tls_session.hpp"

#include <array>
#include <memory>
#include <string>
#include <utility>

#include <gtest/gtest.h>
#include <openssl/ssl.h>
#include <openssl/x509.h>

namespace gyre::testing {
namespace {

using TlsStatus = TlsSession::Status;

TlsContext self_signed_context() {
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

class TlsPair {
 public:
  explicit TlsPair(int version) {
    SSL_set_bio(client(), from_server_, from_client_);
    SSL_set_max_proto_version(client(), version);
    SSL_set_connect_state(client());
    server_.begin(self_signed_context());
  }

  SSL* client() const { return client_.get(); }

  TlsStatus exchange_one_flight() {
    SSL_do_handshake(client());
    const TlsStatus status = server_.continue_handshake(take_from_client());
    give_to_client();
    return status;
  }

  /// Returns what the client reads after the server has sent `text` back.
  std::string echo(const std::string& text) {
    std::array<char, 64> buffer{};
    SSL_write(client(), text.data(), static_cast<int>(text.size()));
    const auto [status, size] = server_.decrypt(take_from_client(), buffer);
    if (status != TlsStatus::done || !server_.encrypt({buffer.data(), size})) return "failed";
    give_to_client();

    std::size_t read = 0;
    SSL_read_ex(client(), buffer.data(), buffer.size(), &read);
    return {buffer.data(), read};
  }

 private:
  std::string& take_from_client() {
    std::array<char, 4096> piece{};
    for (std::size_t size = 0; BIO_read_ex(from_client_, piece.data(), piece.size(), &size) == 1;) {
      input_.append(piece.data(), size);
    }
    return input_;
  }

  void give_to_client() {
    const std::string bytes = std::exchange(TlsSession::output(), {});
    BIO_write(from_server_, bytes.data(), static_cast<int>(bytes.size()));
  }

  const TlsContext context_{SSL_CTX_new(TLS_client_method()), SSL_CTX_free};
  const std::shared_ptr<SSL> client_{SSL_new(context_.get()), SSL_free};
  BIO* const from_server_ = BIO_new(BIO_s_mem());  // The client owns both.
  BIO* const from_client_ = BIO_new(BIO_s_mem());
  TlsSession server_;
  std::string input_;
};

TEST(TlsSession, SessionsOfOneThreadDoNotDisturbEachOther) {
  TlsPair modern{TLS1_3_VERSION};
  TlsPair older{TLS1_2_VERSION};
  auto abandoned = std::make_unique<TlsPair>(TLS1_3_VERSION);

  for (TlsPair* pair : {&modern, abandoned.get(), &older}) {
    EXPECT_EQ(pair->exchange_one_flight(), TlsStatus::needs_input);
  }
  EXPECT_EQ(modern.exchange_one_flight(), TlsStatus::done);
  abandoned.reset();
  EXPECT_EQ(modern.echo("first"), "first");
  EXPECT_EQ(older.exchange_one_flight(), TlsStatus::done);
  EXPECT_EQ(older.echo("second"), "second");
  EXPECT_EQ(modern.echo("third"), "third");
}

TEST(TlsSession, TrafficKeysCanBeUpdatedAfterTheEphemeralOnesAreGone) {
  TlsPair pair{TLS1_3_VERSION};
  pair.exchange_one_flight();
  ASSERT_EQ(pair.exchange_one_flight(), TlsStatus::done);

  for (const char* text : {"first", "second"}) {
    ASSERT_EQ(SSL_key_update(pair.client(), SSL_KEY_UPDATE_REQUESTED), 1);
    EXPECT_EQ(pair.echo(text), text);
  }
}

}  // namespace
}  // namespace gyre::testing
