#include "server/auth/keys.hpp"

#include <algorithm>
#include <stdexcept>

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>
#include <openssl/pem.h>
#include <openssl/rsa.h>

namespace gyre {
namespace {

constexpr std::array<Algorithm, 14> kAlgorithms{{
    {"HS256", KeyKind::hmac, 256},
    {"HS384", KeyKind::hmac, 384},
    {"HS512", KeyKind::hmac, 512},
    {"RS256", KeyKind::rsa, 256},
    {"RS384", KeyKind::rsa, 384},
    {"RS512", KeyKind::rsa, 512},
    {"PS256", KeyKind::rsa, 256, true},
    {"PS384", KeyKind::rsa, 384, true},
    {"PS512", KeyKind::rsa, 512, true},
    {"ES256", KeyKind::ecdsa, 256},
    {"ES384", KeyKind::ecdsa, 384},
    {"ES512", KeyKind::ecdsa, 512},
    {"EdDSA", KeyKind::ed25519, 512},
    {"Ed25519", KeyKind::ed25519, 512},
}};

struct Curve {
  std::string_view jose_name;
  const char* openssl_name;
  std::size_t coordinate_size;
  int digest_bits;
};

constexpr std::array<Curve, 3> kCurves{{
    {"P-256", "prime256v1", 32, 256},
    {"P-384", "secp384r1", 48, 384},
    {"P-521", "secp521r1", 66, 512},
}};

constexpr std::array kDigestNames{"SHA256", "SHA384", "SHA512"};
constexpr const char* kUnknownCurve = "its curve is not P-256, P-384 or P-521";

std::size_t digest_index(const Algorithm& algorithm) { return (algorithm.digest_bits - 256) / 128; }

template <class T, auto Free>
using Owned = std::unique_ptr<T, std::integral_constant<decltype(Free), Free>>;
using Number = Owned<BIGNUM, BN_free>;
using Parameters = Owned<OSSL_PARAM_BLD, OSSL_PARAM_BLD_free>;

/// OpenSSL keeps errors per thread, where a later TLS call would take ours for its own.
struct ClearErrorsOnExit {
  ~ClearErrorsOnExit() { ERR_clear_error(); }
};

const unsigned char* bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

Number to_number(std::string_view big_endian) {
  return Number{BN_bin2bn(bytes(big_endian), static_cast<int>(big_endian.size()), nullptr)};
}

EVP_PKEY* build_key(const char* type, const Parameters& builder) {
  const Owned<OSSL_PARAM, OSSL_PARAM_free> parameters{OSSL_PARAM_BLD_to_param(builder.get())};
  const Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free> context{
      EVP_PKEY_CTX_new_from_name(nullptr, type, nullptr)};
  EVP_PKEY* key = nullptr;
  if (parameters && context && EVP_PKEY_fromdata_init(context.get()) == 1) {
    EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_PUBLIC_KEY, parameters.get());
  }
  return key;
}

/// OpenSSL also loads keys with which it then refuses every signature.
const char* rsa_problem(const EVP_PKEY* key) {
  const auto number = [key](const char* name) {
    BIGNUM* raw = nullptr;
    EVP_PKEY_get_bn_param(key, name, &raw);
    return Number{raw};
  };
  const Number modulus = number(OSSL_PKEY_PARAM_RSA_N);
  const Number exponent = number(OSSL_PKEY_PARAM_RSA_E);
  const int bits = EVP_PKEY_get_bits(key);
  if (bits < 2048) return "it is shorter than 2048 bits";  // RFC 7518, 3.3 and 3.5.
  if (bits > 16384) return "it is longer than 16384 bits";
  // With an exponent of 1, anybody can sign.
  if (!exponent || BN_is_odd(exponent.get()) == 0 || BN_is_one(exponent.get()) == 1) {
    return "its exponent is not an odd number above 1";
  }
  if (!modulus || BN_is_odd(modulus.get()) == 0) return "its modulus is even";
  if (BN_cmp(exponent.get(), modulus.get()) >= 0 ||
      (bits > 3072 && BN_num_bits(exponent.get()) > 64)) {
    return "its exponent is too large";
  }
  return nullptr;
}

/// JWS writes an ECDSA signature as r and s side by side; OpenSSL wants DER. Empty on failure.
std::string ecdsa_to_der(std::string_view signature, int digest_bits) {
  const auto size = std::ranges::find(kCurves, digest_bits, &Curve::digest_bits)->coordinate_size;
  const Owned<ECDSA_SIG, ECDSA_SIG_free> pair{ECDSA_SIG_new()};
  if (signature.size() != 2 * size || !pair) return {};
  if (ECDSA_SIG_set0(pair.get(), to_number(signature.substr(0, size)).release(),
                     to_number(signature.substr(size)).release()) != 1) {
    return {};
  }
  std::string der(std::max(i2d_ECDSA_SIG(pair.get(), nullptr), 0), '\0');
  auto* out = reinterpret_cast<unsigned char*>(der.data());
  if (!der.empty()) i2d_ECDSA_SIG(pair.get(), &out);
  return der;
}

/// RFC 7518, 3.5: the salt is as long as the digest, which MGF1 uses too.
bool use_pss(EVP_PKEY_CTX* context, const char* digest) {
  return EVP_PKEY_CTX_set_rsa_padding(context, RSA_PKCS1_PSS_PADDING) > 0 &&
         EVP_PKEY_CTX_set_rsa_pss_saltlen(context, RSA_PSS_SALTLEN_DIGEST) > 0 &&
         EVP_PKEY_CTX_set_rsa_mgf1_md_name(context, digest, nullptr) > 0;
}

}  // namespace

