#include "server/auth/bans.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

namespace gyre {
namespace {

// A lift may concern a ban that this node has not heard of yet.
constexpr std::chrono::seconds kMinLiftMemory = std::chrono::days{7};
constexpr std::size_t kMaxListedBytes = std::size_t{1} << 20;

std::size_t name_bytes_of(const Ban::Target& target) {
  return target.subject.size() + target.channel.size();
}

}  // namespace

Ban::Terms combine_terms(std::uint32_t kind, const Ban::Terms& one, const Ban::Terms& other) {
  if (kind == Ban::tokens_of_user) {
    return {.until = std::max(one.until, other.until),
            .issued_before = std::max(one.issued_before, other.issued_before),
            .kept_until = std::max(one.kept_until, other.kept_until)};
  }
  // Within one millisecond, the stricter.
  Ban::Terms later = std::ranges::max(one, other, {}, [](const Ban::Terms& terms) {
    return std::pair{terms.decided_at_ms, terms.until};
  });
  // It is kept for as long as a copy of the earlier one may turn up.
  later.kept_until = std::max(one.kept_until, other.kept_until);
  return later;
}

std::optional<Ban> Bans::decide(Ban ban) {
  Ban::Terms& terms = ban.terms;
  const std::unique_lock lock{mutex_};
  const Ban::Terms* earlier = find_kept(ban.target);
  terms.kept_until =
      terms.until != 0 ? terms.until : clock_.unix_seconds() + kMinLiftMemory.count();
  if (ban.target.kind != Ban::tokens_of_user) {
    // Later than the one it replaces, whatever that node's clock said.
    terms.decided_at_ms = std::max(clock_.unix_millis(), earlier ? earlier->decided_at_ms + 1 : 0);
  }
  if (earlier != nullptr) terms = combine_terms(ban.target.kind, terms, *earlier);
  if (!put(ban)) return std::nullopt;
  return ban;
}

Bans::Merged Bans::merge(const Ban& ban) {
  const std::unique_lock lock{mutex_};
  const Ban::Terms* held = find_kept(ban.target);
  const bool spent = ban.terms.kept_until <= clock_.unix_seconds();
  if (spent && (held == nullptr || ban.target.kind == Ban::tokens_of_user)) return {};

  const Ban result{ban.target, held ? combine_terms(ban.target.kind, *held, ban.terms) : ban.terms};
  Merged merged;
  if (result.terms != ban.terms) merged.correction = result;
  if (held == nullptr || result.terms != *held) {
    merged.changed = put(result);
    merged.no_room = !merged.changed;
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
      kinds_, [this](const OfKind& kind) { return erase_first_if_due(kind.by_kept_until); });
}

bool Bans::is_blocked(std::string_view user) const {
  const std::shared_lock lock{mutex_};
  return find_in_force(Ban::user, user) != nullptr;
}

std::optional<std::string_view> Bans::check_token(const TokenId& token, std::string_view user,
                                                  std::string_view channel) const {
  const std::shared_lock lock{mutex_};
  if (find_in_force(Ban::token, token.jti)) return "claim \"jti\" was given to revoke_token";
  for (const std::string_view scope : {std::string_view{}, channel}) {
    const Ban::Terms* terms = find_in_force(Ban::tokens_of_user, user, scope);
    if (terms != nullptr && token.iat < terms->issued_before) {
      return "claim \"iat\" is missing, or before the time given to invalidate_user_tokens";
    }
  }
  return std::nullopt;
}

const Ban::Terms* Bans::find_kept(const Ban::Target& target) const {
  const auto found = entries_.find(target);
  if (found == entries_.end() || found->second.kept_until <= clock_.unix_seconds()) return nullptr;
  return &found->second;
}

const Ban::Terms* Bans::find_in_force(Ban::Kind kind, std::string_view subject,
                                      std::string_view channel) const {
  if (kinds_.at(kind).count == 0) return nullptr;
  const Ban::Terms* terms = find_kept({kind, std::string{subject}, std::string{channel}});
  return terms != nullptr && terms->until > clock_.unix_seconds() ? terms : nullptr;
}

// False if a ban in force finds no room.
bool Bans::put(const Ban& ban) {
  const auto& [target, terms] = ban;
  const std::int64_t now = clock_.unix_seconds();
  if (const auto old = entries_.find(target); old != entries_.end()) erase(old);
  if (terms.kept_until <= now) return true;

  OfKind& kind = kinds_.at(target.kind);
  while (kind.count >= max_entries_ || kind.name_bytes + name_bytes_of(target) > max_name_bytes_) {
    const bool made_room =
        erase_first_if_due(kind.by_kept_until) || erase_first_if_due(kind.by_until);
    if (!made_room) return terms.until <= now;
  }
  const Ban::Target* key = &entries_.emplace(target, terms).first->first;
  ++kind.count;
  kind.name_bytes += name_bytes_of(target);
  if (terms.kept_until != Ban::kForever) kind.by_kept_until.emplace(terms.kept_until, key);
  if (terms.until < terms.kept_until) kind.by_until.emplace(terms.until, key);
  return true;
}

void Bans::erase(Entries::iterator entry) {
  const auto& [target, terms] = *entry;
  OfKind& kind = kinds_.at(target.kind);
  --kind.count;
  kind.name_bytes -= name_bytes_of(target);
  kind.by_kept_until.erase({terms.kept_until, &target});
  kind.by_until.erase({terms.until, &target});
  entries_.erase(entry);
}

bool Bans::erase_first_if_due(const ByTime& index) {
  if (index.empty() || index.begin()->first > clock_.unix_seconds()) return false;
  erase(entries_.find(*index.begin()->second));
  return true;
}

}  // namespace gyre
