#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <gtest/gtest.h>

#include "config/config.hpp"
#include "server/auth/channel_rules.hpp"
#include "server/auth/token_verifier.hpp"
#include "server/http_client/client.hpp"
#include "tests/support/manual_clock.hpp"
#include "tests/support/mentions.hpp"
#include "tests/support/signing_key.hpp"
#include "util/base64.hpp"

namespace gyre::testing {

/// Holds each call until the test answers it.
class ScriptedHttpClient final : public HttpClient {
 public:
  struct Call {
    Request request;
    Completion<Result> done;
  };

  void send(Request request, Completion<Result> done) override {
    pending.push_back({std::move(request), std::move(done)});
  }

  /// Ends the oldest call.
  void answer(Result result) {
    ASSERT_FALSE(pending.empty()) << "nothing is being fetched";
    const Call call = std::move(pending.front());
    pending.pop_front();
    call.done(std::move(result));
  }

  std::deque<Call> pending;
};

/// The first two parts of a token.
inline std::string signed_text(std::string_view algorithm, std::string_view claims,
                               std::string_view key_id = {}) {
  std::string header = R"({"alg":")" + std::string{algorithm};
  if (!key_id.empty()) header.append(R"(","kid":")").append(key_id);
  return base64url_encode(header + "\"}") + '.' + base64url_encode(claims);
}

inline std::string key_token(const SigningKey& key, std::string_view algorithm,
                             std::string_view claims = "{}", std::string_view key_id = {}) {
  const std::string text = signed_text(algorithm, claims, key_id);
  return text + '.' + base64url_encode(key.sign(algorithm, text));
}

/// Every secret in these tests contains this, and no reason may.
inline constexpr std::string_view kSecret = "s3cr3t";

inline std::string hmac_token(std::string_view claims, std::string_view secret = kSecret,
                              std::string_view algorithm = "HS256") {
  const std::string text = signed_text(algorithm, claims);
  return text + '.' + base64url_encode(hmac(algorithm, secret, text));
}

/// A verifier that is made on first use, from `config` as the test has left it.
class VerifierFixture : public ::testing::Test {
 protected:
  /// Empty until the verification completes.
  template <class Claims>
  using Pending = std::shared_ptr<std::optional<TokenResult<Claims>>>;

  VerifierFixture() { settings.hmac_secret_key = kSecret; }

  Pending<ConnectionClaims> connect(const std::string& token) {
    return start<ConnectionClaims>(&TokenVerifier::verify_connection, token);
  }
  Pending<SubscriptionClaims> subscribe(const std::string& token) {
    return start<SubscriptionClaims>(&TokenVerifier::verify_subscription, token);
  }

  /// Has the next verification read `config` again.
  void restart() { verifier_.reset(); }

  /// Replaces the verifier with a successor that has these client options.
  void reload(config::Client client) {
    const ChannelRules& rules =
        reloads_.emplace_back(config::Config{.client = std::move(client)}).rules;
    verifier_ = std::make_unique<TokenVerifier>(rules, clock, http, verifier_.get());
  }

  config::Config config{.channel = {.namespaces = {{.name = "chat"}}}};
  config::Token& settings = config.client.token;
  ManualClock clock;
  ScriptedHttpClient http;

 private:
  struct Reload {
    explicit Reload(config::Config values) : config{std::move(values)} {}

    config::Config config;
    ChannelRules rules{config.channel, config.client};
  };

  template <class Claims>
  Pending<Claims> start(auto verify, const std::string& token) {
    if (!verifier_) verifier_ = std::make_unique<TokenVerifier>(rules_, clock, http);
    auto pending = std::make_shared<typename Pending<Claims>::element_type>();
    ((*verifier_).*verify)(token,
                           [pending, token](TokenResult<Claims> result) {
                             EXPECT_FALSE(pending->has_value()) << "completed twice";
                             if (!result) expect_no_secret_in(result.error().reason, token);
                             pending->emplace(std::move(result));
                           },
                           {});
    return pending;
  }

  static void expect_no_secret_in(const std::string& reason, const std::string& token) {
    EXPECT_FALSE(mentions(reason, kSecret)) << reason;
    const std::string signature = token.substr(token.rfind('.') + 1);
    EXPECT_FALSE(signature.size() > 8 && mentions(reason, signature)) << reason;
    for (const char c : reason) EXPECT_TRUE(c >= ' ' && c <= '~') << reason;
  }

  ChannelRules rules_{config.channel, config.client};
  std::deque<Reload> reloads_;
  std::unique_ptr<TokenVerifier> verifier_;
};

::testing::AssertionResult accepted(const auto& pending) {
  if (!*pending) return ::testing::AssertionFailure() << "it is still waiting";
  if (**pending) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << (*pending)->error().reason;
}

/// Whether it is refused in that way, for a reason that mentions `cause`.
::testing::AssertionResult refused(const auto& pending, TokenError::Kind kind,
                                   std::string_view cause) {
  if (!*pending) return ::testing::AssertionFailure() << "it is still waiting";
  if (**pending) return ::testing::AssertionFailure() << "it is accepted";
  const TokenError& refusal = (*pending)->error();
  if (refusal.kind == kind) return mentions(refusal.reason, cause);
  return ::testing::AssertionFailure() << "refused in another way: " << refusal.reason;
}

/// The claims of a token that must have been accepted.
auto claims_of(const auto& pending) {
  EXPECT_TRUE(accepted(pending));
  return *pending->value();
}

}  // namespace gyre::testing
