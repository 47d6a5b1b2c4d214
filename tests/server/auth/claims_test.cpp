#include <random>

#include "tests/server/auth/verifier_fixture.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;
using enum TokenError::Kind;

static_assert(ManualClock::kStartUnixSeconds == 1'800'000'000);

class Claims : public VerifierFixture {
 protected:
  auto connection(std::string_view claims) { return connect(hmac_token(claims)); }
  auto subscription(std::string_view claims) { return subscribe(hmac_token(claims)); }
};

TEST_F(Claims, TokenIsThreePartsOfUnpaddedBase64url) {
  const std::string token = hmac_token("{}");
  for (const std::string& text : {std::string{}, std::string{"a.b"}, token + ".e30", token + "=",
                                  " " + token, "Bearer " + token, "\n" + token, token + "\nAA"}) {
    EXPECT_TRUE(refused(connect(text), invalid, "not a JWT")) << text;
  }
  EXPECT_TRUE(accepted(connect(token + "\r\n")));
}

TEST_F(Claims, HeaderFollowsRfc7515) {
  const auto with_header = [&](std::string_view header) {
    const std::string text = base64url_encode(header) + ".e30";
    return connect(text + '.' + base64url_encode(hmac("HS256", kSecret, text)));
  };
  for (const auto& [header, cause] : {std::pair{"[]", "JSON object"},
                                      {"null", "JSON object"},
                                      {"{\"alg\":\"HS256\",\"x\":\"\xff\"}", "UTF-8"},
                                      {R"({"ALG":"HS256"})", R"(header "alg")"},
                                      {R"({"alg":"none","alg":"HS256"})", R"("alg" occurs twice)"},
                                      {R"({"alg":"HS256","kid":1})", R"("kid" is malformed)"},
                                      {R"({"alg":"HS256","crit":["b64"],"b64":false})", "crit"},
                                      {R"({"alg":"HS256","crit":[]})", "crit"},
                                      {R"({"alg":"HS256","enc":"A128GCM"})", "encrypted"}}) {
    EXPECT_TRUE(refused(with_header(header), invalid, cause)) << header;
  }
  // Common libraries write "cty":"JWT" on tokens that are not nested.
  for (const char* header : {R"({"alg":"HS256","ALG":"none","Crit":1})",
                             R"({"alg":"HS256","typ":"at+jwt","cty":"JWT","kid":null})",
                             "{\"typ\":\"JWT\",\r\n \"alg\":\"HS256\"}"}) {
    EXPECT_TRUE(accepted(with_header(header))) << header;
  }
}

TEST_F(Claims, AreOneJsonObject) {
  for (const char* claims : {"", "[]", "null", "{", "{}{}", "\"ann\"", "{\"sub\":\"\xff\"}"}) {
    EXPECT_TRUE(refused(connection(claims), invalid, "JSON object")) << claims;
  }
}

TEST_F(Claims, OfTheWrongTypeAreInvalidAndNamed) {
  const auto with = [](const std::string& name, const std::string& value) {
    return "{\"" + name + "\":" + value + "}";
  };
  for (const auto& [name, value] : {std::pair{"sub", "42"},
                                    {"exp", "true"},
                                    {"exp", "\"soon\""},
                                    {"exp", "\"1900000000\""},
                                    {"exp", "null"},
                                    {"nbf", "null"},
                                    {"iat", "\"1\""},
                                    {"nbf", "[]"},
                                    {"iat", "{}"},
                                    {"jti", "1"},
                                    {"iss", "1"},
                                    {"aud", "1"},
                                    {"aud", "[1]"},
                                    {"channel", "1"},
                                    {"expire_at", "1.5"},
                                    {"expire_at", "\"1\""},
                                    {"b64info", "1"}}) {
    const std::string named = "claim \"" + std::string{name} + "\" is malformed";
    EXPECT_TRUE(refused(connection(with(name, value)), invalid, named));
    EXPECT_TRUE(refused(subscription(with(name, value)), invalid, named));
  }
  EXPECT_TRUE(refused(connection(with("channels", "\"a\"")), invalid, "\"channels\""));
  EXPECT_TRUE(refused(connection(with("subs", R"({"a":{"b64data":1}})")), invalid, "\"subs\""));
  EXPECT_TRUE(refused(subscription(with("client", "1")), invalid, "\"client\""));
  EXPECT_TRUE(refused(subscription(with("override", R"({"presence":true})")), invalid, "override"));
}

TEST_F(Claims, NamesAreCaseSensitiveAtEveryLevel) {
  EXPECT_EQ(claims_of(connection(R"({"sub":"a","SUB":"admin"})")).user, "a");
  EXPECT_EQ(claims_of(connection(R"({"\u0073ub":"a"})")).user, "a");
  EXPECT_TRUE(refused(connection(R"({"exp":1,"Exp":1900000000})"), expired, "\"exp\""));
  EXPECT_TRUE(accepted(connection(R"({"exp":1900000000,"Exp":1})")));
  EXPECT_TRUE(claims_of(connection(R"({"Channels":["a"],"SUBS":{"b":{}}})")).subscriptions.empty());

  const char* nested = R"({"subs":{"a":{"Info":1,"override":{"Presence":{"value":true},
                                                            "join_leave":{"VALUE":true}}}}})";
  EXPECT_EQ(claims_of(connection(nested)).subscriptions.at("a"),
            (SubscriptionGrant{.override = {.join_leave = false}}));
}

