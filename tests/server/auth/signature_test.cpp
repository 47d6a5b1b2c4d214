#include <stdexcept>
#include <tuple>

#include "server/auth/jwt.hpp"
#include "server/auth/keys.hpp"
#include "server/auth/token_settings.hpp"
#include "tests/server/auth/verifier_fixture.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;
using enum TokenError::Kind;
using Signatures = VerifierFixture;

TEST_F(Signatures, HmacIsCheckedWithEachDigestAndSecretsOfAnyLength) {
  for (const std::string& secret : {std::string{"k"}, std::string(300, 'k') + '\0' + 'k'}) {
    settings.hmac_secret_key = secret;
    restart();
    for (const char* algorithm : {"HS256", "HS384", "HS512"}) {
      EXPECT_TRUE(accepted(connect(hmac_token("{}", secret, algorithm))));
      EXPECT_TRUE(refused(connect(hmac_token("{}", secret + "x", algorithm)), invalid,
                          "does not match client.token.hmac_secret_key"));
    }
  }
}

TEST_F(Signatures, RsaIsCheckedWithEachDigest) {
  const auto key = SigningKey::rsa();
  const auto other = SigningKey::rsa();
  settings.rsa_public_key = key.public_pem();

  for (const char* algorithm : {"RS256", "RS384", "RS512", "PS256", "PS384", "PS512"}) {
    EXPECT_TRUE(accepted(connect(key_token(key, algorithm))));
    EXPECT_TRUE(refused(connect(key_token(other, algorithm)), invalid,
                        "does not match client.token.rsa_public_key"));
  }
}

TEST_F(Signatures, RsaPaddingIsThatOfTheHeader) {
  const auto key = SigningKey::rsa();
  settings.rsa_public_key = key.public_pem();

  for (const auto& [stated, used] : {std::pair{"RS256", "PS256"}, {"PS256", "RS256"}}) {
    const std::string text = signed_text(stated, "{}");
    const std::string token = text + '.' + base64url_encode(key.sign(used, text));
    EXPECT_TRUE(refused(connect(token), invalid, "does not match")) << stated;
  }
}

TEST_F(Signatures, KeyOfTypePssTakesOnlyPss) {
  const auto key = SigningKey::rsa_pss();
  settings.rsa_public_key = key.public_pem();

  EXPECT_TRUE(accepted(connect(key_token(key, "PS384"))));
  EXPECT_TRUE(refused(connect(key_token(key, "RS384")), invalid, "does not suit"));
}

TEST_F(Signatures, EcdsaTakesOnlyTheAlgorithmOfItsCurve) {
  for (const auto& [curve, own, foreign] : {std::tuple{"P-256", "ES256", "ES384"},
                                            {"P-384", "ES384", "ES512"},
                                            {"P-521", "ES512", "ES256"}}) {
    SCOPED_TRACE(curve);
    const auto key = SigningKey::ecdsa(curve);
    settings.ecdsa_public_key = key.public_pem();
    restart();

    EXPECT_TRUE(accepted(connect(key_token(key, own))));
    EXPECT_TRUE(refused(connect(key_token(key, foreign)), invalid, "curve"));
    EXPECT_TRUE(refused(connect(key_token(SigningKey::ecdsa(curve), own)), invalid,
                        "does not match client.token.ecdsa_public_key"));
  }
}

TEST_F(Signatures, KeysOfAllKindsWorkTogetherAndNoneSurvivesAChangedByte) {
  const auto rsa = SigningKey::rsa();
  const auto ecdsa = SigningKey::ecdsa("P-256");
  settings.rsa_public_key = rsa.certificate_pem();
  settings.ecdsa_public_key = ecdsa.certificate_pem();

  const char* claims = R"({"sub":"ann"})";
  for (const std::string& token :
       {hmac_token(claims), key_token(rsa, "RS256", claims), key_token(ecdsa, "ES256", claims)}) {
    EXPECT_TRUE(accepted(connect(token)));
    EXPECT_TRUE(refused(connect(token + "AAAA"), invalid, ""));
    for (std::size_t i = 0; i < token.size(); ++i) {
      std::string changed = token;
      changed[i] = changed[i] == 'A' ? 'B' : 'A';
      EXPECT_TRUE(refused(connect(changed), invalid, "")) << changed;
      EXPECT_TRUE(refused(connect(token.substr(0, i)), invalid, "")) << i;
    }
  }
}

