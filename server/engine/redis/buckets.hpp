#pragma once

#include <span>
#include <string_view>

#include "server/engine/redis/shards.hpp"
#include "server/engine/remote.hpp"

namespace gyre::redis {

/// A bucket is stored as the time, by Redis's clock, at which it will be full again. An account
/// whose buckets are all full takes no memory. Borrows the shards.
class RedisBuckets final : public BucketStore {
 public:
  explicit RedisBuckets(const Shards& shards) : shards_{shards} {}

  void take(std::string_view account, std::span<const config::Bucket> buckets,
            EngineCompletion<bool> done) override;

 private:
  const Shards& shards_;
};

}  // namespace gyre::redis
