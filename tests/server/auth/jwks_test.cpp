#include <atomic>
#include <thread>
#include <vector>

#include "server/auth/jwks_cache.hpp"
#include "server/session/verify_in_turn.hpp"
#include "tests/server/auth/verifier_fixture.hpp"
#include "tests/support/manual_loops.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;
using enum TokenError::Kind;

class Jwks : public VerifierFixture {
 protected:
  Jwks() {
    settings.jwks_public_endpoint = "https://user:s3cr3t@id.test/keys?key=s3cr3t";
    settings.insecure_allow_any_audience = true;
  }

  /// `key` under this id, as a member of a key set.
  std::string jwk(const std::string& key_id) const { return key.jwk(R"("kid":")" + key_id + '"'); }

  auto connect_as(std::string_view key_id, std::string_view claims = "{}") {
    return connect(key_token(key, "ES256", claims, key_id));
  }

  void serve(const std::string& keys) {
    http.answer(HttpClient::Response{.status = 200, .body = R"({"keys":[)" + keys + "]}"});
  }

  void fail_fetch() {
    for (int i = 0; i < JwksCache::kAttempts; ++i) http.answer(HttpClient::Error{"timed out"});
  }

  void learn(const std::string& keys, std::string_view key_id) {
    const auto result = connect_as(key_id);
    serve(keys);
    ASSERT_TRUE(accepted(result));
  }

  const SigningKey key = SigningKey::ecdsa("P-256");
};

TEST_F(Jwks, OneFetchServesEveryKindOfKey) {
  const auto rsa = SigningKey::rsa();
  const auto p384 = SigningKey::ecdsa("P-384");
  const auto p521 = SigningKey::ecdsa("P-521");
  const auto ed25519 = SigningKey::ed25519();
  learn(jwk("p256") + ',' + rsa.jwk(R"("kid":"rsa","use":"sig","key_ops":["verify"])") + ',' +
            p384.jwk(R"("kid":"p384")") + ',' + p521.jwk(R"("kid":"p521")") + ',' +
            ed25519.jwk(R"("kid":"ed","alg":"EdDSA")"),
        "p256");

  for (const char* algorithm : {"RS256", "RS384", "RS512", "PS256", "PS384", "PS512"}) {
    EXPECT_TRUE(accepted(connect(key_token(rsa, algorithm, "{}", "rsa"))));
  }
  EXPECT_TRUE(accepted(connect(key_token(p384, "ES384", "{}", "p384"))));
  EXPECT_TRUE(accepted(connect(key_token(p521, "ES512", "{}", "p521"))));
  EXPECT_TRUE(accepted(connect(key_token(ed25519, "Ed25519", "{}", "ed"))));
  EXPECT_TRUE(accepted(subscribe(key_token(ed25519, "EdDSA", R"({"channel":"a"})", "ed"))));
  EXPECT_TRUE(refused(connect(key_token(SigningKey::ed25519(), "EdDSA", "{}", "ed")), invalid,
                      "the signature does not match JWKS key \"ed\""));
  EXPECT_TRUE(http.pending.empty());
}

TEST_F(Jwks, TokensThatOneFetchReleasesAreVerifiedInTurn) {
  ManualLoops loops{1, Duration{0}};
  const Loop::Scope scope{loops[0]};
  const ChannelRules rules{config.channel, config.client};
  const TokenVerifier tokens{rules, clock, http};
  const std::string token = key_token(key, "ES256", "{}", "one");
  std::vector<Async<TokenResult<ConnectionClaims>>> waiting;
  while (waiting.size() < 5) {
    waiting.push_back(verify_in_turn(loops[0], tokens, &TokenVerifier::verify_connection, token));
  }
  loops.settle();
  serve(jwk("one"));

  for (Async<TokenResult<ConnectionClaims>>& result : waiting) {
    ASSERT_TRUE(result.running());
    loops[0].turn();
    ASSERT_FALSE(result.running());
    EXPECT_TRUE(result.await_resume());
  }
}

TEST_F(Jwks, AlgorithmMustSuitTheKeyAndItsStatedOne) {
  const auto rsa = SigningKey::rsa();
  learn(jwk("both") + ',' + rsa.jwk(R"("kid":"both","alg":"RS384")"), "both");

  EXPECT_TRUE(accepted(connect(key_token(rsa, "RS384", "{}", "both"))));
  EXPECT_TRUE(refused(connect(key_token(rsa, "RS256", "{}", "both")), invalid, "\"alg\""));
  EXPECT_TRUE(refused(connect(key_token(rsa, "PS384", "{}", "both")), invalid, "\"alg\""));
  EXPECT_TRUE(refused(connect(key_token(key, "ES384", "{}", "both")), invalid, "\"alg\""));
}

TEST_F(Jwks, StaticKeysAreIgnoredAndHopelessTokensCauseNoFetch) {
  settings.ecdsa_public_key = key.public_pem();

  EXPECT_TRUE(refused(connect(hmac_token("{}")), invalid, "jwks_public_endpoint"));
  EXPECT_TRUE(refused(connect_as(""), invalid, "\"kid\" is missing"));
  EXPECT_TRUE(refused(connect_as(std::string(1025, 'k')), invalid, "\"kid\" is longer"));
  EXPECT_TRUE(http.pending.empty());

  const auto result = connect_as("a");
  serve("");
  EXPECT_TRUE(refused(result, invalid, "https://id.test/keys has no usable key"));
}

TEST_F(Jwks, ClaimsAreJudgedOnlyUnderAGoodSignature) {
  const auto honest = connect_as("a", R"({"exp":1})");
  const auto forged = connect(key_token(SigningKey::ecdsa("P-256"), "ES256", R"({"exp":1})", "a"));
  serve(jwk("a"));

  EXPECT_TRUE(refused(honest, expired, "\"exp\""));
  EXPECT_TRUE(refused(forged, invalid, "signature"));
}

TEST_F(Jwks, TokenThatExpiresWhileItsKeyIsFetchedIsExpired) {
  const auto result = connect_as("a", R"({"exp":1800000001})");
  clock.advance(1s);
  serve(jwk("a"));

  EXPECT_TRUE(refused(result, expired, "\"exp\""));
}

TEST_F(Jwks, UnusableKeysAreSkippedAndTheOthersWork) {
  const std::string modulus(344, '_');
  const std::pair<std::string, std::string> unusable[] = {
      {"enc", key.jwk(R"("kid":"enc","use":"enc")")},
      {"ops", key.jwk(R"("kid":"ops","key_ops":["encrypt"])")},
      {"own", key.jwk(R"("kid":"own","d":"AQ")")},
      {"two", key.jwk(R"("kid":"two","use":"enc","use":"sig")")},
      {"cap", key.jwk(R"("kid":"cap","D":"AQ")")},
      {"low", SigningKey::rsa(1024).jwk(R"("kid":"low")")},
      {"oct", R"({"kid":"oct","kty":"oct","k":"a2V5"})"},
      {"off", R"({"kid":"off","kty":"EC","crv":"P-256","x":"AQ","y":"AQ"})"},
      {"crv", R"({"kid":"crv","kty":"EC","crv":"P-1","x":"AQ","y":"AQ"})"},
      {"one", R"({"kid":"one","kty":"RSA","e":"AQ","n":")" + modulus + "\"}"},
      {"b64", R"({"kid":"b64","kty":"RSA","e":"AQAB","n":"!"})"},
      {"nil", R"({"kid":"nil","kty":"RSA"})"},
      {"okp", R"({"kid":"okp","kty":"OKP","crv":"Ed25519","x":"AQ"})"},
      {"typ", R"({"kid":"typ","kty":7})"},
      {"not", "null"},
  };
  std::string keys;
  std::vector<Pending<ConnectionClaims>> results;
  for (const auto& [key_id, json] : unusable) {
    keys.append(json).append(",");
    results.push_back(connect_as(key_id));
  }
  learn(keys + jwk("good"), "good");

