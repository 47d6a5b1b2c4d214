#pragma once

#include <cstdint>
#include <optional>
#include <shared_mutex>
#include <string>
#include <string_view>

#include "server/engine/sharded.hpp"
#include "server/runtime/clock.hpp"

namespace gyre {

/// The claims by which a token can be revoked.
struct TokenId {
  std::string jti;
  std::int64_t iat = 0;
};

/// The users that are blocked and the tokens that are revoked. Times are Unix seconds; an entry is
/// forgotten at its `expire_at`, or with 0, when the process ends.
///
/// Threads: any. Ownership: borrows the clock.
class Bans {
 public:
  explicit Bans(const Clock& clock, std::size_t max_entries = 1'000'000)
      : clock_{clock}, max_entries_{max_entries} {}

  // False if there are `max_entries` of the kind already.

  [[nodiscard]] bool block_user(std::string_view user, std::int64_t expire_at);
  [[nodiscard]] bool revoke_token(std::string_view jti, std::int64_t expire_at);
  /// With a channel, only the subscription tokens for it. A repeat never narrows an earlier one.
  [[nodiscard]] bool invalidate_tokens(std::string_view user, std::string_view channel,
                                       std::int64_t issued_before, std::int64_t expire_at);

  void unblock_user(std::string_view user);

  bool is_blocked(std::string_view user) const;

  /// Why the token no longer counts, as a literal. `channel` is empty for a connection token.
  std::optional<std::string_view> check_token(const TokenId& token, std::string_view user,
                                              std::string_view channel = {}) const;

 private:
  struct Entry {
    std::int64_t until = 0;
    std::int64_t issued_before = 0;
  };

  struct Table {
    ByName<Entry> entries;
    std::size_t sweep_at = 0;    // A size.
    std::int64_t swept_at = -1;  // A time.
  };

  const Entry* find(const Table& table, std::string_view key) const;
  bool put(Table& table, std::string_view key, Entry entry);

  const Clock& clock_;
  const std::size_t max_entries_;
  mutable std::shared_mutex mutex_;
  Table users_;
  Table tokens_;
  Table invalidations_;
};

}  // namespace gyre
