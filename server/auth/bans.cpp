#include "server/auth/bans.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

namespace gyre {
namespace {

// A lifted ban is kept at least this long, since the ban itself may not have reached this node yet.
constexpr std::chrono::seconds kMinTombstoneTime = std::chrono::days{7};
constexpr std::size_t kMaxListedBytes = std::size_t{1} << 20;

std::size_t name_bytes_of(const Ban::Target& target) {
  return target.subject.size() + target.channel.size();
}

}  // namespace

Ban::State merge_ban_states(std::uint32_t kind, const Ban::State& one, const Ban::State& other) {
  if (kind == Ban::tokens_of_user) {
    return {.until = std::max(one.until, other.until),
            .issued_before = std::max(one.issued_before, other.issued_before),
            .kept_until = std::max(one.kept_until, other.kept_until)};
  }
  // If both were decided in the same millisecond, the stricter wins.
  Ban::State later = std::ranges::max(one, other, {}, [](const Ban::State& state) {
    return std::pair{state.decided_at_ms, state.until};
  });
  // The result is kept for as long as a copy of the earlier state may still arrive.
  later.kept_until = std::max(one.kept_until, other.kept_until);
  return later;
}

std::optional<Ban> Bans::decide(Ban ban) {
  Ban::State& state = ban.state;
  const std::unique_lock lock{mutex_};
  const Ban::State* earlier = find_kept(ban.target);
  state.kept_until =
      state.until != 0 ? state.until : clock_.unix_seconds() + kMinTombstoneTime.count();
  if (ban.target.kind != Ban::tokens_of_user) {
    // The decision must be later than the one it replaces, even if that came from a fast clock.
    state.decided_at_ms = std::max(clock_.unix_millis(), earlier ? earlier->decided_at_ms + 1 : 0);
  }
  if (earlier != nullptr) state = merge_ban_states(ban.target.kind, state, *earlier);
  if (!put(ban)) return std::nullopt;
  return ban;
}

Bans::Merged Bans::merge(const Ban& ban) {
  const std::unique_lock lock{mutex_};
  const Ban::State* stored = find_kept(ban.target);
  const bool has_expired = ban.state.kept_until <= clock_.unix_seconds();
  if (has_expired && (stored == nullptr || ban.target.kind == Ban::tokens_of_user)) return {};

  const Ban result{ban.target,
                   stored ? merge_ban_states(ban.target.kind, *stored, ban.state) : ban.state};
  Merged merged;
  if (result.state != ban.state) merged.correction = result;
  if (stored == nullptr || result.state != *stored) {
    merged.changed = put(result);
    merged.is_full = !merged.changed;
  }
  return merged;
}

std::vector<Ban> Bans::list(const Ban::Target& after, std::size_t limit) const {
  const std::int64_t now = clock_.unix_seconds();
  std::vector<Ban> bans;
  const std::shared_lock lock{mutex_};
  std::size_t bytes = 0;
  for (auto entry = entries_.upper_bound(after);
       entry != entries_.end() && bans.size() < limit && bytes < kMaxListedBytes; ++entry) {
    if (entry->second.kept_until <= now) continue;
    bans.push_back({entry->first, entry->second});
    bytes += name_bytes_of(entry->first);
  }
  return bans;
}

std::size_t Bans::size() const {
  const std::shared_lock lock{mutex_};
  return entries_.size();
}

bool Bans::prune_one() {
  const std::unique_lock lock{mutex_};
  return std::ranges::any_of(
      kinds_, [this](const KindIndex& kind) { return erase_first_if_due(kind.by_kept_until); });
}

std::optional<std::int64_t> Bans::blocked_until(std::string_view user) const {
  const std::shared_lock lock{mutex_};
  const Ban::State* block = find_in_force(Ban::user, user);
  if (block == nullptr) return std::nullopt;
  return block->until;
}

std::optional<std::string_view> Bans::check_token(const TokenId& token, std::string_view user,
                                                  std::string_view channel) const {
  const std::shared_lock lock{mutex_};
  if (find_in_force(Ban::token, token.jti)) return "claim \"jti\" was given to revoke_token";
  for (const std::string_view scope : {std::string_view{}, channel}) {
    const Ban::State* state = find_in_force(Ban::tokens_of_user, user, scope);
    if (state != nullptr && token.iat < state->issued_before) {
      return "claim \"iat\" is missing, or before the time given to invalidate_user_tokens";
    }
  }
  return std::nullopt;
}

const Ban::State* Bans::find_kept(const Ban::Target& target) const {
  const auto found = entries_.find(target);
  if (found == entries_.end() || found->second.kept_until <= clock_.unix_seconds()) return nullptr;
  return &found->second;
}

const Ban::State* Bans::find_in_force(Ban::Kind kind, std::string_view subject,
                                      std::string_view channel) const {
  if (kinds_.at(kind).count == 0) return nullptr;
  const Ban::State* state = find_kept({kind, std::string{subject}, std::string{channel}});
  return state != nullptr && state->until > clock_.unix_seconds() ? state : nullptr;
}

// Returns false if the ban is in force and its list is full.
bool Bans::put(const Ban& ban) {
  const auto& [target, state] = ban;
  const std::int64_t now = clock_.unix_seconds();
  if (const auto old = entries_.find(target); old != entries_.end()) erase(old);
  if (state.kept_until <= now) return true;

  KindIndex& kind = kinds_.at(target.kind);
  while (kind.count >= max_entries_ || kind.name_bytes + name_bytes_of(target) > max_name_bytes_) {
    const bool made_room =
        erase_first_if_due(kind.by_kept_until) || erase_first_if_due(kind.by_until);
    if (!made_room) return state.until <= now;
  }
  const Ban::Target* key = &entries_.emplace(target, state).first->first;
  ++kind.count;
  kind.name_bytes += name_bytes_of(target);
  if (state.kept_until != Ban::kForever) kind.by_kept_until.emplace(state.kept_until, key);
  if (state.until < state.kept_until) kind.by_until.emplace(state.until, key);
  return true;
}

void Bans::erase(Entries::iterator entry) {
  const auto& [target, state] = *entry;
  KindIndex& kind = kinds_.at(target.kind);
  --kind.count;
  kind.name_bytes -= name_bytes_of(target);
  kind.by_kept_until.erase({state.kept_until, &target});
  kind.by_until.erase({state.until, &target});
  entries_.erase(entry);
}

bool Bans::erase_first_if_due(const TimeIndex& index) {
  if (index.empty() || index.begin()->first > clock_.unix_seconds()) return false;
  erase(entries_.find(*index.begin()->second));
  return true;
}

}  // namespace gyre