  for (const auto& result : results) EXPECT_TRUE(refused(result, invalid, "no usable key"));
}

TEST_F(Jwks, WithdrawnKeyStopsWorkingAfterAnHourEvenInSteadyUse) {
  learn(jwk("old"), "old");
  for (const Duration pause : {Duration{30min}, Duration{30min} - 1ns}) {
    clock.advance(pause);
    EXPECT_TRUE(accepted(connect_as("old")));
  }
  EXPECT_TRUE(http.pending.empty());

  clock.advance(1ns);
  const auto result = connect_as("old");
  serve(jwk("new"));
  EXPECT_TRUE(refused(result, invalid, "\"kid\" \"old\""));
  EXPECT_TRUE(accepted(connect_as("new")));
}

TEST_F(Jwks, NewKeyIsFetchedAtOnceWhileKnownOnesDoNotWait) {
  learn(jwk("a"), "a");
  const auto result = connect_as("b");

  EXPECT_TRUE(accepted(connect_as("a")));
  serve(jwk("a") + ',' + jwk("b"));
  EXPECT_TRUE(accepted(result));
}

TEST_F(Jwks, UnknownKeyIdsCauseOneFetchInFiveSeconds) {
  const auto first = connect_as("made-up");
  serve(jwk("a"));
  EXPECT_TRUE(refused(first, invalid, "\"made-up\""));

  clock.advance(5s - 1ns);
  EXPECT_TRUE(refused(connect_as("made-up"), invalid, "\"made-up\""));
  // This one may be real, so its client must try again.
  EXPECT_TRUE(refused(connect_as("b"), unavailable, "less than 5 s ago"));
  EXPECT_TRUE(accepted(connect_as("a")));
  EXPECT_TRUE(http.pending.empty());

  clock.advance(1ns);
  learn(jwk("b"), "b");
}

