#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>

#include "util/expected.hpp"

struct evp_mac_ctx_st;
struct evp_pkey_st;

/// The keys that sign tokens. They never change, so any thread may use them.
namespace gyre {

enum class KeyKind { hmac, rsa, ecdsa, ed25519 };

/// A JWS signature algorithm.
struct Algorithm {
  std::string_view name;
  KeyKind kind;
  int digest_bits;   ///< Of the SHA-2 digest.
  bool pss = false;  ///< With RSA: the padding is PSS, not PKCS #1 v1.5.

  /// Null for one that Gyre does not verify, "none" among them.
  static const Algorithm* find(std::string_view name);
};

/// What a signature check needs from a token.
struct SignedText {
  const Algorithm* algorithm;
  std::string_view text;
  std::string_view signature;
};

/// The 32 bytes of the digest.
std::string sha256(std::string_view bytes);

class HmacKey {
 public:
  explicit HmacKey(std::string_view secret);

  /// `algorithm` is one of the HMAC ones.
  std::string sign(const Algorithm& algorithm, std::string_view text) const;

  /// Takes the same time wherever the signature differs.
  bool verify(const SignedText& token) const;

 private:
  // One keyed context for each digest. Copying one skips OpenSSL's look-up of the algorithm, which
  // takes a global lock, and the hashing of the key.
  std::array<std::shared_ptr<evp_mac_ctx_st>, 3> keyed_;
};

class PublicKey {
 public:
  /// The error says what is wrong with the key.
  using Parsed = Expected<PublicKey, std::string>;

  /// From a SubjectPublicKeyInfo or a certificate.
  static Parsed from_pem(std::string_view pem);

  /// From the decoded members of a JSON Web Key.
  static Parsed from_rsa(std::string_view modulus, std::string_view exponent);
  static Parsed from_curve_point(std::string_view curve, std::string_view x, std::string_view y);
  static Parsed from_ed25519(std::string_view x);

  KeyKind kind() const { return kind_; }

  /// Whether the algorithm is one for this kind of key and, with ECDSA, for its curve.
  bool suits(const Algorithm& algorithm) const;

  /// False, too, if the algorithm does not suit.
  bool verify(const SignedText& token) const;

 private:
  PublicKey() = default;

  /// Takes ownership of `key`, which may be null.
  static Parsed adopt(evp_pkey_st* key);

  std::shared_ptr<evp_pkey_st> key_;
  KeyKind kind_{};
  int curve_digest_bits_ = 0;  // ECDSA only: the digest that goes with the curve.
  bool pss_only_ = false;      // RSA only: the key's own type is RSASSA-PSS.
};

}  // namespace gyre
