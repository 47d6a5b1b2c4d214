#pragma once

#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "server/engine/redis/shard.hpp"

namespace gyre::redis {

/// The shards of one engine, in the order of their addresses. There is at least one.
using Shards = std::vector<std::unique_ptr<Shard>>;

/// The shard of a channel or an account.
inline Shard& shard_for(const Shards& shards, std::string_view owner) {
  return *shards[shard_of(owner, shards.size())];
}

/// Returns a completion that passes `read(reply)`, or the call's error, to `done`.
template <class T, class Read>
EngineCompletion<Reply> map_reply(Read read, EngineCompletion<T> done) {
  return [read = std::move(read), done = std::move(done)](const EngineResult<Reply>& reply) {
    if (!reply) return done(reply.error());
    done(read(static_cast<const Value&>(*reply)));
  };
}

inline EngineCompletion<Reply> ignoring_reply(EngineCompletion<Done> done) {
  return map_reply<Done>([](Value /*reply*/) { return Done{}; }, std::move(done));
}

}  // namespace gyre::redis