const Algorithm* Algorithm::find(std::string_view name) {
  const auto* found = std::ranges::find(kAlgorithms, name, &Algorithm::name);
  return found == kAlgorithms.end() ? nullptr : found;
}

std::string sha256(std::string_view bytes) {
  // Looking the algorithm up takes a global lock, so it is done only once.
  static const EVP_MD* const algorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  std::string digest(32, '\0');
  EVP_Digest(bytes.data(), bytes.size(), reinterpret_cast<unsigned char*>(digest.data()), nullptr,
             algorithm, nullptr);
  return digest;
}

HmacKey::HmacKey(std::string_view secret) {
  const Owned<EVP_MAC, EVP_MAC_free> hmac{EVP_MAC_fetch(nullptr, "HMAC", nullptr)};
  // To OpenSSL a null key means "keep the previous one", not an empty one.
  if (secret.empty()) secret = "";
  for (std::size_t i = 0; i < keyed_.size(); ++i) {
    std::string digest = kDigestNames[i];
    const std::array parameters{
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest.data(), 0),
        OSSL_PARAM_construct_end()};
    if (hmac) keyed_[i].reset(EVP_MAC_CTX_new(hmac.get()), EVP_MAC_CTX_free);
    if (!keyed_[i] ||
        EVP_MAC_init(keyed_[i].get(), bytes(secret), secret.size(), parameters.data()) != 1) {
      throw std::runtime_error{"OpenSSL does not provide HMAC with " + digest};
    }
  }
}

std::string HmacKey::sign(const Algorithm& algorithm, std::string_view text) const {
  const Owned<EVP_MAC_CTX, EVP_MAC_CTX_free> context{
      EVP_MAC_CTX_dup(keyed_[digest_index(algorithm)].get())};
  std::array<unsigned char, EVP_MAX_MD_SIZE> mac{};
  std::size_t size = 0;
  if (!context || EVP_MAC_update(context.get(), bytes(text), text.size()) != 1 ||
      EVP_MAC_final(context.get(), mac.data(), &size, mac.size()) != 1) {
    throw std::bad_alloc{};  // The only way that a context which is already keyed can fail.
  }
  return {reinterpret_cast<const char*>(mac.data()), size};
}

bool HmacKey::verify(const SignedText& token) const {
  if (token.algorithm->kind != KeyKind::hmac) return false;
  const std::string mac = sign(*token.algorithm, token.text);
  return token.signature.size() == mac.size() &&
         CRYPTO_memcmp(mac.data(), token.signature.data(), mac.size()) == 0;
}

PublicKey::Parsed PublicKey::adopt(EVP_PKEY* key) {
  const ClearErrorsOnExit clear_errors;
  if (key == nullptr) return std::string{"it does not hold a valid public key"};
  PublicKey adopted;
  adopted.key_.reset(key, EVP_PKEY_free);

  adopted.pss_only_ = EVP_PKEY_is_a(key, "RSA-PSS") == 1;
  if (adopted.pss_only_ || EVP_PKEY_is_a(key, "RSA") == 1) {
    adopted.kind_ = KeyKind::rsa;
    if (const char* problem = rsa_problem(key)) return std::string{problem};
  } else if (EVP_PKEY_is_a(key, "EC") == 1) {
    adopted.kind_ = KeyKind::ecdsa;
    std::array<char, 64> name{};
    EVP_PKEY_get_group_name(key, name.data(), name.size(), nullptr);
    const auto* curve =
        std::ranges::find(kCurves, std::string_view{name.data()}, &Curve::openssl_name);
    if (curve == kCurves.end()) return std::string{kUnknownCurve};
    adopted.curve_digest_bits_ = curve->digest_bits;
  } else if (EVP_PKEY_is_a(key, "ED25519") == 1) {
    adopted.kind_ = KeyKind::ed25519;
  } else {
    return std::string{"it is not an RSA, ECDSA or Ed25519 key"};
  }
  return adopted;
}

