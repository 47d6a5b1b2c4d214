#include "server/engine/redis/map_script.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "proto/codec.hpp"
#include "server/engine/map_rules.hpp"
#include "server/engine/redis/stream_format.hpp"
#include "util/strings.hpp"

namespace gyre::redis {
namespace {

// All operations are in one script. After SCRIPT FLUSH, a call of a second script could be sent
// with its source, and so overtake an earlier call that Redis has rejected.
//
// The entries and the header are in one hash, so Redis cannot lose just some of them. It has no TTL
// while it has entries, so no volatile-* policy evicts it. Both sorted sets can be rebuilt from it.
//
// A full Redis accepts or refuses a script by its first write. So a write begins by adding, and a
// removal by freeing.
constexpr std::string_view kOpenMap = R"lua(
local entries, order, expiry, changes, cleared_key, result_key = unpack(KEYS)
local operation, rules, topic = ARGV[1], ARGV[2], ARGV[3]
local format = string.format

local function publish(event)
  if topic ~= '' then redis.call('PUBLISH', topic, event) end
end

-- The results of idempotency keys cannot be listed. They are valid only with the latest mark.
if operation == 'clear' then
  redis.call('UNLINK', entries, order, expiry, changes)
  redis.call('SET', cleared_key, ARGV[#ARGV], 'EX', ARGV[4])
  return publish('1G')
end

local epoch, last_origin, top, count, bytes, largest, scan_cursor, last_rules = string.match(
  redis.call('HGET', entries, '') or '', '^(%S+) (%S+) (%d+) (%d+) (%d+) (%d+) (%d+) (.*)$')
if operation == 'expire' then
  if not epoch then return {{0, 0, -1}, 0} end
  rules = last_rules
end
local key_ttl, stream_size, stream_ttl, meta_ttl, empty_ttl =
  string.match(rules, '^(%d+) (%d+) (%d+) (%d+) (%d+)')
local expires, has_stream = key_ttl ~= '0', stream_size ~= '0'

local renewed = not epoch
if renewed then
  top, count, bytes, largest, scan_cursor = 0, 0, 0, 0, '0'
  if redis.call('EXISTS', entries, order, expiry, changes) > 0 then
    redis.call('UNLINK', entries, order, expiry, changes)
  end
else
  top, count, bytes, largest = tonumber(top), tonumber(count), tonumber(bytes), tonumber(largest)
  origin = origin_after(last_origin)
  renewed = last_origin ~= origin
  if last_rules ~= rules then
    local last_key_ttl, last_stream_size = string.match(last_rules, '^(%d+) (%d+)')
    if last_key_ttl ~= '0' and not expires then redis.call('UNLINK', expiry) end
    if (last_stream_size ~= '0') ~= has_stream then
      redis.call('UNLINK', changes)
      renewed = true
    end
  end
end
if renewed then epoch = string.sub(redis.sha1hex(origin .. ARGV[#ARGV] .. entries), 1, 12) end
local is_changed, had_entries = renewed or last_rules ~= rules, count > 0

-- Stores the header, restarts the TTL of a map without entries, and returns the position.
local function close()
  if is_changed then
    redis.call('HSET', entries, '', format('%s %s %d %d %d %d %s %s',
      epoch, origin, top, count, bytes, largest, scan_cursor, rules))
  end
  local ttl = count > 0 and '0' or has_stream and top > 0 and meta_ttl or empty_ttl
  if ttl ~= '0' then
    redis.call('PEXPIRE', entries, ttl)
  elseif not had_entries then
    redis.call('PERSIST', entries)
  end
  return format('%s %d', epoch, top)
end

-- Returns an entry's size, its version, and where its publication and the key and tags in that end.
local function parse(entry)
  local size, version_length, head_length, start =
    string.match(entry, '^%d+ (%d+) (%d+) (%d+) %d+ ()')
  local first = start + version_length
  return tonumber(size), string.sub(entry, start, first - 1), first, first + head_length - 1
end

-- What a change with this key and tags ends with: field 1001 with the entry's, if they are others.
local function previous_tags(entry, head)
  local _, _, first, head_end = parse(entry)
  local old_head = string.sub(entry, first, head_end)
  if old_head == head then return '' end
  local field, length = '\202\62', #old_head
  while length >= 128 do
    field, length = field .. string.char(128 + length % 128), math.floor(length / 128)
  end
  return field .. string.char(length) .. old_head
end

local function add_change(publication, previous)
  top, is_changed = top + 1, true
  if not has_stream then return publish(format('1E%s %d 1P', epoch, top) .. publication) end
  if redis.call('RPUSH', changes, publication) > tonumber(stream_size) then
    redis.call('LTRIM', changes, '-' .. stream_size, '-1')
  end
  redis.call('PEXPIRE', changes, stream_ttl)
  publish(format('1S%s %d %d ', epoch, top, #previous) .. previous .. publication)
end

-- `head` is the key and tags of the removal, or empty for the entry's. Returns its size.
local function remove(key, entry, head, rest)
  local size, _, first, head_end = parse(entry)
  if head == '' then head = string.sub(entry, first, head_end) end
  local change = head .. rest .. previous_tags(entry, head)
  redis.call('HDEL', entries, key)
  redis.call('ZREM', order, key)
  if expires then redis.call('ZREM', expiry, key) end
  count, bytes = count - 1, bytes - size
  if count == 0 then bytes, largest = 0, 0 end
  add_change(change, '')
  return #change
end

-- How many entries one command may fetch, so that it copies about a megabyte at most.
local function fetch_count()
  return math.max(1, math.min(256, math.floor(2^20 / math.max(largest, 1))))
end

-- Adds some keys to the sorted sets, after one was lost or the map's keys began to expire.
local function rebuild_some()
  local found
  scan_cursor, found = unpack(redis.call('HSCAN', entries, scan_cursor, 'COUNT', fetch_count()))
  for i = 1, #found, 2 do
    if found[i] ~= '' then
      redis.call('ZADD', order, '0', found[i])
      if expires then redis.call('ZADD', expiry, 'NX', now_ms + key_ttl, found[i]) end
    end
  end
  if scan_cursor == '0' then count = redis.call('HLEN', entries) - 1 end
  is_changed = true
end

-- The milliseconds until there is something to expire, or -1.
local function next_expiry()
  if not expires or count == 0 then return -1 end
  if redis.call('ZCARD', expiry) < count then return 0 end
  local first = redis.call('ZRANGEBYSCORE', expiry, '-inf', '+inf', 'WITHSCORES', 'LIMIT', '0', '1')
  return math.max(first[2] - now_ms, 0)
end
)lua";

// A write or a removal returns its position and why it changed nothing, and then the bytes that it
// published besides its arguments. `expire` has such a second item too.
//
// A read returns the position, the number of keys, next_expiry() and what it has read.
constexpr std::string_view kMapOperations = R"lua(
if operation == 'write' or operation == 'remove' then
  local key, head, rest, result_ttl = unpack(ARGV, 4)
  local mark
  if result_key then
    mark = redis.call('GET', cleared_key)
    local first_mark, first = string.match(redis.call('GET', result_key) or '', '^(%d+) (.*)$')
    if first and (not mark or mark == first_mark) then return {first .. ' idempotency', 0} end
  end

  local old, extra_bytes = redis.call('HGET', entries, key), 0
  if operation == 'remove' then
    if not old then return {close() .. ' key_not_found', 0} end
    extra_bytes = remove(key, old, head, rest)
  else
    local size, version, condition, delta, max_keys, max_bytes = unpack(ARGV, 8)
    local old_size, old_version, old_first = 0, ''
    if old then old_size, old_version, old_first = parse(old) end
    if supersedes(old_version, version) then return {close() .. ' version', 0} end
    if old and (condition == 'if_new' or condition == 'renew') then
      if expires and condition == 'renew' then redis.call('ZADD', expiry, now_ms + key_ttl, key) end
      return {close() .. ' key_exists', 0}
    end
    if not old and condition == 'if_exists' then return {close() .. ' key_not_found', 0} end
    if not old and count >= tonumber(max_keys) then return {'- 0 max_keys', 0} end
    local new_bytes = bytes - old_size + size
    if new_bytes > math.max(bytes, tonumber(max_bytes)) then return {'- 0 max_bytes', 0} end

    if version == '' then version = old_version end
    local publication = head .. rest
    local entry = format('%d %s %d %d %d ', top + 1, size, #version, #head, #publication)
      .. version .. publication
    redis.call('HSET', entries, key, entry)
    if not old then
      redis.call('ZADD', order, '0', key)
      count = count + 1
    end
    if expires then redis.call('ZADD', expiry, now_ms + key_ttl, key) end
    bytes, largest = new_bytes, math.max(largest, #entry)
    local has_base = old and delta ~= '' and #old + #entry <= 24 * 2^20
    local previous = has_base and string.sub(old, old_first) or ''
    local tail = old and previous_tags(old, head) or ''
    add_change(publication .. tail, previous)
    extra_bytes = #previous + #tail
  end

  local position = close()
  if result_key then
    redis.call('SET', result_key, (mark or '0') .. ' ' .. position, 'EX', result_ttl)
  end
  return {position, extra_bytes}
end

if operation == 'expire' then
  local max_keys, rest, max_bytes = ARGV[4], ARGV[5], tonumber(ARGV[6])
  local removed, lag, read_bytes, sent_bytes = 0, 0, 0, 0
  local due =
    redis.call('ZRANGEBYSCORE', expiry, '-inf', now_ms, 'WITHSCORES', 'LIMIT', '0', max_keys)
  for i = 1, #due, 2 do
    local entry = redis.call('HGET', entries, due[i])
    if entry then
      sent_bytes = sent_bytes + remove(due[i], entry, '', rest) + #topic
      removed, lag = removed + 1, math.max(lag, now_ms - due[i + 1])
      read_bytes = read_bytes + #entry
    else
      redis.call('ZREM', expiry, due[i])
    end
    if sent_bytes >= max_bytes or read_bytes >= 2^20 then break end
  end
  if expires and redis.call('ZCARD', expiry) < count then rebuild_some() end
  if is_changed then close() end
  return {{removed, lag, next_expiry()}, sent_bytes}
end

local limit, max_bytes = tonumber(ARGV[4]), tonumber(ARGV[5])
local page, page_bytes = {}, 0
local function is_full() return #page >= limit or page_bytes >= max_bytes end
local function add(item) page[#page + 1], page_bytes = item, page_bytes + #item end

-- Returns the entries as one string, and the cursor of the next page.
if operation == 'state' then
  local cursor, key, has_more = ARGV[6], ARGV[7], false
  if key ~= '' then
    add(redis.call('HGET', entries, key) or '')
  elseif not is_full() then
    if redis.call('ZCARD', order) < count then
      rebuild_some()
      close()
      return nil
    end
    repeat
      local step = math.min(limit - #page, fetch_count())
      local keys = redis.call('ZRANGEBYLEX', order, '(' .. cursor, '+', 'LIMIT', '0', step + 1)
      local values = #keys > 0
        and redis.call('HMGET', entries, unpack(keys, 1, math.min(step, #keys)))
      local taken = 0
      while values and taken < #values and not is_full() do
        taken = taken + 1
        add(values[taken] or '')
      end
      cursor, has_more = keys[taken], taken < #keys
    until not has_more or is_full()
  end
  return {close(), count, next_expiry(), table.concat(page), has_more and cursor or ''}
end

-- Returns the changes in the order of reading, and the first one's offset. The last change in the
-- list has the top offset.
local since, reverse = tonumber(ARGV[6]), ARGV[7] ~= ''
local oldest = is_full() and top + 1 or top - redis.call('LLEN', changes) + 1
local first
if reverse then
  first = since and since - 1 or top
else
  first = math.max(oldest, (since or 0) + 1)
end
local offset = first
while offset >= oldest and offset <= top and not is_full() do
  local step = math.min(limit - #page, 16)
  local low = reverse and math.max(offset - step + 1, oldest) or offset
  local high = reverse and offset or math.min(offset + step - 1, top)
  local found = redis.call('LRANGE', changes, low - oldest, high - oldest)
  for i = 1, #found do
    if not is_full() then add(found[reverse and #found + 1 - i or i]) end
  end
  offset = reverse and low - 1 or high + 1
end
return {close(), count, next_expiry(), page, #page > 0 and first or 0}
)lua";

// Whatever a caller asks for, one read occupies Redis for a few milliseconds at most.
constexpr std::size_t kMaxPageEntries = 10'000;
constexpr std::size_t kMaxPageBytes = std::size_t{1} << 20;
// One round of expiry publishes about this much for a map at most.
constexpr std::size_t kMaxExpiryBytes = std::size_t{16} << 10;

std::string rules_text(const MapRules& rules) {
  return std::to_string(rules.key_ttl.count()) + ' ' + std::to_string(rules.stream_size) + ' ' +
         std::to_string(rules.stream_ttl.count()) + ' ' + std::to_string(rules.meta_ttl.count()) +
         ' ' + std::to_string(empty_map_ttl(rules).count());
}

std::string_view condition_of(const MapWriteOptions& options) {
  if (options.key_mode == KeyMode::if_new) return options.renews_key ? "renew" : "if_new";
  return options.key_mode == KeyMode::if_exists ? "if_exists" : "";
}

// Two Protobuf messages in a row read as one, so the script can join the parts of a publication.
std::string record_of(const proto::Publication& part) {
  std::string bytes;
  proto::append_record(part, bytes);
  return bytes;
}

void add_page_size(Request& request, MapPageSize size) {
  request.arguments.add({std::to_string(std::min(size.entries, kMaxPageEntries)),
                         std::to_string(std::min(size.bytes, kMaxPageBytes))});
}

bool add_entry(MapPage& page, std::string_view record, std::uint64_t offset) {
  auto publication = std::make_shared<proto::Publication>();
  if (!proto::read_record(record, *publication) || publication->key.empty()) return false;
  publication->delta = false;
  publication->offset = offset;
  if (offset == 1) publication->epoch = page.top.epoch;
  const std::int64_t time_ms = std::exchange(publication->time, 0);
  page.entries.push_back({std::move(publication), time_ms});
  return true;
}

// Takes the first entry from `entries`. Returns false if it is damaged.
bool take_entry(std::string_view& entries, MapPage& page, bool has_stream) {
  const auto take_number = [&] { return parse_integer<std::uint64_t>(take_until(" ", entries)); };
  const auto offset = take_number();
  take_until(" ", entries);
  const auto version_length = take_number();
  take_until(" ", entries);
  const auto length = take_number();
  if (!offset || !version_length || !length || *version_length > entries.size()) return false;
  entries.remove_prefix(*version_length);
  if (*length > entries.size()) return false;
  const std::string_view record = entries.substr(0, *length);
  entries.remove_prefix(*length);
  return add_entry(page, record, has_stream ? *offset : 0);
}

std::optional<std::chrono::milliseconds> delay_in(Value delay_ms) {
  if (delay_ms.integer() < 0) return std::nullopt;
  return std::chrono::milliseconds{delay_ms.integer()};
}

}  // namespace

std::chrono::milliseconds empty_map_ttl(const MapRules& rules) {
  if (!rules.has_stream() || rules.meta_ttl.count() == 0) return kEmptyStreamTtl;
  return std::min<std::chrono::milliseconds>(rules.meta_ttl, kEmptyStreamTtl);
}

MapRequests::MapRequests(const Names& names, std::string_view channel, bool publishes)
    : keys_{names.keys_of(channel)}, topic_{publishes ? names.channel_topic(channel) : ""} {}

Request MapRequests::begin(std::string_view operation, const MapRules* rules,
                           std::optional<std::string_view> idempotency_key) const {
  static const Script script{std::string{kOriginAfter}.append(kSupersedes).append(kOpenMap),
                             kMapOperations};
  Arguments arguments{idempotency_key ? "6" : "4", keys_.key("map"), keys_.key("map-order"),
                      keys_.key("map-expiry"), keys_.key("map-changes")};
  if (idempotency_key) {
    arguments.add({keys_.key("map-cleared"), keys_.key("map-result.").append(*idempotency_key)});
  }
  arguments.add({operation, rules != nullptr ? rules_text(*rules) : "", topic_});
  return {keys_.slot, &script, std::move(arguments)};
}

Request MapRequests::write(proto::Publication change, const MapRules& rules,
                           const MapWriteOptions& options, std::int64_t now_ms) const {
  std::optional<std::string_view> idempotency_key;
  if (!options.idempotency_key.empty()) idempotency_key = options.idempotency_key;
  Request request = begin(change.removed ? "remove" : "write", &rules, idempotency_key);

  const std::size_t size = change.content_bytes();
  const bool delta = options.delta && rules.has_stream() && !change.removed;
  const bool takes_entrys_tags = change.removed && change.tags->empty();
  const proto::Publication head{.tags = std::move(change.tags), .key = std::move(change.key)};
  proto::Publication rest{.delta = delta, .removed = change.removed, .time = now_ms};
  if (!change.removed) {
    rest.data = std::move(change.data);
    rest.info = std::move(change.info);
  }
  request.arguments.add({head.key, takes_entrys_tags ? "" : record_of(head), record_of(rest),
                         ttl_text(rules.idempotency_ttl)});
  if (!change.removed) {
    request.arguments.add({std::to_string(size),
                           version_text(options.version, options.version_epoch),
                           condition_of(options), delta ? "1" : "", std::to_string(rules.max_keys),
                           std::to_string(rules.max_bytes)});
  }
  constexpr std::size_t kEnvelopeBytes = 64;
  request.pubsub_bytes = kEnvelopeBytes + topic_.size() + size;
  request.max_extra_bytes = request.pubsub_bytes;
  return request;
}

Request MapRequests::read(const MapRules& rules, const MapStateQuery& query) const {
  Request request = begin("state", &rules);
  add_page_size(request, query.size);
  request.arguments.add({query.cursor, query.key});
  return request;
}

Request MapRequests::read(const MapRules& rules, const MapChangesQuery& query) const {
  Request request = begin("changes", &rules);
  add_page_size(request, query.size);
  request.arguments.add(
      {query.since ? std::to_string(*query.since) : "", query.reverse ? "1" : ""});
  return request;
}

Request MapRequests::clear(const MapRules& rules) const {
  Request request = begin("clear", &rules, "");
  request.arguments.add(ttl_text(rules.idempotency_ttl));
  request.pubsub_bytes = topic_.size() + 1;
  return request;
}

Request MapRequests::expire(std::int64_t max_keys, std::int64_t now_ms) const {
  Request request = begin("expire", nullptr);
  request.arguments.add({std::to_string(std::min<std::int64_t>(max_keys, kMaxPageEntries)),
                         record_of({.removed = true, .time = now_ms}),
                         std::to_string(kMaxExpiryBytes)});
  request.pubsub_bytes = 1;
  request.max_extra_bytes = kMaxExpiryBytes;
  return request;
}

EngineResult<MapWriteResult> read_map_write(Value reply, bool has_stream) {
  std::string_view text = reply[0].text();
  MapWriteResult result;
  if (has_stream) result.position = parse_position(text);
  take_until(" ", text);
  take_until(" ", text);
  if (text == "max_keys") return too_many_keys();
  if (text == "max_bytes") return too_many_bytes();
  using enum MapSuppression;
  for (const MapSuppression why : {idempotency, version, key_exists, key_not_found}) {
    if (text == name_of(why)) result.suppressed = why;
  }
  return result;
}

proto::StreamPosition MapReadReply::position() const { return parse_position(reply_[0].text()); }

std::optional<std::chrono::milliseconds> MapReadReply::next_expiry() const {
  return delay_in(reply_[2]);
}

EngineResult<MapPage> MapReadReply::page(bool has_stream, const MapStateQuery& /*query*/) const {
  MapPage page{.next = std::string{reply_[4].text()},
               .key_count = static_cast<std::size_t>(reply_[1].integer())};
  if (has_stream) page.top = position();
  for (std::string_view entries = reply_[3].text(); !entries.empty();) {
    if (!take_entry(entries, page, has_stream))
      return EngineError{"an entry of the map in Redis is damaged"};
  }
  return page;
}

EngineResult<MapPage> MapReadReply::page(bool has_stream, const MapChangesQuery& query) const {
  MapPage page;
  if (!has_stream) return page;
  page.top = position();
  const auto first = static_cast<std::uint64_t>(reply_[4].integer());
  const Value changes = reply_[3];
  for (std::size_t i = 0; i < changes.size(); ++i) {
    if (!add_entry(page, changes[i].text(), query.reverse ? first - i : first + i))
      return EngineError{"a change of the map in Redis is damaged"};
  }
  return page;
}

MapExpiryReply::MapExpiryReply(const Value& reply)
    : removed_keys{reply[0][0].integer()},
      lag{reply[0][1].integer()},
      next_expiry{delay_in(reply[0][2])} {}

}  // namespace gyre::redis
