#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <shared_mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/runtime/clock.hpp"

namespace gyre {

/// The claims by which a token can be revoked.
struct TokenId {
  std::string jti;
  std::int64_t iat = 0;
};

/// The state of the ban on one user or token. Times are Unix seconds unless named otherwise.
struct Ban {
  /// A newer node may send a kind that is not listed here.
  enum Kind : std::uint32_t { user = 1, token = 2, tokens_of_user = 3 };
  static constexpr std::int64_t kForever = std::numeric_limits<std::int64_t>::max();

  struct Target {
    std::uint32_t kind = 0;
    std::string subject;  ///< The user, or the token's `jti`.
    std::string channel;  ///< Narrows `tokens_of_user` to the subscription tokens for it.

    auto operator<=>(const Target&) const = default;
  };

  struct State {
    std::int64_t until = 0;  ///< Zero means that the ban is lifted.
    std::int64_t issued_before = 0;
    std::int64_t decided_at_ms = 0;
    /// After `until` the entry stays as a tombstone, so that an older copy cannot bring a ban back.
    std::int64_t kept_until = 0;

    bool operator==(const State&) const = default;
  };

  Target target;
  State state;

  bool has_known_kind() const { return target.kind >= user && target.kind <= tokens_of_user; }
};

/// Merges two states of one target. The result does not depend on their order.
Ban::State merge_ban_states(std::uint32_t kind, const Ban::State& one, const Ban::State& other);

/// The users that are blocked and the tokens that are revoked.
///
/// Nodes that merge the same decisions end in the same state, whatever their order and however
/// often they repeat. For a user or a token, the later decision wins. For the tokens of a user,
/// both apply.
///
/// Threads: any. Ownership: borrows the clock.
class Bans {
 public:
  /// The most bytes in the subjects and channels of one kind.
  static constexpr std::size_t kMaxNameBytes = std::size_t{256} << 20;

  explicit Bans(const Clock& clock, std::size_t max_entries = 1'000'000,
                std::size_t max_name_bytes = kMaxNameBytes)
      : clock_{clock}, max_entries_{max_entries}, max_name_bytes_{max_name_bytes} {}

  /// Applies a decision made on this node, of which only `until` and `issued_before` are read. One
  /// that lifts or shortens a ban is kept for as long as that ban would have been. Returns the
  /// resulting ban, or nothing if the list of its kind is full.
  [[nodiscard]] std::optional<Ban> decide(Ban ban);

  struct Merged {
    bool changed = false;
    bool is_full = false;
    std::optional<Ban> correction;  ///< The resulting ban, if the sender's copy is out of date.
  };

  /// Applies a decision made on another node. Its kind must be known.
  Merged merge(const Ban& ban);

  /// The bans whose targets follow `after`, in order: at most `limit`, and about 1 MiB. The list is
  /// empty at the end.
  std::vector<Ban> list(const Ban::Target& after, std::size_t limit) const;
  std::size_t size() const;

  /// Frees one entry whose `kept_until` has passed. False if there is none.
  bool prune_one();

  /// When the user's block ends, which may be Ban::kForever. Nothing if they are not blocked.
  std::optional<std::int64_t> blocked_until(std::string_view user) const;
  bool is_blocked(std::string_view user) const { return blocked_until(user).has_value(); }

  /// The reason, a string literal, if the token is revoked. `channel` is empty for a connection
  /// token.
  std::optional<std::string_view> check_token(const TokenId& token, std::string_view user,
                                              std::string_view channel = {}) const;

 private:
  using Entries = std::map<Ban::Target, Ban::State>;
  /// Keys of `entries_`, the earliest time first.
  using TimeIndex = std::set<std::pair<std::int64_t, const Ban::Target*>>;

  struct KindIndex {
    std::size_t count = 0;
    std::size_t name_bytes = 0;
    TimeIndex by_kept_until;  // Without those that are kept for ever.
    TimeIndex by_until;       // Only those that are kept for longer than they are in force.
  };

  const Ban::State* find_kept(const Ban::Target& target) const;
  const Ban::State* find_in_force(Ban::Kind kind, std::string_view subject,
                                  std::string_view channel = {}) const;
  bool put(const Ban& ban);
  void erase(Entries::iterator entry);
  bool erase_first_if_due(const TimeIndex& index);

  const Clock& clock_;
  const std::size_t max_entries_;
  const std::size_t max_name_bytes_;
  mutable std::shared_mutex mutex_;
  Entries entries_;
  std::array<KindIndex, Ban::tokens_of_user + 1> kinds_;
};

}  // namespace gyre