TEST_F(Signatures, AlgorithmWithoutAKeyNamesTheOption) {
  const auto key = SigningKey::rsa();
  settings.hmac_secret_key.clear();

  EXPECT_TRUE(refused(connect(hmac_token("{}", "")), invalid, "client.token.hmac_secret_key"));
  EXPECT_TRUE(refused(connect(key_token(key, "RS256")), invalid, "client.token.rsa_public_key"));
  EXPECT_TRUE(refused(connect(key_token(key, "ES256")), invalid, "client.token.ecdsa_public_key"));
  EXPECT_TRUE(refused(connect(key_token(SigningKey::ed25519(), "EdDSA")), invalid,
                      "client.token.jwks_public_endpoint"));
}

TEST_F(Signatures, PublicKeyIsNeverUsedAsASecret) {
  settings.rsa_public_key = SigningKey::rsa().public_pem();
  EXPECT_TRUE(refused(connect(hmac_token("{}", settings.rsa_public_key)), invalid, "signature"));
}

TEST_F(Signatures, OtherAlgorithmsAreInvalid) {
  for (const char* algorithm : {"none", "None", "", "hs256", "ps256", "HS1"}) {
    EXPECT_TRUE(refused(connect(signed_text(algorithm, "{}") + '.'), invalid, "\"alg\""));
    EXPECT_TRUE(refused(connect(hmac_token("{}", kSecret, algorithm)), invalid, "\"alg\""));
  }
}

TEST_F(Signatures, ForgedTokenIsInvalidWhateverElseIsWrongWithIt) {
  for (const char* claims : {R"({"exp":1})", R"({"channels":["x:a"]})", R"({"b64info":"!"})"}) {
    EXPECT_TRUE(refused(connect(hmac_token(claims, "guess")), invalid, "signature")) << claims;
  }
}

TEST_F(Signatures, SkippingThemSkipsNothingElse) {
  config.client.insecure_skip_token_signature_verify = true;

  EXPECT_TRUE(accepted(connect(signed_text("none", "{}") + '.')));
  EXPECT_TRUE(accepted(connect(hmac_token("{}", "guess"))));
  EXPECT_TRUE(refused(connect(hmac_token(R"({"exp":1})", "guess")), expired, "\"exp\""));
}

TEST_F(Signatures, PreviousSecretWorksThroughItsLastSecond) {
  const std::string old_token = hmac_token(R"({"iat":1})", "old s3cr3t");
  settings.hmac_previous_secret_key = "old s3cr3t";
  settings.hmac_previous_secret_key_valid_until = ManualClock::kStartUnixSeconds + 10;

  clock.advance(11s - 1ms);
  EXPECT_TRUE(accepted(connect(old_token)));
  clock.advance(1ms);
  EXPECT_TRUE(refused(connect(old_token), invalid, "hmac_previous_secret_key_valid_until"));
  EXPECT_TRUE(accepted(connect(hmac_token("{}"))));

  settings.hmac_previous_secret_key_valid_until = 0;
  restart();
  EXPECT_TRUE(accepted(connect(old_token)));
  EXPECT_TRUE(refused(connect(hmac_token("{}", "guess")), invalid, "signature"));
}

TEST_F(Signatures, SubscriptionTokensInheritNothingOnceTheyHaveTheirOwnSettings) {
  const char* claims = R"({"channel":"a","sub":"ann","uid":"7"})";
  settings.user_id_claim = "uid";
  config.client.subscription_token.hmac_secret_key = "own s3cr3t";
  EXPECT_EQ(claims_of(subscribe(hmac_token(claims))).user, "7");

  config.client.subscription_token.enabled = true;
  settings.audience = settings.issuer = "connections";
  restart();

  EXPECT_EQ(claims_of(subscribe(hmac_token(claims, "own s3cr3t"))).user, "ann");
  EXPECT_TRUE(
      refused(subscribe(hmac_token(claims)), invalid, "client.subscription_token.hmac_secret_key"));
  EXPECT_TRUE(refused(connect(hmac_token("{}", "own s3cr3t")), invalid, "client.token.hmac"));
}

