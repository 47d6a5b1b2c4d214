#include "server/auth/bans.hpp"

#include <algorithm>
#include <limits>
#include <mutex>

namespace gyre {
namespace {

std::int64_t until(std::int64_t expire_at) {
  return expire_at == 0 ? std::numeric_limits<std::int64_t>::max() : expire_at;
}

// The length keeps any two pairs apart, whatever their bytes.
std::string key_of(std::string_view user, std::string_view channel) {
  return (std::to_string(user.size()) + ':').append(user).append(channel);
}

}  // namespace

bool Bans::block_user(std::string_view user, std::int64_t expire_at) {
  const std::unique_lock lock{mutex_};
  return put(users_, user, {until(expire_at)});
}

void Bans::unblock_user(std::string_view user) {
  const std::unique_lock lock{mutex_};
  users_.entries.erase(std::string{user});
}

bool Bans::revoke_token(std::string_view jti, std::int64_t expire_at) {
  const std::unique_lock lock{mutex_};
  return put(tokens_, jti, {until(expire_at)});
}

bool Bans::invalidate_tokens(std::string_view user, std::string_view channel,
                             std::int64_t issued_before, std::int64_t expire_at) {
  const std::string key = key_of(user, channel);
  Entry entry{until(expire_at), issued_before};
  const std::unique_lock lock{mutex_};
  if (const Entry* earlier = find(invalidations_, key)) {
    entry = {std::max(entry.until, earlier->until),
             std::max(issued_before, earlier->issued_before)};
  }
  return put(invalidations_, key, entry);
}

bool Bans::is_blocked(std::string_view user) const {
  const std::shared_lock lock{mutex_};
  return find(users_, user) != nullptr;
}

std::optional<std::string_view> Bans::check_token(const TokenId& token, std::string_view user,
                                                  std::string_view channel) const {
  const std::shared_lock lock{mutex_};
  if (find(tokens_, token.jti) != nullptr) return "claim \"jti\" was given to revoke_token";
  if (invalidations_.entries.empty()) return std::nullopt;
  for (const std::string_view scope : {std::string_view{}, channel}) {
    const Entry* entry = find(invalidations_, key_of(user, scope));
    if (entry != nullptr && token.iat < entry->issued_before) {
      return "claim \"iat\" is missing, or before the time given to invalidate_user_tokens";
    }
  }
  return std::nullopt;
}

const Bans::Entry* Bans::find(const Table& table, std::string_view key) const {
  const auto found = table.entries.find(key);
  if (found == table.entries.end() || found->second.until <= clock_.unix_seconds()) return nullptr;
  return &found->second;
}

// What has expired is swept out whenever the table has doubled, which is O(1) amortised.
bool Bans::put(Table& table, std::string_view key, Entry entry) {
  const std::int64_t now = clock_.unix_seconds();
  if (table.entries.size() >= table.sweep_at && now != table.swept_at) {
    std::erase_if(table.entries, [now](const auto& item) { return item.second.until <= now; });
    shrink_if_sparse(table.entries);
    table.sweep_at = std::min(2 * table.entries.size(), max_entries_);
    table.swept_at = now;
  }
  if (table.entries.size() >= max_entries_ && !table.entries.contains(key)) return false;
  table.entries.insert_or_assign(std::string{key}, entry);
  return true;
}

}  // namespace gyre
