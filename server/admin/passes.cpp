#include "server/admin/passes.hpp"

#include <charconv>

#include "server/runtime/random.hpp"
#include "util/base64.hpp"

namespace gyre::admin {
namespace {

constexpr std::string_view kVersion = "1.";

const Algorithm& hs256() { return *Algorithm::find("HS256"); }

}  // namespace

// No JWT starts with the purpose, so the secret may even be the one that signs clients' tokens.
Passes::Passes(std::string_view secret, std::string_view purpose, std::chrono::seconds lifetime,
               const Clock& clock)
    : purpose_{"gyre admin " + std::string{purpose} + ' '}, lifetime_{lifetime}, clock_{clock} {
  if (!secret.empty()) key_.emplace(secret);
}

std::string Passes::issue() const {
  const std::int64_t expiry = clock_.unix_seconds() + lifetime_.count();
  const std::string claims =
      std::string{kVersion} + std::to_string(expiry) + '.' + random_letters(16);
  return claims + '.' + base64url_encode(key_->sign(hs256(), purpose_ + claims));
}

std::optional<std::int64_t> Passes::check(std::string_view pass) const {
  if (!key_ || !pass.starts_with(kVersion)) return std::nullopt;
  const std::string claims{pass.substr(0, pass.rfind('.'))};
  const auto signature = base64url_decode(pass.substr(claims.size() + 1));
  if (!signature || !key_->verify({&hs256(), purpose_ + claims, *signature})) return std::nullopt;

  std::int64_t expiry = 0;
  std::from_chars(claims.data() + kVersion.size(), claims.data() + claims.size(), expiry);
  if (expiry <= clock_.unix_seconds()) return std::nullopt;
  return expiry;
}

}  // namespace gyre::admin
