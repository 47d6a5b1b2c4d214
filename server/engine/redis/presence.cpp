#include <charconv>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "proto/codec.hpp"
#include "server/engine/redis/parts.hpp"
#include "util/strings.hpp"

namespace gyre::redis {
namespace {

// An entry is "<length of the user>:<user><record>". Each user's entries are counted as they are
// added and removed, so the statistics take constant time.
//
// Redis may evict any one of the three keys. The other two are then rebuilt from the entries, and
// lost entries come back when their nodes renew them.
//
// A full Redis accepts or refuses a script by its first write, so drop() and rebuild() begin with a
// write that frees memory.
constexpr std::string_view kOpenPresence = R"lua(
local entries, expiry, users = KEYS[1], KEYS[2], KEYS[3]
local ttl_ms = ARGV[1]

local function user_in(entry)
  local length, start = string.match(entry, '^(%d+):()')
  return string.sub(entry, start, start + length - 1)
end

local function drop(client)
  local entry = redis.call('HGET', entries, client)
  if entry then
    redis.call('HDEL', entries, client)
    local user = user_in(entry)
    if redis.call('HINCRBY', users, user, '-1') <= 0 then redis.call('HDEL', users, user) end
  end
  redis.call('ZREM', expiry, client)
end

-- Removes up to `limit` expired entries, and returns whether there may be more.
local function drop_expired(limit)
  local expired = redis.call('ZRANGEBYSCORE', expiry, '-inf', now_ms, 'LIMIT', '0', limit)
  for _, client in ipairs(expired) do drop(client) end
  return #expired == tonumber(limit)
end

local function keep_keys()
  for _, key in ipairs(KEYS) do redis.call('PEXPIRE', key, ttl_ms) end
end

local function rebuild()
  redis.call('DEL', users)
  for _, client in ipairs(redis.call('ZRANGEBYSCORE', expiry, '-inf', '+inf')) do
    if not redis.call('HGET', entries, client) then redis.call('ZREM', expiry, client) end
  end
  local cursor, found, counted = '0', nil, {}
  repeat
    cursor, found = unpack(redis.call('HSCAN', entries, cursor, 'COUNT', '1000'))
    for i = 1, #found, 2 do
      if not counted[found[i]] then redis.call('HINCRBY', users, user_in(found[i + 1]), '1') end
      counted[found[i]] = true
      redis.call('ZADD', expiry, 'NX', now_ms + ttl_ms, found[i])
    end
  until cursor == '0'
  keep_keys()
end

local count = redis.call('HLEN', entries)
if count ~= redis.call('ZCARD', expiry) or (count > 0) ~= (redis.call('HLEN', users) > 0) then
  rebuild()
end
)lua";

// Each write removes a few expired entries, so a channel stays small even if nobody reads it.
constexpr std::string_view kAdd = R"lua(
local client, entry = ARGV[2], ARGV[3]
drop_expired('16')
local old = redis.call('HGET', entries, client)
if old ~= entry then
  if old then drop(client) end
  redis.call('HSET', entries, client, entry)
  redis.call('HINCRBY', users, user_in(entry), '1')
end
redis.call('ZADD', expiry, now_ms + ttl_ms, client)
keep_keys()
)lua";

constexpr std::string_view kRemove = "drop(ARGV[2])";

// A read must not see expired entries, and a dead node may have left any number of them. To avoid
// blocking Redis, a read removes some, returns nil if there may be more, and is then repeated.
//
// HSCAN returns whole buckets, and all of a small hash, so a step may give more than its COUNT. A
// page ends before the step that does not fit. If that is its first, the step is split: its clients
// are given in the order of their ids, and the next page repeats the step and skips those given. It
// skips none if the step then ends elsewhere, because that step may cover other buckets.
//
// A cursor is "<term>:<HSCAN cursor>", followed after a split by ":<end of the step>:<last id>". An
// HSCAN cursor would skip entries on another server, so the listing starts again in a new term.
constexpr std::string_view kList = R"lua(
if drop_expired('256') then return nil end
local cursor_term, cursor, split_end, last_id = string.match(ARGV[2], '^([^:]*):(%d+):?(%d*):?(.*)')
if cursor_term ~= term then cursor, split_end = '0', nil end
local limit, page = tonumber(ARGV[3]), {}

