#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "server/auth/keys.hpp"
#include "server/runtime/clock.hpp"

namespace gyre::admin {

/// Issues and checks the proof that someone knew the password. Nothing is stored, so a pass is good
/// on every node with the same secret. It reads `1.<expiry>.<nonce>.<signature>`, where 1 is the
/// format's version.
///
/// Threads: any. Ownership: borrows the clock.
class Passes {
 public:
  /// A pass for one `purpose` is none for another. With an empty secret no pass is good.
  Passes(std::string_view secret, std::string_view purpose, std::chrono::seconds lifetime,
         const Clock& clock);

  /// Needs a secret.
  std::string issue() const;

  /// When it expires, in Unix seconds. Nothing if it is forged or has expired.
  std::optional<std::int64_t> check(std::string_view pass) const;

 private:
  std::optional<HmacKey> key_;
  std::string purpose_;
  std::chrono::seconds lifetime_;
  const Clock& clock_;
};

}  // namespace gyre::admin