TEST_F(Jwks, SecondAttemptFollowsAFailureAtOnce) {
  const auto result = connect_as("a");
  ASSERT_EQ(http.pending.size(), 1U);
  EXPECT_EQ(http.pending[0].request.url, settings.jwks_public_endpoint);
  EXPECT_EQ(http.pending[0].request.timeout, 1s);

  http.answer(HttpClient::Response{.status = 503});
  serve(jwk("a"));
  EXPECT_TRUE(accepted(result));
}

TEST_F(Jwks, EveryKindOfFailedFetchIsTemporary) {
  using Response = HttpClient::Response;
  const std::pair<HttpClient::Result, const char*> failures[] = {
      {HttpClient::Error{"timed out"}, "cannot fetch keys from https://id.test/keys: timed out"},
      {Response{.status = 404, .body = R"({"keys":[]})"}, "status 404"},
      {Response{.status = 200, .body = "<html>"}, "\"keys\""},
      {Response{.status = 200, .body = "{}"}, "\"keys\""},
      {Response{.status = 200, .body = R"({"keys":[)" + jwk("a")}, "\"keys\""},
  };
  for (const auto& [reply, cause] : failures) {
    const auto result = connect_as("a");
    http.answer(reply);
    http.answer(reply);
    EXPECT_TRUE(refused(result, unavailable, cause));

    clock.advance(5s - 1ns);
    EXPECT_TRUE(refused(connect_as("a"), unavailable, cause));
    EXPECT_TRUE(http.pending.empty());
    clock.advance(1ns);
  }
  learn(jwk("a"), "a");
}

TEST_F(Jwks, KnownKeysWorkThroughAnOutageAndAreRenewedAfterIt) {
  learn(jwk("a"), "a");
  clock.advance(1h);
  const auto first = connect_as("a");
  fail_fetch();
  EXPECT_TRUE(accepted(first));

  clock.advance(5s);
  EXPECT_TRUE(accepted(connect_as("a")));  // Without waiting for the fetch that it starts.
  serve(jwk("b"));
  EXPECT_TRUE(accepted(connect_as("b")));
  EXPECT_FALSE(accepted(connect_as("a")));
}

