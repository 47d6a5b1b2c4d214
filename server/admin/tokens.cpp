#include "server/admin/tokens.hpp"

#include <charconv>
#include <cstdint>

#include "server/runtime/random.hpp"
#include "util/base64.hpp"

namespace gyre::admin {
namespace {

constexpr std::string_view kVersion = "1.";

const Algorithm& hs256() { return *Algorithm::find("HS256"); }

}  // namespace

// The signed text starts with the purpose and no JWT does, so the secret may safely be the one that
// also signs clients' tokens.
AdminTokens::AdminTokens(std::string_view secret, std::string_view purpose,
                         std::chrono::seconds lifetime, const Clock& clock)
    : purpose_{"gyre admin " + std::string{purpose} + ' '}, lifetime_{lifetime}, clock_{clock} {
  if (!secret.empty()) key_.emplace(secret);
}

std::string AdminTokens::issue() const {
  const std::int64_t expiry = clock_.unix_seconds() + lifetime_.count();
  const std::string claims =
      std::string{kVersion} + std::to_string(expiry) + '.' + random_letters(16);
  return claims + '.' + base64url_encode(key_->sign(hs256(), purpose_ + claims));
}

bool AdminTokens::is_valid(std::string_view token) const {
  if (!key_ || !token.starts_with(kVersion)) return false;
  const std::string claims{token.substr(0, token.rfind('.'))};
  const auto signature = base64url_decode(token.substr(claims.size() + 1));
  if (!signature || !key_->verify({&hs256(), purpose_ + claims, *signature})) return false;

  std::int64_t expiry = 0;
  std::from_chars(claims.data() + kVersion.size(), claims.data() + claims.size(), expiry);
  return expiry > clock_.unix_seconds();
}

}  // namespace gyre::admin
