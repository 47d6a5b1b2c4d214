#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "server/engine/engine.hpp"

namespace gyre {

/// The presence store of a single node. It never fails and completes each call before returning.
/// Entries never expire, and a channel is freed with its last entry.
///
/// Threads: any.
class MemoryPresence final : public PresenceStore {
 public:
  MemoryPresence();
  ~MemoryPresence() override;

  void add(std::string_view channel, const proto::ClientInfo& client,
           EngineCompletion<Done> done) override;
  void remove(std::string_view channel, std::string_view client_id,
              EngineCompletion<Done> done) override;
  void list(std::string_view channel, std::string_view cursor, std::size_t limit,
            EngineCompletion<PresencePage> done) override;
  void stats(std::string_view channel, EngineCompletion<PresenceStats> done) override;

  /// How many channels take memory.
  std::size_t channel_count() const;

 private:
  struct Shards;

  std::unique_ptr<Shards> shards_;
};

}  // namespace gyre
