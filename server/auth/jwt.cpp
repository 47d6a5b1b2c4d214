#include "server/auth/jwt.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "proto/json_reader.hpp"
#include "server/auth/jose_object.hpp"
#include "server/auth/keys.hpp"
#include "server/auth/restrictions.hpp"
#include "server/auth/server_filters.hpp"
#include "util/base64.hpp"
#include "util/strings.hpp"

namespace gyre {
namespace {

constexpr std::size_t kMaxKeyIdSize = 1024;

void note_claim_error(Jwt& jwt, std::string reason,
                      TokenError::Kind kind = TokenError::Kind::invalid) {
  if (!jwt.claim_error) jwt.claim_error = {kind, std::move(reason)};
}

// A filter belongs to a subscription, so a connection token has it only in `subs`.
void refuse_misplaced_filter(const JoseObject& claims, Jwt& jwt) {
  for (const auto& [name, value] : claims.members()) {
    if (!names_server_filter(name) || value == "null") continue;
    note_claim_error(jwt, claims.describe(name) + " names no channel; put it in an entry of subs");
  }
}

/// Reads a claim with `parse`, which takes its JSON text.
template <class T>
T read_parsed(const JoseObject& claims, std::string_view name,
              Expected<T, std::string> (*parse)(std::string_view)) {
  Expected<T, std::string> value = parse(claims.raw(name));
  if (value) return std::move(*value);
  claims.report_malformed(name, value.error());
  return {};
}

/// `name` is a claim that limits a token, or by which it can be banned. Centrifugo reads it in any
/// letter case, so an issuer may rely on `Exp` or `Sub`. Ignoring those like any unknown claim
/// would make its tokens last for ever, or turn its users anonymous.
void refuse_miscased_limit(const JoseObject& claims, std::string_view name, Jwt& jwt) {
  if (claims.members().contains(name)) return;
  for (const auto& [given, value] : claims.members()) {
    if (lower(given) != name || value == "null" || value == R"("")") continue;
    note_claim_error(jwt, claims.describe(given) + " would be ignored, because names are " +
                              "case-sensitive; issue it as " + quote(name));
  }
}

void refuse_lossy_name(std::string_view what, std::string_view name, Jwt& jwt) {
  if (!has_replacement_character(name)) return;
  note_claim_error(jwt, std::string{what} + ' ' + quote(name) +
                            " has U+FFFD or a lone surrogate, so it could stand for several");
}

/// The JSON text of the claim `name`, or the bytes of `b64<name>` if that is not empty.
std::string read_payload(const JoseObject& claims, const std::string& name, Jwt& jwt,
                         TokenError::Kind if_undecodable = TokenError::Kind::invalid) {
  const std::string encoded_name = "b64" + name;
  std::string base64 = claims.string(encoded_name);
  if (base64.empty()) return std::string{claims.raw(name)};
  // The usual encoders of Ruby and Python wrap their lines.
  std::erase_if(base64, [](char c) { return c == '\r' || c == '\n'; });
  auto bytes = base64_decode(base64);
  if (!bytes)
    note_claim_error(jwt, claims.describe(encoded_name) + " is not base64", if_undecodable);
  return std::move(bytes).value_or("");
}

SubscriptionOverride read_override(const JoseObject& override) {
  const auto flag = [&](std::string_view name) -> std::optional<bool> {
    if (!override.has_value(name)) return std::nullopt;
    return override.object(name).get<bool>("value").value_or(false);
  };
  return {.presence = flag("presence"),
          .join_leave = flag("join_leave"),
          .force_push_join_leave = flag("force_push_join_leave"),
          .force_recovery = flag("force_recovery"),
          .force_positioning = flag("force_positioning")};
}

/// The members that a subscription token shares with each entry of `subs`.
SubscriptionGrant read_grant(const JoseObject& claims, Jwt& jwt) {
  refuse_miscased_limit(claims, kServerTagsFilter, jwt);
  return {.info = read_payload(claims, "info", jwt),
          .data = read_payload(claims, "data", jwt),
          .override = read_override(claims.object("override")),
          .allow = read_parsed(claims, "allow", &CapabilitySet::parse),
          .server_filter = read_parsed(claims, kServerTagsFilter, &parse_server_filter)};
}

/// Far enough from the limits that callers can add to it, and turn it into milliseconds.
std::int64_t to_seconds(double time) {
  return static_cast<std::int64_t>(std::clamp(time, -1e15, 1e15));
}

/// When the connection or the subscription ends. 0 is never.
std::int64_t read_expiry(const JoseObject& claims, std::optional<double> otherwise = {}) {
  const auto stated = claims.get<std::int64_t>("expire_at");
  const double expiry = stated ? static_cast<double>(*stated) : otherwise.value_or(0);
  return std::max<std::int64_t>(to_seconds(expiry), 0);
}

/// A string as it is, or a number in decimal digits.
std::string read_user_id(const JoseObject& claims, std::string_view name) {
  const std::string_view text = claims.raw(name);
  if (proto::JsonReader{text}.peek() != proto::JsonReader::Type::number) return claims.string(name);
  // An integer keeps all its digits, however many.
  if (text.find_first_of(".eE") == std::string_view::npos) return std::string{text};
  const double value = claims.get<double>(name).value_or(0);
  std::array<char, 400> digits{};  // The longest double has 327 characters in this form.
  return {digits.data(),
          std::to_chars(digits.begin(), digits.end(), value, std::chars_format::fixed).ptr};
}

std::vector<std::string> read_audiences(const JoseObject& claims) {
  if (claims.raw("aud").starts_with('[')) return claims.strings("aud");
  auto only = claims.get_non_null<std::string>("aud");
  if (!only) return {};
  return {std::move(*only)};
}

void read_shared_claims(const JoseObject& claims, std::string_view user_id_claim, Jwt& jwt,
                        TokenClaims& out) {
  // A time must be a number (RFC 7519, 4.1.4 to 4.1.6). JavaScript writes NaN as null, which
  // must not pass for a token that never expires.
  jwt.exp = claims.get_non_null<double>("exp");
  jwt.nbf = claims.get_non_null<double>("nbf");
  out.iat = to_seconds(claims.get_non_null<double>("iat").value_or(0));

  jwt.issuer = claims.string("iss");
  jwt.audiences = read_audiences(claims);
  jwt.channel = claims.string("channel");
  out.jti = claims.string("jti");
  out.user = claims.string("sub");
  if (!user_id_claim.empty()) out.user = read_user_id(claims, user_id_claim);

  if (user_id_claim.empty()) refuse_miscased_limit(claims, "sub", jwt);
  refuse_lossy_name("the user", out.user, jwt);
  // This binds the token to a key that its holder must prove to have (RFC 7800).
  if (claims.raw("cnf").starts_with('{')) {
    note_claim_error(jwt, claims.describe("cnf") + " is a restriction that Gyre does not enforce");
  }
  for (const std::string_view name : {"exp", "nbf", "expire_at", "channel", "jti"}) {
    refuse_miscased_limit(claims, name, jwt);
  }
}

void read_own_claims(const JoseObject& claims, Jwt& jwt, ConnectionClaims& out) {
  refuse_misplaced_filter(claims, jwt);
  jwt.caps = claims.raw("caps");

  const JoseObject subs = claims.object("subs");
  for (const auto& [channel, value] : subs.members()) {
    const JoseObject entry = subs.object(channel);
    refuse_miscased_limit(entry, "expire_at", jwt);
    SubscriptionGrant& grant = out.subscriptions[channel] = read_grant(entry, jwt);
    grant.expire_at = read_expiry(entry);
  }

  std::vector<std::string> channels = claims.strings("channels");
  if (out.subscriptions.empty()) {
    for (std::string& channel : channels) out.subscriptions.try_emplace(std::move(channel));
  } else {
    out.ignored_channels = std::move(channels);
  }
  out.subscriptions.erase("");
  for (const auto& [channel, grant] : out.subscriptions) {
    refuse_lossy_name("the channel", channel, jwt);
  }

  out.expire_at = read_expiry(claims, jwt.exp);
  out.meta = claims.raw("meta");
  // Not `invalid`, because Centrifugo answers this with an internal error.
  out.info = read_payload(claims, "info", jwt, TokenError::Kind::unavailable);
}

void read_own_claims(const JoseObject& claims, Jwt& jwt, SubscriptionClaims& out) {
  refuse_miscased_limit(claims, "client", jwt);
  refuse_lossy_name("the channel", jwt.channel, jwt);
  out.channel = jwt.channel;
  out.client = claims.string("client");
  out.grant = read_grant(claims, jwt);
  out.grant.expire_at = read_expiry(claims, jwt.exp);
}

std::optional<TokenError> read_header(std::string_view text, Jwt& jwt) {
  std::string error;
  const JoseObject header{text, "header", error};
  jwt.algorithm = header.string("alg");
  jwt.key_id = header.string("kid");
  if (!error.empty()) return invalid_token(std::move(error));

  if (header.members().contains("crit")) {
    return invalid_token("header \"crit\" requires an extension of JWS, and Gyre supports none");
  }
  if (header.members().contains("enc")) {
    return invalid_token("header \"enc\" marks an encrypted token, and Gyre reads signed ones");
  }
  if (jwt.key_id.size() > kMaxKeyIdSize) {
    return invalid_token("header \"kid\" is longer than 1024 bytes");
  }
  return std::nullopt;
}

/// Decodes the three parts, and reads the header.
TokenResult<Jwt> split(std::string_view token, std::string& claims) {
  // A token that was read from a file or a pipe is followed by the end of its line.
  while (token.ends_with('\n') || token.ends_with('\r')) token.remove_suffix(1);
  if (std::ranges::count(token, '.') != 2) {
    return invalid_token("it is not a JWT: three parts joined by dots");
  }
  if (token.find_first_of(" \t\r\n") != std::string_view::npos) {
    return invalid_token("it is not a JWT: it has a space or a line break");
  }
  const std::size_t first = token.find('.');
  const std::size_t last = token.rfind('.');
  const auto header = base64url_decode(token.substr(0, first));
  auto payload = base64url_decode(token.substr(first + 1, last - first - 1));
  auto signature = base64url_decode(token.substr(last + 1));
  if (!header || !payload || !signature) {
    return invalid_token("it is not a JWT: a part is not unpadded base64url");
  }

  Jwt jwt{.signed_text = token.substr(0, last), .signature = std::move(*signature)};
  if (auto refusal = read_header(*header, jwt)) return std::move(*refusal);
  claims = std::move(*payload);
  return jwt;
}

}  // namespace

template <class Claims>
TokenResult<Jwt> decode_token(std::string_view token, std::string_view user_id_claim, Claims& out) {
  auto jwt = split(token, out.raw);
  if (!jwt) return jwt;

  std::string error;
  const JoseObject claims{out.raw, "claim", error};
  read_shared_claims(claims, user_id_claim, *jwt, out);
  read_own_claims(claims, *jwt, out);
  if (!error.empty()) return invalid_token(std::move(error));
  return jwt;
}

template TokenResult<Jwt> decode_token(std::string_view, std::string_view, ConnectionClaims&);
template TokenResult<Jwt> decode_token(std::string_view, std::string_view, SubscriptionClaims&);

std::string sign_token(std::string_view claims, std::string_view secret) {
  const std::string text =
      base64url_encode(R"({"alg":"HS256","typ":"JWT"})") + '.' + base64url_encode(claims);
  return text + '.' + base64url_encode(HmacKey{secret}.sign(*Algorithm::find("HS256"), text));
}

}  // namespace gyre
