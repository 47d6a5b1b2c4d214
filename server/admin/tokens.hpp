#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "server/auth/keys.hpp"
#include "server/runtime/clock.hpp"

namespace gyre::admin {

/// Issues and checks the tokens that prove that someone knew the password. Nothing is stored, so a
/// token is valid on every node with the same secret. Its form is `1.<expiry>.<nonce>.<signature>`,
/// where 1 is the version of the format.
///
/// Threads: any. Ownership: borrows the clock.
class AdminTokens {
 public:
  /// A token is valid only for its `purpose`. With an empty secret, no token is valid.
  AdminTokens(std::string_view secret, std::string_view purpose, std::chrono::seconds lifetime,
              const Clock& clock);

  /// The secret must not be empty.
  std::string issue() const;

  /// False if the token is forged or has expired.
  bool is_valid(std::string_view token) const;

 private:
  std::optional<HmacKey> key_;
  std::string purpose_;
  std::chrono::seconds lifetime_;
  const Clock& clock_;
};

}  // namespace gyre::admin