TEST(TokenSigner, SignsAsAnyHs256LibraryDoes) {
  const std::string text = base64url_encode(R"({"alg":"HS256","typ":"JWT"})") + ".e30";
  EXPECT_EQ(sign_token("{}", "key"), text + '.' + base64url_encode(hmac("HS256", "key", text)));
}

class TokenConfig : public VerifierFixture {
 protected:
  std::string errors() const { return describe(check_token_config(config.client).errors); }
  std::string warnings() const { return describe(check_token_config(config.client).warnings); }

 private:
  static std::string describe(const std::vector<TokenConfigProblem>& problems) {
    std::string text;
    for (const auto& [key, problem, remedy] : problems) {
      EXPECT_NE(remedy, "");
      text.append(key).append(": ").append(problem).append("\n");
    }
    return text;
  }
};

TEST_F(TokenConfig, UnusableKeyStopsTheStart) {
  const auto rsa = SigningKey::rsa();
  for (const auto& [pem, problem] : {std::pair<std::string, const char*>{"/etc/key.pem", "not PEM"},
                                     {rsa.pkcs1_pem(), "SubjectPublicKeyInfo"},
                                     {rsa.private_pem(), "SubjectPublicKeyInfo"},
                                     {SigningKey::rsa(1024).public_pem(), "shorter than 2048 bits"},
                                     {SigningKey::ecdsa("P-256").public_pem(), "not an RSA key"}}) {
    settings.rsa_public_key = pem;
    EXPECT_TRUE(mentions(errors(), "client.token.rsa_public_key: "));
    EXPECT_TRUE(mentions(errors(), problem));
    EXPECT_THROW(connect(hmac_token("{}")), std::invalid_argument);
  }

  settings.ecdsa_public_key = SigningKey::ecdsa("secp256k1").public_pem();
  EXPECT_TRUE(mentions(errors(), "client.token.ecdsa_public_key: its curve"));
}

TEST(RsaKeys, ThoseWithWhichOpenSslVerifiesNothingAreRefused) {
  const auto problem = [](const std::string& modulus, const std::string& exponent) {
    const PublicKey::Parsed key = PublicKey::from_rsa(modulus, exponent);
    return key ? "" : key.error();
  };
  const auto ones = [](std::size_t bits) { return std::string(bits / 8, '\xFF'); };

  EXPECT_EQ(problem(ones(16384), ones(64)), "");
  EXPECT_EQ(problem(ones(16392), ones(16)), "it is longer than 16384 bits");
  EXPECT_EQ(problem(ones(3072), ones(72)), "");
  EXPECT_EQ(problem(ones(3080), ones(72)), "its exponent is too large");
  EXPECT_EQ(problem(ones(2048), ones(2048)), "its exponent is too large");
  EXPECT_EQ(problem(ones(2040) + '\x02', ones(16)), "its modulus is even");
}

TEST_F(TokenConfig, ListsEveryErrorOfTheSectionsInUse) {
  config.client.subscription_token.issuer_regex = "(";
  EXPECT_EQ(errors() + warnings(), "");

  config.client.subscription_token.enabled = true;
  settings.audience = settings.audience_regex = "a";
  EXPECT_TRUE(mentions(errors(), "client.subscription_token.issuer_regex: "));
  EXPECT_TRUE(mentions(errors(), "client.token.audience_regex: client.token.audience is set too"));
}

TEST_F(TokenConfig, EndpointIsAnHttpUrlWithAFixedHost) {
  for (const char* endpoint :
       {"id.test/keys", "ftp://id.test/keys", "https://{{realm}}.test/keys",
        "https://id.test{{realm}}/keys", "https://id.test/{{realm", "https://id.test/{realm}}"}) {
    settings.jwks_public_endpoint = endpoint;
    EXPECT_TRUE(mentions(errors(), "jwks_public_endpoint: it is not a usable URL")) << endpoint;
  }
}

TEST_F(TokenConfig, ReportsEndpointSettingsThatCannotHaveBeenMeant) {
  settings.jwks_public_endpoint = "https://id.test/{{realm}}/keys/";
  settings.audience = "app";

  EXPECT_EQ(errors(), "client.token.jwks_public_endpoint: {{realm}} is always empty\n");
  EXPECT_TRUE(mentions(warnings(), "ignored"));
}