for _ = 1, 64 do
  local room = limit - #page
  -- The first step is as short as it can be. The others leave room for a long last bucket.
  local step_count = #page == 0 and 1 or math.max(room - 8, 1)
  local step_end, found = unpack(redis.call('HSCAN', entries, cursor, 'COUNT', step_count))
  local step = {}
  for i = 1, #found, 2 do
    if step_end ~= split_end or found[i] > last_id then step[#step + 1] = i end
  end

  if #step > room then
    if #page > 0 then break end
    table.sort(step, function(a, b) return found[a] < found[b] end)
    for i = 1, limit do page[i] = found[step[i] + 1] end
    return {table.concat({term, cursor, step_end, found[step[limit]]}, ':'), page}
  end
  for _, i in ipairs(step) do page[#page + 1] = found[i + 1] end
  if step_end == '0' then return {'', page} end
  cursor = step_end
end
return {term .. ':' .. cursor, page}
)lua";

constexpr std::string_view kStats = R"lua(
if drop_expired('256') then return nil end
return {redis.call('HLEN', entries), redis.call('HLEN', users)}
)lua";

bool read_entry(std::string_view entry, proto::ClientInfo& client) {
  std::size_t user_length = 0;
  const char* colon = std::from_chars(entry.begin(), entry.end(), user_length).ptr;
  const std::string_view rest{colon, entry.end()};
  return user_length < rest.size() && proto::read_record(rest.substr(user_length + 1), client);
}

bool is_list_cursor(std::string_view cursor) {
  take_until(":", cursor);
  return parse_integer<std::uint64_t>(take_until(":", cursor)).has_value();
}

EngineResult<PresencePage> read_presence_page(Value scan) {
  PresencePage page;
  page.next = scan[0].text();
  for (std::size_t i = 0; i < scan[1].size(); ++i) {
    auto client = std::make_shared<proto::ClientInfo>();
    if (!read_entry(scan[1][i].text(), *client)) {
      return EngineError{"an entry of the presence in Redis is damaged"};
    }
    page.clients.push_back(std::move(client));
  }
  return page;
}

PresenceStats read_stats(Value counts) {
  return {static_cast<std::uint32_t>(counts[0].integer()),
          static_cast<std::uint32_t>(counts[1].integer())};
}

class RedisPresence final : public PresenceStore {
 public:
  RedisPresence(const Shards& shards, Duration ttl)
      : shards_{shards}, ttl_{std::chrono::ceil<std::chrono::milliseconds>(ttl)} {}

  void add(std::string_view channel, const proto::ClientInfo& client,
           EngineCompletion<Done> done) override {
    static const Script script{kOpenPresence, kAdd};
    std::string entry = std::to_string(client.user.size()) + ':' + client.user;
    proto::append_record(client, entry);
    run(script, channel, {client.client, entry}, ignoring_reply(std::move(done)));
  }

  void remove(std::string_view channel, std::string_view client_id,
              EngineCompletion<Done> done) override {
    static const Script script{kOpenPresence, kRemove};
    run(script, channel, {client_id}, ignoring_reply(std::move(done)));
  }

  void list(std::string_view channel, std::string_view cursor, std::size_t limit,
            EngineCompletion<PresencePage> done) override {
    if (!cursor.empty() && !is_list_cursor(cursor)) {
      return done(EngineError{"the cursor is another store's", EngineError::Kind::bad_request});
    }
    static const Script script{kOpenPresence, kList};
    read(script, std::string{channel}, std::string{cursor}, limit,
         map_reply(read_presence_page, std::move(done)));
  }

  void stats(std::string_view channel, EngineCompletion<PresenceStats> done) override {
    static const Script script{kOpenPresence, kStats};
    read(script, std::string{channel}, {}, 0, map_reply(read_stats, std::move(done)));
  }

 private:
  void read(const Script& script, const std::string& channel, const std::string& cursor,
            std::size_t limit, EngineCompletion<Reply> done) const {
    run(script, channel, {cursor, std::to_string(limit)},
        [this, &script, channel, cursor, limit, done = std::move(done)](EngineResult<Reply> reply) {
          if (reply && reply->is_nil()) return read(script, channel, cursor, limit, done);
          done(std::move(reply));
        });
  }

  void run(const Script& script, std::string_view channel,
           std::initializer_list<std::string_view> arguments, EngineCompletion<Reply> done) const {
    Shard& shard = shard_for(shards_, channel);
    const KeyGroup keys = shard.names().keys_of(channel);
    Arguments all{"3", keys.key("presence"), keys.key("presence-expiry"),
                  keys.key("presence-users"), std::to_string(ttl_.count())};
    all.add(arguments);
    shard.call({keys.slot, &script, std::move(all)}, std::move(done));
  }

  const Shards& shards_;
  const std::chrono::milliseconds ttl_;
};

}  // namespace

std::unique_ptr<PresenceStore> make_presence_store(const Shards& shards, Duration ttl) {
  return std::make_unique<RedisPresence>(shards, ttl);
}

}  // namespace gyre::redis
