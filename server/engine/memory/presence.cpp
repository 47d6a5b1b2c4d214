#include "server/engine/memory/presence.hpp"

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "util/sharded.hpp"

namespace gyre {
namespace {

// Shared, so that listing a large channel copies only pointers under the lock.
using Member = std::shared_ptr<const proto::ClientInfo>;

/// Who is in one channel.
class Roster {
 public:
  void put(Member member) {
    ++clients_of_user_[member->user];
    Member& entry = members_[member->client];
    if (entry) count_out(entry->user);
    entry = std::move(member);
  }

  void remove(std::string_view client_id) {
    const auto found = members_.find(client_id);
    if (found == members_.end()) return;
    count_out(found->second->user);
    members_.erase(found);
  }

  bool empty() const { return members_.empty(); }

  PresenceStats stats() const {
    return {.clients = static_cast<std::uint32_t>(members_.size()),
            .users = static_cast<std::uint32_t>(clients_of_user_.size())};
  }

  PresencePage page(std::string_view cursor) const {
    PresencePage page;
    auto entry = members_.lower_bound(cursor);
    for (; entry != members_.end() && page.clients.size() < PresencePage::kClients; ++entry) {
      page.clients.push_back(entry->second);
    }
    if (entry != members_.end()) page.next = entry->first;
    return page;
  }

 private:
  void count_out(std::string_view user) {
    const auto found = clients_of_user_.find(user);
    if (--found->second > 0) return;
    clients_of_user_.erase(found);
    shrink_if_sparse(clients_of_user_);
  }

  std::map<std::string, Member, std::less<>> members_;  // By client id, which is also the cursor.
  ByName<std::uint32_t> clients_of_user_;
};

struct PresenceTable {
  ByName<Roster> rosters;
};

}  // namespace

struct MemoryPresence::Shards : Sharded<PresenceTable> {
  /// What `reader` says of the channel's roster, or of an empty one.
  template <class T, class... Arguments>
  T read(std::string_view channel, T (Roster::*reader)(Arguments...) const,
         Arguments... arguments) {
    auto& shard = of(channel);
    const std::lock_guard lock{shard.mutex};
    const auto found = shard.rosters.find(channel);
    return found == shard.rosters.end() ? T{} : (found->second.*reader)(arguments...);
  }
};

MemoryPresence::MemoryPresence() : shards_{std::make_unique<Shards>()} {}

MemoryPresence::~MemoryPresence() = default;

void MemoryPresence::add(std::string_view channel, const proto::ClientInfo& client,
                         EngineCompletion<Done> done) {
  Member member = std::make_shared<const proto::ClientInfo>(client);
  {
    auto& shard = shards_->of(channel);
    const std::lock_guard lock{shard.mutex};
    shard.rosters[std::string{channel}].put(std::move(member));
  }
  done(Done{});
}

void MemoryPresence::remove(std::string_view channel, std::string_view client_id,
                            EngineCompletion<Done> done) {
  {
    auto& shard = shards_->of(channel);
    const std::lock_guard lock{shard.mutex};
    if (const auto found = shard.rosters.find(channel); found != shard.rosters.end()) {
      found->second.remove(client_id);
      if (found->second.empty()) shard.rosters.erase(found);
      shrink_if_sparse(shard.rosters);
    }
  }
  done(Done{});
}

void MemoryPresence::list(std::string_view channel, std::string_view cursor,
                          EngineCompletion<PresencePage> done) {
  done(shards_->read(channel, &Roster::page, cursor));
}

void MemoryPresence::stats(std::string_view channel, EngineCompletion<PresenceStats> done) {
  done(shards_->read(channel, &Roster::stats));
}

std::size_t MemoryPresence::channel_count() const {
  std::size_t total = 0;
  for (const auto& shard : *shards_) {
    const std::lock_guard lock{shard.mutex};
    total += shard.rosters.size();
  }
  return total;
}

}  // namespace gyre