TEST_F(Claims, LimitGivenOnlyInAnotherCaseIsNotDroppedSilently) {
  EXPECT_TRUE(refused(connection(R"({"Exp":1})"), invalid, R"(issue it as "exp")"));
  EXPECT_TRUE(refused(connection(R"({"NBF":1900000000})"), invalid, R"(issue it as "nbf")"));
  EXPECT_TRUE(refused(connection(R"({"Expire_At":1})"), invalid, R"(issue it as "expire_at")"));
  EXPECT_TRUE(refused(connection(R"({"subs":{"a":{"EXPIRE_AT":1}}})"), invalid, "issue it as"));
  EXPECT_TRUE(refused(connection(R"({"Channel":"a"})"), invalid, R"(issue it as "channel")"));
  EXPECT_TRUE(refused(subscription(R"({"channel":"a","Client":"c"})"), invalid, "\"client\""));
  EXPECT_TRUE(refused(connection(R"({"Sub":"ann"})"), invalid, R"(issue it as "sub")"));
  EXPECT_TRUE(refused(connection(R"({"JTI":"id"})"), invalid, R"(issue it as "jti")"));
  EXPECT_TRUE(accepted(connection(R"({"Client":"web","Channel":"","Exp":null})")));
}

TEST_F(Claims, NoNameOccursTwice) {
  for (const auto& [claims, name] :
       {std::pair{R"({"sub":"a","sub":"admin"})", R"(claim "sub")"},
        {R"({"sub":"a","\u0073ub":"admin"})", R"(claim "sub")"},
        {R"({"role":1,"role":1})", R"(claim "role")"},
        {R"({"subs":{"a":{},"a":{}}})", R"(claim "subs"."a")"},
        {R"({"subs":{"a":{"override":{"presence":{},"presence":{}}}}})",
         R"("override"."presence")"}}) {
    EXPECT_TRUE(refused(connection(claims), invalid, std::string{name} + " occurs twice"))
        << claims;
  }
  EXPECT_TRUE(accepted(connection(R"({"info":{"a":1,"a":2}})")));
}

