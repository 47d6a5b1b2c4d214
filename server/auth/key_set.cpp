#include "server/auth/key_set.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "proto/base64.hpp"
#include "proto/json_reader.hpp"
#include "server/auth/reason.hpp"

namespace gyre {
namespace {

/// The members of a JSON Web Key that matter here.
struct Jwk {
  std::string kid, kty, use, alg, crv, n, e, x, y;
};

bool read_jwk(std::string_view text, Jwk& jwk) {
  constexpr std::array<std::pair<std::string_view, std::string Jwk::*>, 9> kMembers{{
      {"kid", &Jwk::kid},
      {"kty", &Jwk::kty},
      {"use", &Jwk::use},
      {"alg", &Jwk::alg},
      {"crv", &Jwk::crv},
      {"n", &Jwk::n},
      {"e", &Jwk::e},
      {"x", &Jwk::x},
      {"y", &Jwk::y},
  }};
  proto::JsonReader json{text};
  json.enter_object();
  while (json.next_key()) {
    const auto* member =
        std::ranges::find_if(kMembers, [&](const auto& known) { return json.key_is(known.first); });
    if (member == kMembers.end()) {
      json.skip();
    } else if (!json.skip_null()) {
      json.read(jwk.*(member->second));
    }
  }
  return json.finish();
}

PublicKey::Parsed to_public_key(Jwk jwk) {
  for (std::string* number : {&jwk.n, &jwk.e, &jwk.x, &jwk.y}) {
    // The format has no padding, but some issuers write it.
    while (number->ends_with('=')) number->pop_back();
    auto decoded = proto::base64url_decode(*number);
    if (!decoded) return std::string{"one of its numbers is not base64url"};
    *number = std::move(*decoded);
  }
  if (jwk.kty == "RSA") return PublicKey::from_rsa(jwk.n, jwk.e);
  if (jwk.kty == "EC") return PublicKey::from_curve_point(jwk.crv, jwk.x, jwk.y);
  if (jwk.kty == "OKP" && jwk.crv == "Ed25519") return PublicKey::from_ed25519(jwk.x);
  return "its type " + quote(jwk.kty) + " is not RSA, EC, or OKP with Ed25519";
}

}  // namespace

Expected<KeySet, std::string> KeySet::parse(std::string_view json) {
  KeySet set;
  bool has_list = false;
  proto::JsonReader reader{json};
  reader.enter_object();
  while (reader.next_key()) {
    if (!reader.key_is("keys")) {
      reader.skip();
      continue;
    }
    has_list = reader.enter_array();
    for (std::string_view key; reader.next_element() && reader.read_raw(key);) set.add(key);
  }
  if (!reader.finish() || !has_list) {
    return std::string{"the reply is not a JSON object with a list \"keys\""};
  }
  return set;
}

void KeySet::add(std::string_view json) {
  Jwk jwk;
  const bool readable = read_jwk(json, jwk);
  if (!jwk.use.empty() && jwk.use != "sig") return;

  auto key = readable ? to_public_key(jwk) : std::string{"it is not an object of strings"};
  if (key) {
    // The one algorithm that Ed25519 has goes by two names.
    if (key->kind() == KeyKind::ed25519) jwk.alg.clear();
    keys_.emplace(std::move(jwk.kid), Key{std::move(*key), std::move(jwk.alg)});
  } else if (skipped_count_++ == 0) {
    first_skipped_ = "key " + quote(jwk.kid) + ": " + key.error();
  }
}

std::optional<TokenRefusal> KeySet::verify(const std::string& key_id,
                                           const SignedText& token) const {
  const Algorithm& algorithm = *token.algorithm;
  bool tried = false;
  for (auto [entry, end] = keys_.equal_range(key_id); entry != end; ++entry) {
    const auto& [key, only_algorithm] = entry->second;
    if (!key.suits(algorithm)) continue;
    if (!only_algorithm.empty() && only_algorithm != algorithm.name) continue;
    if (key.verify(token)) return std::nullopt;
    tried = true;
  }
  if (tried) return invalid_token("the signature does not match JWKS key " + quote(key_id));
  return invalid_token("header \"alg\" " + quote(algorithm.name) + " does not suit JWKS key " +
                       quote(key_id));
}

}  // namespace gyre
