#include "tests/support/signing_key.hpp"

#include <stdexcept>
#include <utility>

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>
#include <openssl/rsa.h>
#include <openssl/x509v3.h>

#include "util/base64.hpp"

namespace gyre::testing {
namespace {

template <class T, auto Free>
using Owned = std::unique_ptr<T, std::integral_constant<decltype(Free), Free>>;

void require(bool succeeded) {
  if (!succeeded) throw std::runtime_error{"OpenSSL failed"};
}

const unsigned char* in(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

unsigned char* out(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

const EVP_MD* digest_of(std::string_view algorithm) {
  if (algorithm.ends_with("384")) return EVP_sha384();
  return algorithm.ends_with("512") ? EVP_sha512() : EVP_sha256();
}

std::string to_bytes(const BIGNUM* number, int size) {
  std::string bytes(static_cast<std::size_t>(size), '\0');
  require(BN_bn2binpad(number, out(bytes), size) == size);
  return bytes;
}

std::string written_by(const auto& write) {
  const Owned<BIO, BIO_free> memory{BIO_new(BIO_s_mem())};
  require(write(memory.get()) > 0);
  char* text = nullptr;
  const auto size = static_cast<std::size_t>(BIO_get_mem_data(memory.get(), &text));
  return {text, size};
}

}  // namespace

SigningKey::SigningKey(EVP_PKEY* key, std::string curve)
    : key_{key, EVP_PKEY_free}, curve_{std::move(curve)} {
  require(key != nullptr);
}

SigningKey SigningKey::rsa(unsigned bits) { return SigningKey{EVP_RSA_gen(bits)}; }

SigningKey SigningKey::rsa_pss() {
  const Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free> context{
      EVP_PKEY_CTX_new_from_name(nullptr, "RSA-PSS", nullptr)};
  EVP_PKEY* key = nullptr;
  require(EVP_PKEY_keygen_init(context.get()) == 1 && EVP_PKEY_keygen(context.get(), &key) == 1);
  return SigningKey{key};
}

SigningKey SigningKey::ecdsa(const char* curve) {
  return SigningKey{EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", curve), curve};
}

SigningKey SigningKey::ed25519() {
  return SigningKey{EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519")};
}

int SigningKey::coordinate_size() const { return (EVP_PKEY_get_bits(key_.get()) + 7) / 8; }

std::string SigningKey::sign(std::string_view algorithm, std::string_view text) const {
  const EVP_MD* digest = EVP_PKEY_is_a(key_.get(), "ED25519") == 1 ? nullptr : digest_of(algorithm);
  const Owned<EVP_MD_CTX, EVP_MD_CTX_free> context{EVP_MD_CTX_new()};
  auto size = static_cast<std::size_t>(EVP_PKEY_get_size(key_.get()));
  std::string signature(size, '\0');
  EVP_PKEY_CTX* options = nullptr;
  require(EVP_DigestSignInit(context.get(), &options, digest, nullptr, key_.get()) == 1);
  if (algorithm.starts_with("PS")) {
    require(EVP_PKEY_CTX_set_rsa_padding(options, RSA_PKCS1_PSS_PADDING) > 0 &&
            EVP_PKEY_CTX_set_rsa_pss_saltlen(options, RSA_PSS_SALTLEN_DIGEST) > 0);
  }
  require(EVP_DigestSign(context.get(), out(signature), &size, in(text), text.size()) == 1);
  signature.resize(size);
  if (curve_.empty()) return signature;

  const unsigned char* der = in(signature);
  const Owned<ECDSA_SIG, ECDSA_SIG_free> pair{
      d2i_ECDSA_SIG(nullptr, &der, static_cast<long>(size))};
  return to_bytes(ECDSA_SIG_get0_r(pair.get()), coordinate_size()) +
         to_bytes(ECDSA_SIG_get0_s(pair.get()), coordinate_size());
}

std::string SigningKey::public_pem() const {
  return written_by([&](BIO* to) { return PEM_write_bio_PUBKEY(to, key_.get()); });
}

std::string SigningKey::pkcs1_pem() const {
  std::string der(static_cast<std::size_t>(i2d_PublicKey(key_.get(), nullptr)), '\0');
  unsigned char* cursor = out(der);
  const int size = i2d_PublicKey(key_.get(), &cursor);
  return written_by(
      [&](BIO* to) { return PEM_write_bio(to, "RSA PUBLIC KEY", "", in(der), size); });
}

std::string SigningKey::private_pem() const {
  return written_by([&](BIO* to) {
    return PEM_write_bio_PrivateKey(to, key_.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
}

std::string SigningKey::certificate_pem(const char* names) const {
  const Owned<X509, X509_free> owner{X509_new()};
  X509* certificate = owner.get();
  X509_set_version(certificate, X509_VERSION_3);
  X509_gmtime_adj(X509_getm_notBefore(certificate), -3600);
  X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
  X509_NAME* subject = X509_get_subject_name(certificate);
  const Owned<X509_EXTENSION, X509_EXTENSION_free> extension{
      X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, names)};
  require(X509_NAME_add_entry_by_txt(subject, "O", MBSTRING_ASC, in(names), -1, -1, 0) == 1 &&
          X509_set_issuer_name(certificate, subject) == 1 &&
          X509_add_ext(certificate, extension.get(), -1) == 1 &&
          X509_set_pubkey(certificate, key_.get()) == 1 &&
          X509_sign(certificate, key_.get(), EVP_sha256()) > 0);
  return written_by([&](BIO* to) { return PEM_write_bio_X509(to, certificate); });
}

std::string SigningKey::number(const char* name, int size) const {
  BIGNUM* raw = nullptr;
  require(EVP_PKEY_get_bn_param(key_.get(), name, &raw) == 1);
  const Owned<BIGNUM, BN_free> value{raw};
  return base64url_encode(to_bytes(raw, size));
}

std::string SigningKey::jwk(std::string_view members) const {
  std::string json = '{' + std::string{members};
  const auto add = [&](std::string_view name, std::string_view value) {
    json.append(",\"").append(name).append("\":\"").append(value).append("\"");
  };
  if (EVP_PKEY_is_a(key_.get(), "RSA") == 1) {
    add("kty", "RSA");
    add("n", number(OSSL_PKEY_PARAM_RSA_N, EVP_PKEY_get_size(key_.get())));
    add("e", number(OSSL_PKEY_PARAM_RSA_E, 3));
  } else if (!curve_.empty()) {
    add("kty", "EC");
    add("crv", curve_);
    add("x", number(OSSL_PKEY_PARAM_EC_PUB_X, coordinate_size()));
    add("y", number(OSSL_PKEY_PARAM_EC_PUB_Y, coordinate_size()));
  } else {
    std::size_t size = 32;
    std::string x(size, '\0');
    require(EVP_PKEY_get_raw_public_key(key_.get(), out(x), &size) == 1);
    add("kty", "OKP");
    add("crv", "Ed25519");
    add("x", base64url_encode(x));
  }
  return json + '}';
}

std::string hmac(std::string_view algorithm, std::string_view secret, std::string_view text) {
  std::string mac(EVP_MAX_MD_SIZE, '\0');
  unsigned size = 0;
  require(HMAC(digest_of(algorithm), secret.data(), static_cast<int>(secret.size()), in(text),
               text.size(), out(mac), &size) != nullptr);
  mac.resize(size);
  return mac;
}

}  // namespace gyre::testing