TEST_F(Claims, RestrictionThatIsNotEnforcedRefusesTheToken) {
  for (const auto& [claims, cause] :
       {std::pair{R"({"server_tags_filter":{"key":"a","cmp":"ex"}})", "put it in an entry of subs"},
        {R"({"Server_Tags_Filter":{}})", "put it in an entry of subs"},
        {R"({"subs":{"a":{"Server_Tags_Filter":{}}}})", "names are case-sensitive"},
        {R"({"subs":{"b":{"server_tags_filter":{}}}})", R"("b"."server_tags_filter" is malformed)"},
        {R"({"cnf":{"jkt":"thumbprint"}})", "is a restriction that Gyre does not enforce"}}) {
    EXPECT_TRUE(refused(connection(claims), invalid, cause)) << claims;
  }
  EXPECT_TRUE(refused(subscription(R"({"channel":"a","Server_tags_filter":{}})"), invalid,
                      "names are case-sensitive"));

  EXPECT_TRUE(accepted(connection(R"({"caps":[{"channels":["a"],"allow":["sub"]}],
      "subs":{"a":{"server_tags_filter":null}},"meta":{"server_tags_filter":1}})")));
  EXPECT_TRUE(
      accepted(subscription(R"({"channel":"a","allow":["pub"],"server_tags_filter":null})")));
}

TEST_F(Claims, NameThatHasLostCharactersIsRefused) {
  for (const char* claims : {R"({"sub":"a\ud800"})", R"({"sub":"a\udc00"})", R"({"sub":"a\ufffd"})",
                             R"({"channels":["a\ud800"]})", R"({"subs":{"a\ud800":{}}})"}) {
    EXPECT_TRUE(refused(connection(claims), invalid, "lone surrogate")) << claims;
  }
  EXPECT_TRUE(refused(subscription(R"({"channel":"a\ud800"})"), invalid, "lone surrogate"));
  EXPECT_EQ(claims_of(connection(R"({"sub":"\ud83d\ude00","info":"\ud83d"})")).user, "😀");

  settings.user_id_claim = "uid";
  EXPECT_TRUE(refused(connection(R"({"uid":"a\ud800"})"), invalid, "lone surrogate"));
}

TEST_F(Claims, EntryOfSubsHasAnEndOfItsOwn) {
  const char* claims = R"({"exp":1900000000,"subs":{"a":{"expire_at":1800000001},"b":{}}})";
  const auto subscriptions = claims_of(connection(claims)).subscriptions;
  EXPECT_EQ(subscriptions.at("a").expire_at, 1'800'000'001);
  EXPECT_EQ(subscriptions.at("b").expire_at, 0);

  clock.advance(1s);
  EXPECT_TRUE(refused(connection(claims), expired, R"("a"."expire_at")"));
}

TEST_F(Claims, UnknownOnesAreIgnored) {
  const char* json = R"({"sub":"ann","jti":"id","iat":7.9,"roles":[{"sub":1}],"iss":null})";
  const ConnectionClaims claims = claims_of(connection(json));

  EXPECT_EQ(claims.user, "ann");
  EXPECT_EQ(claims.jti, "id");
  EXPECT_EQ(claims.iat, 7);
  EXPECT_EQ(claims.raw, json);
}

TEST_F(Claims, ExpAndNbfHaveNoLeeway) {
  const char* claims = R"({"nbf":1800000001,"exp":1800000002.5})";

  clock.advance(999ms);
  EXPECT_TRUE(refused(connection(claims), expired, "\"nbf\""));
  clock.advance(1ms);
  EXPECT_TRUE(accepted(connection(claims)));
  clock.advance(1499ms);
  EXPECT_TRUE(accepted(connection(claims)));
  clock.advance(1ms);
  EXPECT_TRUE(refused(connection(claims), expired, "\"exp\""));
}

TEST_F(Claims, ExtremeTimesMeanWhatTheySay) {
  for (const char* claims :
       {R"({"exp":0})", R"({"exp":-1e300})", R"({"nbf":1e300})", R"({"exp":1,"expire_at":0})"}) {
    EXPECT_TRUE(refused(connection(claims), expired, "")) << claims;
  }
  EXPECT_GT(claims_of(connection(R"({"exp":1e300})")).expire_at, ManualClock::kStartUnixSeconds);
}

TEST_F(Claims, ExpireAtReplacesExpAsTheEndOfTheConnection) {
  const auto end_of = [&](const char* claims) { return claims_of(connection(claims)).expire_at; };

  EXPECT_EQ(end_of("{}"), 0);
  EXPECT_EQ(end_of(R"({"exp":1800000060})"), 1'800'000'060);
  EXPECT_EQ(end_of(R"({"exp":1800000060,"expire_at":null})"), 1'800'000'060);
  EXPECT_EQ(end_of(R"({"exp":1800000060,"expire_at":5})"), 5);
  EXPECT_EQ(end_of(R"({"exp":1800000060,"expire_at":0})"), 0);
  EXPECT_EQ(end_of(R"({"exp":1800000060,"expire_at":-1})"), 0);
}

TEST_F(Claims, UserIdClaimIsExactAndHasNoFallback) {
  settings.user_id_claim = "uid";
  const auto user_of = [&](const char* claims) { return claims_of(connection(claims)).user; };

  EXPECT_EQ(user_of(R"({"sub":"ann","uid":"bob"})"), "bob");
  EXPECT_EQ(user_of(R"({"sub":"ann","UID":"bob","nested":{"uid":"eve"}})"), "");
  EXPECT_EQ(user_of(R"({"uid":null})"), "");
  EXPECT_EQ(user_of(R"({"uid":9007199254740993})"), "9007199254740993");
  EXPECT_EQ(user_of(R"({"uid":1.5e3})"), "1500");
  for (const char* claims : {R"({"uid":false})", R"({"uid":[]})", R"({"uid":{}})"}) {
    EXPECT_TRUE(refused(connection(claims), invalid, R"(claim "uid" is malformed)")) << claims;
  }
}

TEST_F(Claims, AudienceEqualsAudOrOneOfItsItems) {
  settings.audience = "gyre";

  EXPECT_TRUE(accepted(connection(R"({"aud":"gyre"})")));
  EXPECT_TRUE(accepted(connection(R"({"aud":["web","gyre"]})")));
  EXPECT_TRUE(refused(connection(R"({"aud":["web","Gyre"]})"), invalid,
                      R"(claim "aud" is "web, Gyre", which does not match client.token.audience)"));
  EXPECT_TRUE(refused(connection(R"({"exp":1})"), invalid, R"(claim "aud" is missing)"));
}

TEST_F(Claims, TokenWithAnAudienceNeedsSettingsThatExpectIt) {
  const char* claims = R"({"aud":["mail"],"iss":"id"})";
  EXPECT_TRUE(refused(connection(claims), invalid, R"(add client.token.audience: "mail")"));
  EXPECT_TRUE(accepted(connection(R"({"aud":"","iss":"id"})")));

  settings.issuer = "id";
  restart();
  EXPECT_TRUE(accepted(connection(claims)));

  settings.issuer.clear();
  settings.insecure_allow_any_audience = true;
  restart();
  EXPECT_TRUE(accepted(connection(claims)));
}

TEST_F(Claims, IssuerEqualsIss) {
  settings.issuer = "id";

  EXPECT_TRUE(accepted(connection(R"({"iss":"id"})")));
  EXPECT_TRUE(refused(connection(R"({"iss":"id2"})"), invalid, "client.token.issuer"));
  EXPECT_TRUE(refused(subscription(R"({"channel":"a"})"), invalid, R"(claim "iss" is missing)"));
}

TEST_F(Claims, WithStaticKeysPatternsAreSearches) {
  settings.issuer_regex = "red|blue";
  settings.audience_regex = "^gyre";

  EXPECT_TRUE(accepted(connection(R"({"iss":"a/blue/b","aud":["web","gyre-1"]})")));
  EXPECT_TRUE(refused(connection(R"({"iss":"green","aud":"gyre"})"), invalid, "issuer_regex"));
  EXPECT_TRUE(refused(connection(R"({"iss":"red","aud":"a-gyre"})"), invalid, "audience_regex"));
  EXPECT_TRUE(refused(connection(R"({"iss":"red"})"), invalid, "audience_regex"));
}

TEST_F(Claims, QuotedInAReasonAreShortAndPrintable) {
  settings.issuer = "id";
  const auto result = connection(R"({"iss":"a\n\u001b[2J)" + std::string(5000, 'x') + "\"}");

  ASSERT_TRUE(refused(result, invalid, "\"a??[2Jxxx"));
  EXPECT_LT((*result)->error().reason.size(), 250U);
}

TEST_F(Claims, OneKindOfTokenDoesNotPassForTheOther) {
  EXPECT_TRUE(refused(connection(R"({"channel":"a","exp":1})"), invalid, "\"channel\""));
  EXPECT_TRUE(accepted(connection(R"({"channel":""})")));
  EXPECT_TRUE(refused(subscription("{}"), invalid, "\"channel\""));
  EXPECT_TRUE(refused(subscription(R"({"exp":1})"), expired, "\"exp\""));
}

TEST_F(Claims, ChannelsNeedAKnownNamespaceAndNothingMore) {
  EXPECT_TRUE(refused(connection(R"({"channels":["a","x:a"]})"), unknown_channel, "\"x:a\""));
  EXPECT_TRUE(refused(connection(R"({"subs":{"x:a":{}}})"), unknown_channel, "channel.namespaces"));
  EXPECT_TRUE(refused(subscription(R"({"channel":"x:a"})"), unknown_channel, "\"x:a\""));
  EXPECT_TRUE(accepted(connection(R"({"channels":["$chat:é#bob"]})")));
}

TEST_F(Claims, InfoAndMetaKeepTheirBytesAndBase64Wins) {
  const auto claims = claims_of(connection(R"({"info":{"b": 1e999,"a":2},"meta":[ 1 ]})"));
  EXPECT_EQ(claims.info, R"({"b": 1e999,"a":2})");
  EXPECT_EQ(claims.meta, "[ 1 ]");

  EXPECT_EQ(claims_of(connection(R"({"b64info":"/w==\n","info":1})")).info, "\xff");
  EXPECT_EQ(claims_of(connection(R"({"b64info":"","info":1})")).info, "1");
  EXPECT_TRUE(refused(connection(R"({"b64info":"/w"})"), unavailable, "\"b64info\""));
}

TEST_F(Claims, SubsReplaceChannelsUnlessEmpty) {
  using Subscriptions = decltype(ConnectionClaims::subscriptions);
  const auto of = [&](const char* claims) { return claims_of(connection(claims)).subscriptions; };

  EXPECT_EQ(of(R"({"channels":["a","b","a"],"subs":{}})"), (Subscriptions{{"a", {}}, {"b", {}}}));
  EXPECT_EQ(of(R"({"channels":["x:a"],"subs":{
                "b":{"info":1,"data":2,"b64data":"Mw==","override":{"presence":{"value":true}}},
                "c":null}})"),
            (Subscriptions{{"b", {.info = "1", .data = "3", .override = {.presence = true}}},
                           {"c", {}}}));
  EXPECT_TRUE(refused(connection(R"({"subs":{"a":{"b64data":"!"}}})"), invalid, "\"b64data\""));
}

TEST_F(Claims, OfASubscriptionAreAllRead) {
  const SubscriptionClaims claims = claims_of(subscription(R"({
    "channel":"$chat:a", "sub":"ann", "client":"c1", "exp":1800000060, "expire_at":1800000090,
    "info":0, "b64info":"MQ==", "data":{"a":1},
    "override":{"presence":null, "join_leave":{}, "force_push_join_leave":{"value":true},
                "force_recovery":{"value":false}, "force_positioning":{"value":true}}})"));

  EXPECT_EQ(claims.channel, "$chat:a");
  EXPECT_EQ(claims.user, "ann");
  EXPECT_EQ(claims.client, "c1");
  EXPECT_EQ(claims.grant,
            (SubscriptionGrant{.info = "1",
                               .data = R"({"a":1})",
                               .expire_at = 1'800'000'090,
                               .override = {std::nullopt, false, true, false, true}}));
  EXPECT_TRUE(refused(subscription(R"({"channel":"a","b64info":"!"})"), invalid, "\"b64info\""));
}

TEST_F(Claims, DamagedAnywhereCompleteAtOnceAndLeakNoSecret) {
  settings.user_id_claim = "uid";
  const std::string whole = R"({"uid":1.5,"aud":["a"],"exp":1800000060,"channels":["chat:a"],)"
                            R"("subs":{"b":{"b64info":"MQ==","override":{"presence":{}}}}})";
  std::mt19937 random{1};
  for (int round = 0; round < 2000; ++round) {
    std::string claims = whole;
    for (int edit = 0; edit <= round % 3; ++edit) {
      const char byte =
          round % 2 == 0 ? whole[random() % whole.size()] : static_cast<char>(random());
      claims[random() % claims.size()] = byte;
    }
    ASSERT_TRUE(connection(claims)->has_value()) << claims;
    ASSERT_TRUE(subscription(claims)->has_value()) << claims;
  }
}

}  // namespace
}  // namespace gyre::testing