TEST_F(Jwks, UrlIsFetchedAsWritten) {
  for (const char* path : {"/keys/", "/a/../keys", "//keys", "/keys/?a=b", "/?next=//../", ""}) {
    settings.jwks_public_endpoint = std::string{"https://id.test"} + path;
    restart();
    const auto result = connect_as("a");
    ASSERT_EQ(http.pending.size(), 1U) << path;
    EXPECT_EQ(http.pending[0].request.url, settings.jwks_public_endpoint);
    serve(jwk("a"));
    EXPECT_TRUE(accepted(result));
  }
}

TEST_F(Jwks, PatternsMustMatchTheWholeClaim) {
  settings.insecure_allow_any_audience = false;
  settings.issuer_regex = "id/app|id/app-eu";
  settings.audience_regex = "app";

  const auto result = connect_as("a", R"({"iss":"id/app-eu","aud":["app-2","app"]})");
  serve(jwk("a"));
  EXPECT_TRUE(accepted(result));
  for (const char* claims :
       {R"({"iss":"id/app-2","aud":"app"})", R"({"iss":"x/id/app","aud":"app"})",
        R"({"iss":"id/app","aud":"app-2"})"}) {
    EXPECT_TRUE(refused(connect_as("a", claims), invalid, "must match the whole value")) << claims;
  }
}

TEST_F(Jwks, ReloadKeepsTheKeysOfAnEndpointThatStays) {
  learn(jwk("a"), "a");
  config::Client client = config.client;
  client.token.issuer = "id";
  reload(client);
  EXPECT_TRUE(accepted(connect_as("a", R"({"iss":"id"})")));
  EXPECT_TRUE(refused(connect_as("a"), invalid, "client.token.issuer"));

  // The endpoint moves to the other section, and connection tokens get a new one.
  client.subscription_token = {settings, true};
  client.token.jwks_public_endpoint = "https://other.test/keys";
  reload(client);
  EXPECT_TRUE(accepted(subscribe(key_token(key, "ES256", R"({"channel":"a"})", "a"))));
  const auto result = connect_as("a", R"({"iss":"id"})");
  serve(jwk("b"));
  EXPECT_TRUE(refused(result, invalid, "https://other.test/keys has no usable key"));
}

TEST_F(Jwks, ReloadDoesNotProlongAKey) {
  learn(jwk("old"), "old");
  clock.advance(59min);
  reload(config.client);
  clock.advance(1min);

  const auto result = connect_as("old");
  serve(jwk("new"));
  EXPECT_TRUE(refused(result, invalid, "no usable key"));
}

TEST_F(Jwks, TwoIssuersWithOneKeyIdEachHaveTheirOwnKey) {
  settings.issuer_regex = "^id/(?P<realm>red|blue)$";
  settings.jwks_public_endpoint = "https://id.test/{{realm}}/keys";
  const auto blue_key = SigningKey::ecdsa("P-256");

  const auto red = connect_as("k", R"({"iss":"id/red"})");
  const auto blue = connect(key_token(blue_key, "ES256", R"({"iss":"id/blue"})", "k"));
  ASSERT_EQ(http.pending.size(), 2U);
  EXPECT_EQ(http.pending[0].request.url, "https://id.test/red/keys");
  EXPECT_EQ(http.pending[1].request.url, "https://id.test/blue/keys");
  serve(jwk("k"));
  serve(blue_key.jwk(R"("kid":"k")"));

  EXPECT_TRUE(accepted(red));
  EXPECT_TRUE(accepted(blue));
  EXPECT_TRUE(refused(connect_as("k", R"({"iss":"id/blue"})"), invalid, "signature"));
  EXPECT_TRUE(refused(connect_as("k", R"({"iss":"id/green"})"), invalid, "issuer_regex"));
  EXPECT_TRUE(http.pending.empty());
}

