#include "server/auth/token_settings.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "server/auth/jwks_endpoint.hpp"

namespace gyre {
namespace {

using Problems = std::vector<TokenConfigProblem>;

std::optional<HmacKey> load_secret(const std::string& secret) {
  if (secret.empty()) return std::nullopt;
  return HmacKey{secret};
}

std::optional<PublicKey> load_public_key(const std::string& key, const std::string& pem,
                                         KeyKind kind, Problems& errors) {
  if (pem.empty()) return std::nullopt;
  auto parsed = PublicKey::from_pem(pem);
  if (parsed && parsed->kind() == kind) return std::move(*parsed);
  const std::string wanted = kind == KeyKind::rsa ? "an RSA" : "an ECDSA";
  const std::string size = kind == KeyKind::rsa ? " of 2048 bits or more" : "";
  errors.push_back({key, parsed ? "it is not " + wanted + " key" : parsed.error(),
                    "give the text of " + wanted + " public key" + size +
                        " as `openssl pkey -pubout` writes it, or of a certificate"});
  return std::nullopt;
}

/// `key` is that of the plain form: the issuer or the audience.
std::optional<Regex> load_pattern(const std::string& key, const std::string& plain,
                                  const std::string& pattern, Problems& errors) {
  if (pattern.empty()) return std::nullopt;
  if (!plain.empty()) errors.push_back({key + "_regex", key + " is set too", "keep one of them"});
  std::string cause;
  auto compiled = Regex::compile(pattern, cause);
  if (!compiled) errors.push_back({key + "_regex", cause, "write it in RE2's syntax"});
  return compiled;
}

void check_template_patterns(const TokenSettings& settings,
                             const std::vector<std::string>& placeholders,
                             TokenConfigReport& report) {
  const config::Token& options = settings.options;
  Problems& problems =
      options.insecure_skip_jwks_endpoint_safety_check ? report.warnings : report.errors;
  const auto check = [&](std::string_view option, const std::string& pattern) {
    const auto construct = find_unsafe_construct(pattern, placeholders);
    if (!construct) return;
    problems.push_back({settings.key(option),
                        *construct + ", so an unverified token could steer the JWKS request",
                        "list the allowed values, as in (?P<realm>red|blue)"});
  };
  check("issuer_regex", options.issuer_regex);
  check("audience_regex", options.audience_regex);
}

bool has_group(const std::optional<Regex>& pattern, const std::string& name) {
  return pattern && std::ranges::count(pattern->group_names(), name) > 0;
}

/// Whether the pattern is set, and refuses names that have nothing to do with the application.
bool is_selective(const std::optional<Regex>& pattern) {
  constexpr std::array kUnrelatedNames{"", "stranger", "https://stranger.invalid",
                                       "https://stranger.invalid/"};
  return pattern && std::ranges::none_of(kUnrelatedNames, [&](std::string_view name) {
           return pattern->capture(name, Regex::Extent::whole).has_value();
         });
}

/// A provider may sign for all its tenants with one key set, so a good signature alone does not
/// show that a token was issued for this application.
void require_audience_or_issuer(const TokenSettings& settings, Problems& errors) {
  const config::Token& options = settings.options;
  if (options.insecure_allow_any_audience || !options.audience.empty() || !options.issuer.empty() ||
      is_selective(settings.audience_pattern) || is_selective(settings.issuer_pattern)) {
    return;
  }
  const std::string risk =
      ", so tokens that the JWKS provider issued for other applications would be accepted";
  if (!settings.has_audience_or_issuer()) {
    errors.push_back({settings.key("jwks_public_endpoint"), "no audience or issuer is set" + risk,
                      "add " + settings.key("audience") +
                          ": \"<the aud claim of your tokens>\" (or " + settings.key("issuer") +
                          "; if every token of these keys is meant for Gyre, " +
                          settings.key("insecure_allow_any_audience") + ": true)"});
    return;
  }
  errors.push_back(
      {settings.key(options.audience_regex.empty() ? "issuer_regex" : "audience_regex"),
       "it matches any name" + risk, "list your own values, as in red|blue"});
}

/// A pattern such as `^prefix` was written for a search. Held to the whole claim it would refuse
/// every token, which is better learnt at start-up.
void reject_partial_pattern(const std::string& key, const std::string& pattern, Problems& errors) {
  // A repetition or a group at the other end may cover the rest of the claim.
  const bool open_end = pattern.starts_with('^') && !regex_matches(R"((\$|\\z|[*+)])$)", pattern);
  const bool open_start = pattern.ends_with('$') && !regex_matches(R"(^(\^|\\A|[.(\[]))", pattern);
  if (!open_end && !open_start) return;
  errors.push_back(
      {key,
       "it is anchored at one end only, and with a JWKS endpoint it must match the whole claim",
       open_end ? "end it with $, or with .* if any text may follow"
                : "begin it with ^, or with .* if any text may come first"});
}

void check_endpoint(const TokenSettings& settings, TokenConfigReport& report) {
  const std::string& endpoint = settings.options.jwks_public_endpoint;
  const std::string key = settings.key("jwks_public_endpoint");
  if (!is_valid_endpoint(endpoint)) {
    report.errors.push_back({key, "it is not a usable URL",
                             "give an http or https URL, with any {{name}} in its path or query"});
    return;
  }
  require_audience_or_issuer(settings, report.errors);
  reject_partial_pattern(settings.key("issuer_regex"), settings.options.issuer_regex,
                         report.errors);
  reject_partial_pattern(settings.key("audience_regex"), settings.options.audience_regex,
                         report.errors);
  if (settings.hmac || settings.previous_hmac || settings.rsa || settings.ecdsa) {
    report.warnings.push_back({key, "with it, the HMAC, RSA and ECDSA keys beside it are ignored",
                               "remove either them or the endpoint"});
  }

  const std::vector<std::string> placeholders = placeholders_in(endpoint);
  if (!placeholders.empty()) check_template_patterns(settings, placeholders, report);
  for (const std::string& name : placeholders) {
    if (has_group(settings.issuer_pattern, name)) continue;
    if (has_group(settings.audience_pattern, name)) continue;
    report.errors.push_back({key, "{{" + name + "}} is always empty",
                             "add (?P<" + name + ">...) to issuer_regex or audience_regex"});
  }
}

}  // namespace

std::string TokenSettings::key(std::string_view option) const {
  return std::string{section}.append(".").append(option);
}

bool TokenSettings::has_audience_or_issuer() const {
  return !options.audience.empty() || !options.audience_regex.empty() || !options.issuer.empty() ||
         !options.issuer_regex.empty();
}

Regex::Extent TokenSettings::pattern_extent() const {
  using enum Regex::Extent;
  return options.jwks_public_endpoint.empty() ? part : whole;
}

TokenSettings TokenSettings::load(const config::Token& options, std::string_view section,
                                  TokenConfigReport& report) {
  TokenSettings settings{options, section};
  settings.hmac = load_secret(options.hmac_secret_key);
  settings.previous_hmac = load_secret(options.hmac_previous_secret_key);
  settings.rsa = load_public_key(settings.key("rsa_public_key"), options.rsa_public_key,
                                 KeyKind::rsa, report.errors);
  settings.ecdsa = load_public_key(settings.key("ecdsa_public_key"), options.ecdsa_public_key,
                                   KeyKind::ecdsa, report.errors);
  settings.issuer_pattern =
      load_pattern(settings.key("issuer"), options.issuer, options.issuer_regex, report.errors);
  settings.audience_pattern = load_pattern(settings.key("audience"), options.audience,
                                           options.audience_regex, report.errors);
  if (options.insecure_allow_any_audience && !(options.audience + options.audience_regex).empty()) {
    report.errors.push_back({settings.key("insecure_allow_any_audience"), "an audience is set too",
                             "keep one of them"});
  }
  if (!options.jwks_public_endpoint.empty()) check_endpoint(settings, report);
  return settings;
}

TokenConfigReport check_token_config(const config::Client& client) {
  TokenConfigReport report;
  TokenSettings::load(client.token, kTokenSection, report);
  if (client.subscription_token.enabled) {
    TokenSettings::load(client.subscription_token, kSubscriptionTokenSection, report);
  }
  return report;
}

}  // namespace gyre
