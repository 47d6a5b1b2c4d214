#include "server/auth/key_set.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "proto/json_reader.hpp"
#include "server/auth/jose_object.hpp"
#include "util/base64.hpp"
#include "util/strings.hpp"

namespace gyre {
namespace {

// A .NET service that serializes its own classes writes "Keys" and "Kid".
constexpr auto kNames = JoseObject::Names::any_case;

std::string read_key_bytes(const JoseObject& jwk, std::string_view name) {
  std::string text = jwk.string(name);
  // The format has no padding, but some issuers write it.
  while (text.ends_with('=')) text.pop_back();
  auto bytes = base64url_decode(text);
  if (!bytes) jwk.report_malformed(name, "expected base64url");
  return std::move(bytes).value_or("");
}

PublicKey::Parsed read_public_key(const JoseObject& jwk) {
  // Some issuers write every member, and leave those that do not apply empty.
  const std::vector<std::string> operations = jwk.strings("key_ops");
  if (!operations.empty() && std::ranges::count(operations, "verify") == 0) {
    return std::string{R"(its "key_ops" do not include "verify")"};
  }
  if (!jwk.string("d").empty())
    return std::string{"its private key is published, so anybody can sign"};

  const std::string type = jwk.string("kty");
  const std::string curve = jwk.string("crv");
  if (type == "RSA") return PublicKey::from_rsa(read_key_bytes(jwk, "n"), read_key_bytes(jwk, "e"));
  if (type == "EC") {
    return PublicKey::from_curve_point(curve, read_key_bytes(jwk, "x"), read_key_bytes(jwk, "y"));
  }
  if (type == "OKP" && curve == "Ed25519") return PublicKey::from_ed25519(read_key_bytes(jwk, "x"));
  return "its type " + quote(type) + " is not RSA, EC, or OKP with Ed25519";
}

}  // namespace

Expected<KeySet, std::string> KeySet::parse(std::string_view json) {
  std::string error;
  proto::JsonReader keys{JoseObject{json, "member", error, kNames}.raw("keys")};
  if (!error.empty() || !keys.enter_array()) {
    return std::string{"the reply is not a JSON object with one list \"keys\""};
  }
  KeySet set;
  for (std::string_view key; keys.next_element() && keys.read_raw(key);) set.add(key);
  return set;
}

void KeySet::add(std::string_view json) {
  std::string error;
  const JoseObject jwk{json, "member", error, kNames};
  if (const std::string use = jwk.string("use"); !use.empty() && use != "sig") return;

  std::string key_id = jwk.string("kid");
  std::string algorithm = jwk.string("alg");
  auto key = read_public_key(jwk);
  if (error.empty() && !key) error = key.error();
  if (!error.empty()) {
    if (skipped_count_++ == 0) first_skipped_ = "key " + quote(key_id) + ": " + error;
    return;
  }
  // The one algorithm that Ed25519 has goes by two names.
  const Algorithm* stated = Algorithm::find(algorithm);
  if (stated != nullptr && stated->kind == KeyKind::ed25519 && key->suits(*stated)) {
    algorithm.clear();
  }
  keys_.emplace(std::move(key_id), Key{std::move(*key), std::move(algorithm)});
}

std::optional<TokenError> KeySet::verify(const std::string& key_id, const SignedText& token) const {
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