TEST_F(Jwks, FirstMatchingAudienceWinsOverTheIssuerInATemplate) {
  settings.insecure_allow_any_audience = false;
  settings.issuer_regex = "(?P<zone>eu|us)-(?P<app>issuer)";
  settings.audience_regex = "^(?P<app>web|mobile)$";
  settings.jwks_public_endpoint = "https://id.test/{{zone}}?app={{app}}";

  connect_as("k", R"({"iss":"eu-issuer","aud":["other","mobile","web"]})");
  ASSERT_EQ(http.pending.size(), 1U);
  EXPECT_EQ(http.pending[0].request.url, "https://id.test/eu?app=mobile");
}

TEST_F(Jwks, UncheckedTemplateValueStaysInItsPlace) {
  settings.insecure_skip_jwks_endpoint_safety_check = true;
  settings.issuer_regex = "(?P<realm>(?s).*)";
  settings.jwks_public_endpoint = "https://id.test/{{realm}}/keys/";

  for (const char* claims : {R"({"iss":"../admin"})", R"({"iss":"."})", R"({"iss":"a/"})", "{}"}) {
    EXPECT_TRUE(refused(connect_as("k", claims), invalid, "path")) << claims;
  }
  connect_as("k", R"({"iss":"%2e?a&b#c\r\n"})");
  ASSERT_EQ(http.pending.size(), 1U);
  EXPECT_EQ(http.pending[0].request.url, "https://id.test/%252e%3Fa%26b%23c%0D%0A/keys/");
}

TEST_F(Jwks, StoppingAnswersThoseWhoWaitAndIgnoresTheLateReply) {
  const auto result = connect_as("a");
  restart();

  EXPECT_TRUE(refused(result, unavailable, "stopped"));
  serve(jwk("a"));
}

/// The cache by itself, where a look-up costs no signature.
class JwksBounds : public Jwks {
 protected:
  void find(const std::string& path) {
    cache.find("https://id.test/" + path, "a",
               [this](const JwksCache::Lookup& keys) { ++(keys ? found : refusals); });
  }

  std::atomic<std::size_t> found = 0;
  std::atomic<std::size_t> refusals = 0;
  JwksCache cache{clock, http};
};

TEST_F(JwksBounds, WaitersShareOneFetchUpToALimit) {
  for (std::size_t i = 0; i < JwksCache::kMaxWaiters; ++i) find("keys");
  EXPECT_EQ(refusals, 0U);
  find("keys");
  EXPECT_EQ(refusals, 1U);

  EXPECT_EQ(http.pending.size(), 1U);
  serve(jwk("a"));
  EXPECT_EQ(found, JwksCache::kMaxWaiters);
}

TEST_F(JwksBounds, MadeUpUrlsAreBoundedAndDoNotPushOutARealOne) {
  find("real");
  serve(jwk("a"));
  for (std::size_t i = 0; i < 2 * JwksCache::kMaxUrls; ++i) {
    find("failed" + std::to_string(i));
    fail_fetch();
  }
  for (std::size_t i = 0; i < 2 * JwksCache::kMaxUrls; ++i) find("silent" + std::to_string(i));
  EXPECT_EQ(http.pending.size(), JwksCache::kMaxUrls - 1);

  find("real");
  EXPECT_EQ(found, 2U);
}

TEST_F(JwksBounds, LookUpsThatRaceWithTheReplyAreEachAnsweredOnce) {
  find("keys");
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread{[this] {
        for (int i = 0; i < 1000; ++i) find("keys");
      }};
    }
    serve(jwk("a"));
  }
  EXPECT_EQ(found, 4001U);
  EXPECT_TRUE(http.pending.empty());
}

}  // namespace
}  // namespace gyre::testing
