#include <string>
#include <utility>

#include "server/engine/redis/parts.hpp"

namespace gyre::redis {
namespace {

// An entry is "<expire_at> <value>". Every call removes some expired entries.
constexpr std::string_view kOpenRecords = R"lua(
local records, expiry = KEYS[1], KEYS[2]
local now = math.floor(now_ms / 1000)

local function is_live(entry)
  local expire_at = tonumber(string.match(entry, '^%-?%d+'))
  return expire_at == 0 or expire_at > now
end

for _, key in ipairs(redis.call('ZRANGEBYSCORE', expiry, '-inf', now, 'LIMIT', '0', '100')) do
  redis.call('HDEL', records, key)
  redis.call('ZREM', expiry, key)
end
)lua";

constexpr std::string_view kPut = R"lua(
local key, value, expire_at, keep = unpack(ARGV)
local old = keep ~= '' and redis.call('HGET', records, key)
if old and is_live(old) then return end
redis.call('HSET', records, key, expire_at .. ' ' .. value)
if expire_at == '0' then
  redis.call('ZREM', expiry, key)
else
  redis.call('ZADD', expiry, expire_at, key)
end
)lua";

constexpr std::string_view kRead = R"lua(
local cursor, found = unpack(redis.call('HSCAN', records, ARGV[1], 'COUNT', '1000'))
local live = {}
for i = 1, #found, 2 do
  if is_live(found[i + 1]) then live[#live + 1] = {found[i], found[i + 1]} end
end
return {cursor, live}
)lua";

constexpr std::string_view kEndCursor = "0";  // Also where a scan starts.

RecordStore::Page read_records(Value reply) {
  RecordStore::Page page;
  if (reply[0].text() != kEndCursor) page.next = reply[0].text();
  const Value found = reply[1];
  for (std::size_t i = 0; i < found.size(); ++i) {
    const std::string_view entry = found[i][1].text();
    page.records.push_back({std::string{found[i][0].text()},
                            std::string{entry.substr(entry.find(' ') + 1)}, leading_number(entry)});
  }
  return page;
}

class RedisRecords final : public RecordStore {
 public:
  explicit RedisRecords(Shard& shard) : shard_{shard} {}

  void put(const Record& record, IfPresent if_present, EngineCompletion<Done> done) override {
    static const Script script{kOpenRecords, kPut};
    const std::string_view keep = if_present == IfPresent::keep ? "1" : "";
    run(script, {record.key, record.value, std::to_string(record.expire_at), keep},
        ignoring_reply(std::move(done)));
  }

  void read(std::string_view cursor, EngineCompletion<Page> done) override {
    static const Script script{kOpenRecords, kRead};
    run(script, {cursor.empty() ? kEndCursor : cursor}, map_reply(read_records, std::move(done)));
  }

  std::optional<std::string> eviction_risk() const override { return shard_.eviction_risk(); }

 private:
  void run(const Script& script, std::initializer_list<std::string_view> arguments,
           EngineCompletion<Reply> done) const {
    const KeyGroup keys = shard_.names().keys_of("records");
    Arguments all{"2", keys.key("records"), keys.key("records-expiry")};
    all.add(arguments);
    shard_.call({keys.slot, &script, std::move(all)}, std::move(done));
  }

  Shard& shard_;
};

}  // namespace

std::unique_ptr<RecordStore> make_record_store(Shard& shard) {
  return std::make_unique<RedisRecords>(shard);
}

}  // namespace gyre::redis
