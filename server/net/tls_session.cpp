#include "server/net/tls_session.hpp"

#include <new>

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/ssl.h>

namespace gyre {
namespace {

// The input of the call in progress that OpenSSL has not read yet.
thread_local std::string_view unread;

const BIO_METHOD* make_bio_method() {
  BIO_METHOD* method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "gyre");
  BIO_meth_set_write(method, [](BIO*, const char* bytes, int size) {
    TlsSession::output().append(bytes, static_cast<std::size_t>(size));
    return size;
  });
  BIO_meth_set_read(method, [](BIO* bio, char* buffer, int size) {
    const std::size_t copied = unread.copy(buffer, static_cast<std::size_t>(size));
    unread.remove_prefix(copied);
    BIO_clear_retry_flags(bio);
    if (copied == 0) BIO_set_retry_read(bio);
    return copied == 0 ? -1 : static_cast<int>(copied);
  });
  BIO_meth_set_ctrl(
      method, [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
  return method;
}

// Returns a new reference. The BIO keeps nothing between calls, so one serves the whole thread,
// which saves each connection 200 bytes and each write a cache miss.
BIO* share_bio() {
  static const BIO_METHOD* const method = make_bio_method();
  thread_local const std::unique_ptr<BIO, decltype(&BIO_free)> bio{BIO_new(method), BIO_free};
  if (!bio) throw std::bad_alloc{};
  BIO_set_init(bio.get(), 1);
  BIO_up_ref(bio.get());
  return bio.get();
}

// OpenSSL keeps both sides' keys of the key exchange for as long as the connection, but never uses
// them again. They take up to several kilobytes. Giving a key a new type empties it.
void discard_ephemeral_keys(SSL* ssl) {
  for (const int which : {SSL_CTRL_GET_TMP_KEY, SSL_CTRL_GET_PEER_TMP_KEY}) {
    EVP_PKEY* key = nullptr;
    if (SSL_ctrl(ssl, which, 0, static_cast<void*>(&key)) != 1) continue;
    EVP_PKEY_set_type(key, EVP_PKEY_X25519);
    EVP_PKEY_free(key);
  }
}

}  // namespace

void TlsSession::Free::operator()(SSL* ssl) const { SSL_free(ssl); }

std::string& TlsSession::output() {
  thread_local std::string ciphertext;
  return ciphertext;
}

void TlsSession::begin(const TlsContext& context) {
  ssl_.reset(SSL_new(context.get()));
  if (!ssl_) throw std::bad_alloc{};
  BIO* bio = share_bio();
  SSL_set_bio(ssl_.get(), bio, bio);
  SSL_set_accept_state(ssl_.get());
}

template <class Call>
TlsSession::Status TlsSession::read_from(std::string& input, Call call) {
  unread = input;
  ERR_clear_error();
  const int result = call();
  input.erase(0, input.size() - unread.size());
  unread = {};
  if (result == 1) return Status::done;
  const int error = SSL_get_error(ssl_.get(), result);
  if (error == SSL_ERROR_WANT_READ) return Status::needs_input;
  return error == SSL_ERROR_ZERO_RETURN ? Status::closed : Status::failed;
}

TlsSession::Status TlsSession::continue_handshake(std::string& input) {
  const Status status = read_from(input, [this] { return SSL_do_handshake(ssl_.get()); });
  if (status == Status::done) discard_ephemeral_keys(ssl_.get());
  return status;
}

TlsSession::Decrypted TlsSession::decrypt(std::string& input, std::span<char> plaintext) {
  std::size_t size = 0;
  const Status status = read_from(
      input, [&] { return SSL_read_ex(ssl_.get(), plaintext.data(), plaintext.size(), &size); });
  return {status, size};
}

bool TlsSession::encrypt(std::string_view plaintext) {
  if (SSL_write(ssl_.get(), plaintext.data(), static_cast<int>(plaintext.size())) > 0) return true;
  ERR_clear_error();
  output().clear();
  return false;
}

void TlsSession::shut_down() { SSL_shutdown(ssl_.get()); }

bool TlsSession::holds_input() const { return SSL_has_pending(ssl_.get()) == 1; }

}  // namespace gyre
