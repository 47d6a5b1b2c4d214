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

// A cursor is this, and then the id of the page's first client.
constexpr std::string_view kCursorPrefix = "from:";

/// The clients that are present in one channel.
class ChannelMembers {
 public:
  void put(Member member) {
    ++clients_of_user_[member->user];
    Member& entry = members_[member->client];
    if (entry) release_user(entry->user);
    entry = std::move(member);
  }

  void remove(std::string_view client_id) {
    const auto found = members_.find(client_id);
    if (found == members_.end()) return;
    release_user(found->second->user);
    members_.erase(found);
  }

  bool empty() const { return members_.empty(); }

  PresenceStats stats() const {
    return {.clients = static_cast<std::uint32_t>(members_.size()),
            .users = static_cast<std::uint32_t>(clients_of_user_.size())};
  }

  PresencePage page(std::string_view first_id, std::size_t limit) const {
    PresencePage page;
    auto entry = members_.lower_bound(first_id);
    for (; entry != members_.end() && page.clients.size() < limit; ++entry) {
      page.clients.push_back(entry->second);
    }
    if (entry != members_.end()) page.next = std::string{kCursorPrefix} + entry->first;
    return page;
  }

 private:
  void release_user(std::string_view user) {
    const auto found = clients_of_user_.find(user);
    if (--found->second > 0) return;
    clients_of_user_.erase(found);
    shrink_if_sparse(clients_of_user_);
  }

  std::map<std::string, Member, std::less<>> members_;  // By client id.
  ByName<std::uint32_t> clients_of_user_;
};

struct PresenceTable {
  ByName<ChannelMembers> channels;
};

}  // namespace

struct MemoryPresence::Shards : Sharded<PresenceTable> {
  /// Calls `reader` on the channel's members, under the lock. An unknown channel gives `T{}`.
  template <class T, class... Arguments>
  T read(std::string_view channel, T (ChannelMembers::*reader)(Arguments...) const,
         Arguments... arguments) {
    auto& shard = of(channel);
    const std::lock_guard lock{shard.mutex};
    const auto found = shard.channels.find(channel);
    return found == shard.channels.end() ? T{} : (found->second.*reader)(arguments...);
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
    shard.channels[std::string{channel}].put(std::move(member));
  }
  done(Done{});
}

void MemoryPresence::remove(std::string_view channel, std::string_view client_id,
                            EngineCompletion<Done> done) {
  {
    auto& shard = shards_->of(channel);
    const std::lock_guard lock{shard.mutex};
    if (const auto found = shard.channels.find(channel); found != shard.channels.end()) {
      found->second.remove(client_id);
      if (found->second.empty()) shard.channels.erase(found);
      shrink_if_sparse(shard.channels);
    }
  }
  done(Done{});
}

void MemoryPresence::list(std::string_view channel, std::string_view cursor, std::size_t limit,
                          EngineCompletion<PresencePage> done) {
  if (cursor.starts_with(kCursorPrefix)) {
    cursor.remove_prefix(kCursorPrefix.size());
  } else if (!cursor.empty()) {
    return done(EngineError{"the cursor is another store's", EngineError::Kind::bad_request});
  }
  done(shards_->read(channel, &ChannelMembers::page, cursor, limit));
}

void MemoryPresence::stats(std::string_view channel, EngineCompletion<PresenceStats> done) {
  done(shards_->read(channel, &ChannelMembers::stats));
}

std::size_t MemoryPresence::channel_count() const {
  std::size_t total = 0;
  for (const auto& shard : *shards_) {
    const std::lock_guard lock{shard.mutex};
    total += shard.channels.size();
  }
  return total;
}

}  // namespace gyre
