#include "server/auth/track_verifier.hpp"

#include <algorithm>
#include <iterator>
#include <string>

#include <boost/algorithm/hex.hpp>
#include <openssl/crypto.h>

#include "util/strings.hpp"

namespace gyre {
namespace {

constexpr std::int64_t kTrackLeewaySeconds = 5;

std::optional<HmacKey> key_if_set(const std::string& secret) {
  return secret.empty() ? std::nullopt : std::optional<HmacKey>{secret};
}

std::string hash_of_keys(const proto::TrackBatch& batch) {
  std::string keys;
  for (const proto::KeyedItem& item : batch.items) keys.append(item.key).push_back('\0');
  if (!keys.empty()) keys.pop_back();
  return boost::algorithm::hex_lower(sha256(keys));
}

// Takes the same time wherever the MAC differs.
bool has_signed(const std::optional<HmacKey>& key, std::string_view text, std::string_view mac) {
  if (!key) return false;
  const std::string expected =
      boost::algorithm::hex_lower(key->sign(*Algorithm::find("HS256"), text));
  return mac.size() == expected.size() &&
         CRYPTO_memcmp(mac.data(), expected.data(), expected.size()) == 0;
}

}  // namespace

TrackVerifier::TrackVerifier(const config::SharedPoll& config)
    : current_{key_if_set(config.hmac_secret_key)},
      previous_{key_if_set(config.hmac_previous_secret_key)},
      previous_valid_until_{config.hmac_previous_secret_key_valid_until} {}

Expected<std::int64_t, PermissionError> TrackVerifier::verify(const proto::TrackBatch& batch,
                                                              std::string_view user,
                                                              std::string_view channel,
                                                              std::int64_t now) const {
  const auto denied = [](std::string_view reason) {
    return PermissionError{proto::errors::permission_denied, reason};
  };
  std::string_view mac = batch.signature;
  const std::string_view issued_text = take_until(":", mac);
  const std::string_view expiry_text = take_until(":", mac);
  const auto issued_at = parse_integer<std::int64_t>(issued_text);
  const auto expire_at = parse_integer<std::int64_t>(expiry_text);
  if (!issued_at || !expire_at) return denied("a signature is not of the form iat:exp:mac");
  // With one, the signed text could also be read as that of another user and channel.
  if (channel.find('\0') != std::string_view::npos) return denied("the channel's name holds a NUL");

  std::string text;
  for (const std::string_view field : {issued_text, expiry_text, user, channel})
    text.append(field).push_back('\0');
  text += hash_of_keys(batch);

  if (!has_signed(current_, text, mac)) {
    if (!has_signed(previous_, text, mac)) {
      return denied(
          "a signature does not fit shared_poll.hmac_secret_key, the user, the channel, or the "
          "keys in their order");
    }
    if (previous_valid_until_ != 0 && std::max(*issued_at, now) > previous_valid_until_)
      return denied("a signature has the previous secret, which is no longer valid");
  }
  if (*expire_at != 0 && *expire_at < now - kTrackLeewaySeconds)
    return PermissionError{proto::errors::token_expired, "a signature has expired"};
  return *expire_at;
}

}  // namespace gyre
