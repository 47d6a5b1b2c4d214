#include "server/engine/redis/stream_scripts.hpp"

namespace gyre::redis {
namespace {

// A stream remembers the origin under which it was last used, and takes a new epoch under any
// other: see Term and Membership. A caller may not have heard of the latest generation yet, and
// must not undo it.
//
// A full Redis judges a script by its first write, so a needless DEL would let new streams in.
constexpr std::string_view kOpenStream = R"lua(
local top_key, history_key = KEYS[1], KEYS[2]
local epoch, last_origin, top, version =
  string.match(redis.call('GET', top_key) or '', '^(%S+) (%S+) (%d+) (.*)$')

if not epoch then
  if redis.call('LLEN', history_key) > 0 then redis.call('DEL', history_key) end
  top, version = '0', ''
elseif last_origin ~= origin then
  local last_term, last_generation = string.match(last_origin, '^(.*)/(%d+)$')
  if last_term == term and tonumber(last_generation) > generation then origin = last_origin end
end
local renewed = last_origin ~= origin
if renewed then epoch = string.sub(redis.sha1hex(origin .. ARGV[#ARGV] .. top_key), 1, 12) end

local function save(ttl)
  redis.call('SET', top_key, epoch .. ' ' .. origin .. ' ' .. top .. ' ' .. version, 'EX', ttl)
end
)lua";

// A version is 20 digits and then its epoch, since Lua's numbers would lose its low bits.
// A delta's base is left out if the message would pass Router::kMaxRequestBytes with it.
constexpr std::string_view kPublish = R"lua(
local result_key = KEYS[3]
local topic, entry, negated_size, ttl, meta_ttl, delta, new_version, result_ttl = unpack(ARGV)

local first_result = result_key and redis.call('GET', result_key)
local superseded = new_version ~= '' and version ~= ''
  and (#new_version == 20 or string.sub(new_version, 21) == string.sub(version, 21))
  and string.sub(new_version, 1, 20) <= string.sub(version, 1, 20)
if first_result or superseded then
  if renewed and top ~= '0' then save(meta_ttl) end
  return first_result and first_result .. ' idempotency' or epoch .. ' ' .. top .. ' version'
end

local previous = '0 '
if delta ~= '' then
  local newest = redis.call('LINDEX', history_key, '-1') or ''
  if #newest + #entry <= 24 * 2^20 then previous = #newest .. ' ' .. newest end
end
if redis.call('RPUSH', history_key, entry) > -negated_size then
  redis.call('LTRIM', history_key, negated_size, '-1')
end
redis.call('EXPIRE', history_key, ttl)
top = string.format('%d', top + 1)
if new_version ~= '' then version = new_version end
save(meta_ttl)

local position = epoch .. ' ' .. top
redis.call('PUBLISH', topic, '1S' .. position .. ' ' .. previous .. entry)
if result_key then redis.call('SET', result_key, position, 'EX', result_ttl) end
return position
)lua";

constexpr std::string_view kPublishOnce = R"lua(
local result_key = KEYS[1]
local topic, event, result_ttl = unpack(ARGV)

local first_result = redis.call('GET', result_key)
if first_result then return first_result .. ' idempotency' end
redis.call('SET', result_key, '', 'EX', result_ttl)
redis.call('PUBLISH', topic, event)
return ''
)lua";

// Entries hold no offsets: the last one's is the top. They are read a few at a time, so that Redis
// never copies much more than the caller takes.
//
// The position of an empty stream does not hold once its key has gone: a later stream may have been
// published to and then evicted or deleted, and Redis keeps no trace of that.
constexpr std::string_view kHistory = R"lua(
local meta_ttl, limit, reverse, since, since_epoch =
  ARGV[1], tonumber(ARGV[2]), ARGV[3] ~= '', tonumber(ARGV[4]), ARGV[5]
local max_bytes, empty_ttl = tonumber(ARGV[6]), ARGV[7]

local ttl = top == '0' and empty_ttl or meta_ttl
if renewed then save(ttl) else redis.call('EXPIRE', top_key, ttl) end
local position = epoch .. ' ' .. top
if limit == 0 or (since_epoch ~= '' and since_epoch ~= epoch) then return {position} end

local last = tonumber(top)
local oldest = last - redis.call('LLEN', history_key) + 1
local first = oldest
if since and reverse then
  if since - 1 > last then return {position} end
  last = since - 1
elseif since then
  first = math.max(first, since + 1)
end
if limit > 0 and reverse then
  first = math.max(first, last - limit + 1)
elseif limit > 0 then
  last = math.min(last, first + limit - 1)
end
if first > last then return {position} end

local entries, bytes = {}, 0
local step = max_bytes > 0 and 16 or last - first + 1
for from = first, last, step do
  local to = math.min(from + step - 1, last)
  for _, entry in ipairs(redis.call('LRANGE', history_key, from - oldest, to - oldest)) do
    entries[#entries + 1] = entry
    bytes = bytes + #entry
  end
  if max_bytes > 0 and bytes > max_bytes then return {position, 0, {}, bytes} end
end
return {position, first, entries}
)lua";

}  // namespace

const Script& publish_script() {
  static const Script script{kOpenStream, kPublish};
  return script;
}

const Script& publish_once_script() {
  static const Script script{kPublishOnce};
  return script;
}

const Script& history_script() {
  static const Script script{kOpenStream, kHistory};
  return script;
}

}  // namespace gyre::redis