TEST_F(TokenConfig, EndpointNeedsAnAudienceOrAnIssuerInItsOwnSection) {
  const config::Token bare{.jwks_public_endpoint = "https://id.test/keys/"};
  for (const auto option : {&config::Token::audience, &config::Token::audience_regex,
                            &config::Token::issuer, &config::Token::issuer_regex}) {
    settings = bare;
    EXPECT_TRUE(mentions(errors(), "client.token.jwks_public_endpoint: no audience or issuer"));
    settings.*option = "app";
    EXPECT_EQ(errors() + warnings(), "");
  }

  config.client.subscription_token = {bare, true};
  EXPECT_TRUE(mentions(errors(), "client.subscription_token.jwks_public_endpoint: no audience"));
  config.client.subscription_token.insecure_allow_any_audience = true;
  EXPECT_EQ(errors(), "");
  config.client.subscription_token.audience = "app";
  EXPECT_TRUE(mentions(errors(), "insecure_allow_any_audience: an audience is set too"));
}

TEST_F(TokenConfig, PatternThatMatchesAnyNameDoesNotCount) {
  for (const char* pattern : {".*", "^.+$", R"(\w+)", "https://.*", "https://[^/]+/", "app|"}) {
    settings = {.jwks_public_endpoint = "https://id.test/keys", .issuer_regex = pattern};
    EXPECT_TRUE(mentions(errors(), "client.token.issuer_regex: it matches any name")) << pattern;
    std::swap(settings.issuer_regex, settings.audience_regex);
    EXPECT_TRUE(mentions(errors(), "client.token.audience_regex: it matches any name")) << pattern;
    settings.issuer = "id";
    EXPECT_EQ(errors(), "") << pattern;
  }
}

TEST_F(TokenConfig, PatternForAPrefixOrASuffixMustSaySoWithAnEndpoint) {
  settings = {.audience_regex = "-app$", .issuer_regex = "^id/"};
  EXPECT_EQ(errors(), "");
  settings.jwks_public_endpoint = "https://id.test/keys";
  EXPECT_TRUE(mentions(errors(), "client.token.audience_regex: it is anchored at one end only"));
  EXPECT_TRUE(mentions(errors(), "client.token.issuer_regex: it is anchored at one end only"));

  settings.audience_regex.clear();
  for (const char* pattern : {"^id/.*", ".*-app$", "^id$", "(?i)^id$", R"(\Aid$)", R"(^id\z)"}) {
    settings.issuer_regex = pattern;
    EXPECT_EQ(errors(), "") << pattern;
  }
}

TEST_F(TokenConfig, TemplateTakesOnlyAChoiceOfLiterals) {
  settings = {.jwks_public_endpoint = "https://id.test/{{realm}}/keys"};
  for (const char* pattern : {R"(^id\.test/(?P<realm>red|blue)$)", R"(.*/(?P<realm>a(?:b|c)\[))"}) {
    settings.issuer_regex = pattern;
    EXPECT_EQ(errors() + warnings(), "") << pattern;
  }

  for (const char* pattern : {"id/(?P<realm>.+)", "id/(?P<realm>a*)", "(?P<realm>(a|b)|.)",
                              R"((?P<realm>\C))", R"(\d(?P<realm>a))", "[ab](?P<realm>a)"}) {
    SCOPED_TRACE(pattern);
    settings.issuer_regex = settings.audience_regex = pattern;
    settings.insecure_skip_jwks_endpoint_safety_check = false;
    EXPECT_TRUE(mentions(errors(), "client.token.issuer_regex: "));
    EXPECT_TRUE(mentions(errors(), "client.token.audience_regex: "));

    settings.insecure_skip_jwks_endpoint_safety_check = true;
    EXPECT_EQ(errors(), "");
    EXPECT_TRUE(mentions(warnings(), "steer"));
  }

  settings = {.jwks_public_endpoint = "https://id.test/keys", .issuer_regex = "id/(?P<realm>.+)"};
  EXPECT_EQ(errors() + warnings(), "");
}

}  // namespace
}  // namespace gyre::testing
