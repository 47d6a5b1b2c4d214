// Who is online and which channels are occupied, across all nodes. docs/formats.md lists the keys.
//
// From one report to the next, `clock` advances as Redis's clock does, but by no more than a
// second, or a third of `node_timeout`. A holder's entry in `sequences` is removed when it times
// out, or is behind what its node was told.
//
// A report makes a reset event if it finds another `origin`, if Redis has lost the holder's last
// answered report but not an earlier one, or if it has lost them all and another master answered
// it. One report has at most 500 changes, clears at most 500 holds of a dead node, and ends at most
// 500 grace periods.

#include <string>
#include <string_view>
#include <utility>

#include "server/engine/redis/parts.hpp"

namespace gyre::redis {
namespace {

// A version is at least the time in microseconds, so it keeps rising even if Redis loses its data.
constexpr std::string_view kOpenOccupancy = R"lua(
local state, leases, sequences, holds, holders, leaving, outbox = unpack(KEYS)
local present = {u = KEYS[8], c = KEYS[9]}

local function digits(number) return string.format('%d', number) end
local function stored(field) return tonumber(redis.call('HGET', state, field)) or 0 end

local version = math.max(stored('version'), now_us)
)lua";

// Leases, grace periods and claims are timed by `clock`, which stands still while no node calls. So
// nothing times out because Redis was down or its clock was set. The nodes' estimates of the time
// differ slightly, so one that is just behind the last call's counts as equal to it.
//
// A full Redis accepts or refuses a script by its first write, so this one begins with a write that
// frees memory. Leases can then still be renewed and the outbox emptied.
constexpr std::string_view kReport = R"lua(
local grace, lease, claim, max_bytes, wanted, max_work, max_events = unpack(ARGV, 1, 7)
local holder, sequence, confirmed, seen, delivered, lost_by_node, wants, closing = unpack(ARGV, 8, 15)
local seen_term, first_change = ARGV[16], 17
wants, closing = wants == '1', closing == '1'

local last_sequence = tonumber(redis.call('HGET', sequences, holder))
if last_sequence and last_sequence >= tonumber(sequence) then return {} end
local forgotten = not closing and (last_sequence or 0) < tonumber(confirmed)
if forgotten then delivered = '0' end

version = math.max(version, tonumber(seen))
local called = stored('called')
local now = math.abs(now_ms - called) < 1000 and math.max(now_ms, called) or now_ms
local clock = stored('clock') + math.max(0, math.min(now - called, 1000, math.floor(lease / 3)))
local bytes, lost, dropped = stored('bytes'), stored('lost'), 0

local finished = redis.call('ZRANGEBYSCORE', outbox, '-inf', delivered)
redis.call('ZREMRANGEBYSCORE', outbox, '-inf', delivered)
for _, event in ipairs(finished) do bytes = bytes - #event end

-- Events that report a loss are added without `may_drop`, so they are kept even in a full outbox.
local function add_event(kind, text, may_drop)
  version = version + 1
  if not string.find(wanted, kind, 1, true) then return end
  local event = digits(version) .. ' ' .. digits(now) .. ' ' .. holder .. ' ' .. kind .. text
  if may_drop and bytes + #event > tonumber(max_bytes) then
    dropped = dropped + 1
  else
    bytes = bytes + #event
    redis.call('ZADD', outbox, digits(version), event)
  end
end

local function arrive(subject)
  local kind, name = string.sub(subject, 1, 1), string.sub(subject, 2)
  if redis.call('ZSCORE', present[kind], name) then return end
  add_event(string.upper(kind), name, true)
  redis.call('ZADD', present[kind], digits(version), name)
end

local function depart(subject)
  local kind, name = string.sub(subject, 1, 1), string.sub(subject, 2)
  if redis.call('ZREM', present[kind], name) == 1 then add_event(kind, name, true) end
end

local function release(owner, subject)
  if redis.call('ZREM', holds, owner .. ' ' .. subject) == 1
      and redis.call('HINCRBY', holders, subject, '-1') <= 0 then
    redis.call('HDEL', holders, subject)
  end
end

local function holds_of(owner, limit)
  return redis.call('ZRANGEBYLEX', holds, '[' .. owner .. ' ', '(' .. owner .. '!', 'LIMIT', '0', limit)
end

-- Adds a reset event if state may have been lost. Redis replicates only after it has answered, so a
-- new master may lack the last changes. And a node that arrives late from another master has been
-- sending that master's events to the backend.
local function check_master()
  local is_new_term = redis.call('HGET', state, 'origin') ~= term
  if is_new_term then redis.call('HSET', state, 'origin', term) end
  -- The node starts again as a new holder, so this lease's expiry must not report a lost node.
  local went_back = forgotten and redis.call('HDEL', sequences, holder) == 1
  if is_new_term or went_back or (forgotten and seen_term ~= term) then add_event('R', '') end
end

local function take_report()
  redis.call('HSET', sequences, holder, sequence)
  redis.call('ZADD', leases, clock + lease, holder)
  for i = first_change, argument_count do
    local arrived, held, subject = string.match(ARGV[i], '^(.)(.)(.*)$')
    if arrived == '1' or held == '1' then arrive(subject) end
    if held == '0' then
      release(holder, subject)
      redis.call('ZADD', leaving, clock + grace, subject)
    elseif redis.call('ZADD', holds, '0', holder .. ' ' .. subject) == 1 then
      redis.call('HINCRBY', holders, subject, '1')
    end
  end
  lost = lost + lost_by_node
  if closing and #holds_of(holder, '1') == 0 then
    redis.call('HDEL', sequences, holder)
    redis.call('ZREM', leases, holder)
  end
end

-- Releases some holds of a node whose lease has expired. Its clients have had the whole lease to
-- reconnect, so they get no grace period. Returns whether there may be more to do.
local function reap()
  local dead = redis.call('ZRANGEBYSCORE', leases, '-inf', clock, 'LIMIT', '0', '1')[1]
  if not dead then return false end
  if redis.call('HDEL', sequences, dead) == 1 then add_event('N', '') end
  local left = holds_of(dead, max_work)
  for _, hold in ipairs(left) do
    local subject = string.sub(hold, #dead + 2)
    release(dead, subject)
    redis.call('ZADD', leaving, 'NX', clock, subject)
  end
  if #left == 0 then redis.call('ZREM', leases, dead) end
  return true
end

local function end_graces(deadline)
  local due = redis.call('ZRANGEBYSCORE', leaving, '-inf', deadline, 'LIMIT', '0', max_work)
  for _, subject in ipairs(due) do
    redis.call('ZREM', leaving, subject)
    if not redis.call('HGET', holders, subject) then depart(subject) end
  end
  return #due == tonumber(max_work)
end

local function first_events(limit)
  local events = redis.call('ZRANGEBYSCORE', outbox, '-inf', '+inf', 'LIMIT', '0', limit)
  for i, event in ipairs(events) do
    local its_version, its_time, author, rest = string.match(event, '^(%d+) (%d+) (%S+) (.*)$')
    events[i] = {tonumber(its_version), tonumber(its_time), author, rest}
  end
  return events
end

-- Only one node delivers events at a time, which keeps them in order. Another takes over when that
-- node's claim has run out or the node has gone.
local function claim_events()
  local courier = redis.call('HGET', state, 'courier') or ''
  if courier ~= holder and clock < stored('claimed') and redis.call('HGET', sequences, courier) then
    return {}
  end
  local events = first_events(max_events)
  redis.call('HSET', state, 'courier', #events > 0 and holder or '', 'claimed', clock + claim)
  return events
end

check_master()
local more, events = false, {}
if not forgotten then
  take_report()
  local last = closing and redis.call('ZCARD', leases) == 0
  if last or not closing then
    more = reap()
    more = end_graces(last and '+inf' or clock) or more
  end
  lost = lost + dropped
  if lost > 0 and (#finished > 0 or redis.call('ZCARD', outbox) == 0) then
    add_event('O', digits(lost))
    lost = 0
  end
  if wants and (last or not closing) then events = claim_events() end
end

redis.call('HSET', state, 'version', digits(version), 'clock', clock, 'called', digits(now),
           'bytes', bytes, 'lost', lost)
local oldest = first_events('1')[1]
return {forgotten and 1 or 0, more and 1 or 0, version, oldest and oldest[1] or version + 1,
        redis.call('ZCARD', outbox), dropped, events, term}
)lua";

constexpr std::string_view kListSubjects = R"lua(
local kind, cursor, limit = unpack(ARGV)
local names = redis.call('ZRANGEBYSCORE', present[kind], '(' .. cursor, '+inf', 'LIMIT', '0', limit + 1)
local following = 0
if #names > tonumber(limit) then
  table.remove(names)
  following = tonumber(redis.call('ZSCORE', present[kind], names[#names]))
end
redis.call('HDEL', state, 'version')  -- A full Redis requires the first write to free memory.
redis.call('HSET', state, 'version', digits(version))
return {names, version, following}
)lua";

constexpr std::string_view digit_of(bool flag) { return flag ? "1" : "0"; }

EngineResult<OccupancyStore::Receipt> read_receipt(Value reply) {
  if (reply.size() == 0) return EngineError{"Redis has a later report of this node"};
  OccupancyStore::Receipt receipt{.forgotten = reply[0].integer() == 1,
                                  .has_more_work = reply[1].integer() == 1,
                                  .version = reply[2].integer(),
                                  .origin = std::string{reply[7].text()},
                                  .oldest = reply[3].integer(),
                                  .outbox_size = static_cast<std::uint64_t>(reply[4].integer()),
                                  .dropped = static_cast<std::uint64_t>(reply[5].integer())};
  const Value events = reply[6];
  for (std::size_t i = 0; i < events.size(); ++i) {
    const Value event = events[i];
    const std::string_view rest = event[3].text();
    if (rest.empty()) return EngineError{"an event in Redis is damaged"};
    receipt.events.push_back({static_cast<OccupancyEvent::Kind>(rest.front()), event[0].integer(),
                              event[1].integer(), std::string{event[2].text()},
                              std::string{rest.substr(1)}});
  }
  return receipt;
}

OccupancyStore::Page read_subjects(Value reply) {
  OccupancyStore::Page page{.version = reply[1].integer(), .next = reply[2].integer()};
  const Value names = reply[0];
  for (std::size_t i = 0; i < names.size(); ++i) page.names.emplace_back(names[i].text());
  return page;
}

class RedisOccupancy final : public OccupancyStore {
 public:
  RedisOccupancy(Shard& shard, std::string_view owner)
      : shard_{shard}, keys_{shard.names().keys_of(owner)} {}

  void report(const Rules& rules, const Report& report, EngineCompletion<Receipt> done) override {
    using std::to_string;
    static const Script script{kOpenOccupancy, kReport};
    Request request = request_for(script);
    request.arguments.add({to_string(rules.grace.count()), to_string(rules.lease.count()),
                           to_string(rules.claim.count()), to_string(rules.max_outbox_bytes),
                           rules.wanted, to_string(kMaxChanges), to_string(kMaxEvents)});
    request.arguments.add({report.holder, to_string(report.sequence), to_string(report.confirmed),
                           to_string(report.version), to_string(report.delivered),
                           to_string(report.lost), digit_of(report.wants_events),
                           digit_of(report.closing), report.origin});
    for (const auto& [subject, arrived, held] : report.changes) {
      request.arguments.add(std::string{digit_of(arrived)}.append(digit_of(held)).append(subject));
    }
    shard_.call(std::move(request), map_reply(read_receipt, std::move(done)));
  }

  void list(SubjectKind kind, std::int64_t cursor, std::size_t limit,
            EngineCompletion<Page> done) override {
    static const Script script{kOpenOccupancy, kListSubjects};
    Request request = request_for(script);
    request.arguments.add(
        {std::string(1, static_cast<char>(kind)), std::to_string(cursor), std::to_string(limit)});
    shard_.call(std::move(request), map_reply(read_subjects, std::move(done)));
  }

 private:
  Request request_for(const Script& script) const {
    return {keys_.slot,
            &script,
            {"9", keys_.key("state"), keys_.key("leases"), keys_.key("sequences"),
             keys_.key("holds"), keys_.key("holders"), keys_.key("leaving"), keys_.key("outbox"),
             keys_.key("online"), keys_.key("occupied")}};
  }

  Shard& shard_;
  const KeyGroup keys_;
};

}  // namespace

std::unique_ptr<OccupancyStore> make_occupancy_store(Shard& shard, std::string_view owner) {
  return std::make_unique<RedisOccupancy>(shard, owner);
}

}  // namespace gyre::redis