PublicKey::Parsed PublicKey::from_pem(std::string_view pem) {
  const ClearErrorsOnExit clear_errors;
  const Owned<BIO, BIO_free> input{BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size()))};
  char* label = nullptr;
  char* header = nullptr;
  unsigned char* der = nullptr;
  long size = 0;
  if (!input || PEM_read_bio(input.get(), &label, &header, &der, &size) != 1) {
    return std::string{"it is not PEM text"};
  }

  // The content decides, not the label: keys labelled "RSA PUBLIC KEY" come in both formats.
  const unsigned char* cursor = der;
  EVP_PKEY* key = d2i_PUBKEY(nullptr, &cursor, size);
  if (key == nullptr) {
    cursor = der;
    const Owned<X509, X509_free> certificate{d2i_X509(nullptr, &cursor, size)};
    if (certificate) key = X509_get_pubkey(certificate.get());
  }
  OPENSSL_free(label);
  OPENSSL_free(header);
  OPENSSL_free(der);
  if (key == nullptr) return std::string{"it is neither a SubjectPublicKeyInfo nor a certificate"};
  return adopt(key);
}

PublicKey::Parsed PublicKey::from_rsa(std::string_view modulus, std::string_view exponent) {
  const Number n = to_number(modulus);
  const Number e = to_number(exponent);
  const Parameters builder{OSSL_PARAM_BLD_new()};
  const bool built = n && e && builder &&
                     OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_N, n.get()) == 1 &&
                     OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_E, e.get()) == 1;
  return adopt(built ? build_key("RSA", builder) : nullptr);
}

PublicKey::Parsed PublicKey::from_curve_point(std::string_view curve, std::string_view x,
                                              std::string_view y) {
  const auto* known = std::ranges::find(kCurves, curve, &Curve::jose_name);
  if (known == kCurves.end()) return std::string{kUnknownCurve};

  std::string point = "\x04";  // Uncompressed.
  for (const std::string_view coordinate : {x, y}) {
    if (coordinate.size() > known->coordinate_size) return adopt(nullptr);
    // Some issuers drop leading zeros.
    point.append(known->coordinate_size - coordinate.size(), '\0').append(coordinate);
  }
  const Parameters builder{OSSL_PARAM_BLD_new()};
  const bool built = builder &&
                     OSSL_PARAM_BLD_push_utf8_string(builder.get(), OSSL_PKEY_PARAM_GROUP_NAME,
                                                     known->openssl_name, 0) == 1 &&
                     OSSL_PARAM_BLD_push_octet_string(builder.get(), OSSL_PKEY_PARAM_PUB_KEY,
                                                      point.data(), point.size()) == 1;
  return adopt(built ? build_key("EC", builder) : nullptr);
}

PublicKey::Parsed PublicKey::from_ed25519(std::string_view x) {
  return adopt(EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, nullptr, bytes(x), x.size()));
}

bool PublicKey::suits(const Algorithm& algorithm) const {
  return algorithm.kind == kind_ && (algorithm.pss || !pss_only_) &&
         (kind_ != KeyKind::ecdsa || algorithm.digest_bits == curve_digest_bits_);
}

bool PublicKey::verify(const SignedText& token) const {
  if (!suits(*token.algorithm)) return false;
  const ClearErrorsOnExit clear_errors;

  std::string der;
  std::string_view signature = token.signature;
  if (kind_ == KeyKind::ecdsa) {
    der = ecdsa_to_der(signature, curve_digest_bits_);
    signature = der;
  }
  // With PSS, OpenSSL would also take a signature whose leading zeros were dropped.
  if (kind_ == KeyKind::rsa && std::ssize(signature) != EVP_PKEY_get_size(key_.get())) return false;
  // Ed25519 does its own hashing.
  const char* digest =
      kind_ == KeyKind::ed25519 ? nullptr : kDigestNames[digest_index(*token.algorithm)];
  const Owned<EVP_MD_CTX, EVP_MD_CTX_free> context{EVP_MD_CTX_new()};
  EVP_PKEY_CTX* options = nullptr;  // Owned by `context`.
  return context && !signature.empty() &&
         EVP_DigestVerifyInit_ex(context.get(), &options, digest, nullptr, nullptr, key_.get(),
                                 nullptr) == 1 &&
         (!token.algorithm->pss || use_pss(options, digest)) &&
         EVP_DigestVerify(context.get(), bytes(signature), signature.size(), bytes(token.text),
                          token.text.size()) == 1;
}

}  // namespace gyre
