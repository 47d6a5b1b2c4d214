#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "server/engine/engine.hpp"
#include "server/engine/redis/shards.hpp"

namespace gyre::redis {

/// An entry expires `ttl` after it was last written, by Redis's clock, so the entries of a dead
/// node disappear by themselves. Borrows the shards.
class RedisPresence final : public PresenceStore {
 public:
  RedisPresence(const Shards& shards, Duration ttl)
      : shards_{shards}, ttl_{std::chrono::ceil<std::chrono::milliseconds>(ttl)} {}

  void add(std::string_view channel, const proto::ClientInfo& client,
           EngineCompletion<Done> done) override;
  void remove(std::string_view channel, std::string_view client_id,
              EngineCompletion<Done> done) override;
  void list(std::string_view channel, std::string_view cursor,
            EngineCompletion<PresencePage> done) override;
  void stats(std::string_view channel, EngineCompletion<PresenceStats> done) override;

 private:
  void read(const Script& script, const std::string& channel, const std::string& cursor,
            EngineCompletion<Reply> done) const;
  void run(const Script& script, std::string_view channel,
           std::initializer_list<std::string_view> arguments, EngineCompletion<Reply> done) const;

  const Shards& shards_;
  const std::chrono::milliseconds ttl_;
};

}  // namespace gyre::redis
