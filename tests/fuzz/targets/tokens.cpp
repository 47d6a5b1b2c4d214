// Parts: a token's header and claims, a key set, and a signature to try against that.

#include <algorithm>

#include "config/config.hpp"
#include "server/auth/channel_rules.hpp"
#include "server/auth/keys.hpp"
#include "server/auth/token_verifier.hpp"
#include "server/http_client/client.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support/manual_clock.hpp"
#include "util/base64.hpp"

namespace gyre::fuzz {
namespace {

constexpr std::string_view kKeysUrl = "http://keys.invalid/";

struct KeyServer final : HttpClient {
  void send(Request request, Completion<Result> done) override {
    require(request.url.starts_with(kKeysUrl), "no token chooses the host", request.url);
    done(Response{.status = 200, .body = keys});
  }

  std::string keys;
};

struct Verifier {
  explicit Verifier(const config::Token& token)
      : config{.client = {.token = token}, .channel = {.namespaces = {{.name = "chat"}}}} {}

  /// The claims, if it is accepted for a connection or a subscription.
  std::optional<std::string> verify(std::string_view token) const {
    std::optional<std::string> claims;
    int results = 0;
    const auto take = [&](const auto& result) {
      ++results;
      if (result) {
        claims = result->raw;
        return;
      }
      const std::string& reason = result.error().reason;
      const bool printable =
          std::ranges::all_of(reason, [](char c) { return c >= ' ' && c <= '~'; });
      require(!reason.empty() && printable, "a refusal has a printable reason", reason);
    };
    tokens.verify_connection(token, take);
    tokens.verify_subscription(token, take);
    require(results == 2, "each verification ends once");
    return claims;
  }

  const config::Config config;
  const ChannelRules rules{config.channel, config.client};
  const testing::ManualClock clock{};
  KeyServer server;
  const TokenVerifier tokens{rules, clock, server};
};

}  // namespace

void fuzz_tokens(std::string_view input) {
  static const Verifier by_secret{{.hmac_secret_key = "secret"}};
  static const Verifier by_claim{
      {.hmac_secret_key = "secret", .audience = "app", .issuer = "us", .user_id_claim = "uid"}};
  static const HmacKey key{"secret"};
  require(!by_secret.verify(input), "an unsigned token is refused");

  std::string text = base64url_encode(take_part(input));
  const std::string_view claims = take_part(input);
  text.append(".").append(base64url_encode(claims));
  const auto signed_with = [&](std::string_view signature) {
    return text + '.' + base64url_encode(signature);
  };

  std::string signature = key.sign(*Algorithm::find("HS256"), text);
  for (const Verifier* verifier : {&by_secret, &by_claim}) {
    const auto accepted = verifier->verify(signed_with(signature));
    require(!accepted || *accepted == claims, "the claims are those that were signed");
  }
  signature[claims.size() % signature.size()] ^= 1;
  require(!by_secret.verify(signed_with(signature)), "a wrong signature is refused");

  if (input.empty()) return;
  static const config::Token jwks{.jwks_public_endpoint = std::string{kKeysUrl} + "{{realm}}/keys",
                                  .issuer_regex = "^(?P<realm>one|two)$"};
  Verifier by_key_set{jwks};
  by_key_set.server.keys = take_part(input);
  const auto accepted = by_key_set.verify(signed_with(input));
  require(!accepted || *accepted == claims, "the claims are those that were signed");
}

}  // namespace gyre::fuzz
