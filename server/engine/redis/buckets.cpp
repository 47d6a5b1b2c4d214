#include <chrono>
#include <string>
#include <utility>

#include "server/engine/redis/parts.hpp"

namespace gyre::redis {
namespace {

// The arguments are each bucket's rate and interval. Times are in microseconds. The nodes'
// estimates of the time differ slightly, so the script never lets it go backwards.
constexpr std::string_view kTake = R"lua(
local now = math.max(now_us, tonumber(redis.call('HGET', KEYS[1], 'time')) or 0)
local levels, all_full_at = {time = string.format('%d', now)}, now
for i = 1, argument_count, 2 do
  local rate, interval = ARGV[i], ARGV[i + 1]
  local bucket = rate .. '/' .. interval
  local full_at = math.max(tonumber(redis.call('HGET', KEYS[1], bucket)) or 0, now)
  full_at = full_at + math.floor(interval / rate)
  if full_at > now + interval then return 0 end
  levels[bucket] = string.format('%d', full_at)
  all_full_at = math.max(all_full_at, full_at)
end
for bucket, full_at in pairs(levels) do redis.call('HSET', KEYS[1], bucket, full_at) end
redis.call('PEXPIRE', KEYS[1], string.format('%d', math.floor((all_full_at - now) / 1000) + 1))
return 1
)lua";

class RedisBuckets final : public BucketStore {
 public:
  explicit RedisBuckets(const Shards& shards) : shards_{shards} {}

  void take(std::string_view account, std::span<const config::Bucket> buckets,
            EngineCompletion<bool> done) override {
    static const Script script{kTake};
    Shard& shard = shard_for(shards_, account);
    const KeyGroup keys = shard.names().keys_of(account);
    Arguments arguments{"1", keys.key("buckets")};
    for (const auto& [rate, interval] : buckets) {
      arguments.add(
          {std::to_string(rate), std::to_string(interval / std::chrono::microseconds{1})});
    }
    shard.call({keys.slot, &script, std::move(arguments)},
               map_reply([](Value taken) { return taken.integer() == 1; }, std::move(done)));
  }

 private:
  const Shards& shards_;
};

}  // namespace

std::unique_ptr<BucketStore> make_bucket_store(const Shards& shards) {
  return std::make_unique<RedisBuckets>(shards);
}

}  // namespace gyre::redis
