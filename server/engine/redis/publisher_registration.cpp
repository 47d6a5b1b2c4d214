#include "server/engine/redis/publisher_registration.hpp"

#include <utility>

#include "server/engine/redis/publish_lease.hpp"
#include "server/runtime/log.hpp"

namespace gyre::redis {
namespace {

using std::chrono::milliseconds;

static_assert(PublisherRegistration::kFirstWait > PublishLease::kDuration);

// Allows for the error in the estimate of Redis's clock, and for the time that a reply takes.
constexpr milliseconds kClockMargin{100};

// An entry is "<node> <state> <since>". The state is the term in which the node last registered, or
// `missing` if it has not followed to the current term. An entry that is much older than the term
// belongs to a node that had already gone. The arguments after the fourth are the nodes that the
// caller knew in the last term, since their entries may have been lost.
//
// A generation is the time at which it was raised, so it shows whether a raise is still due.
//
// A full Redis accepts or refuses a script by its first write, so both scripts begin with a write
// that frees memory.
constexpr std::string_view kRegister = R"lua(
local nodes, node = KEYS[1], ARGV[1]
local lease, first_wait, last_wait = tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local present, missing, awaited, due = {}, 0, 0, 0

local function put(id, state)
  redis.call('HSET', nodes, id, string.format('%s %s %d', id, state, now_ms))
end

local function miss(id)
  put(id, 'missing')
  missing, awaited = missing + 1, awaited + 1
end

redis.call('HDEL', nodes, node)
put(node, term)
for _, entry in ipairs(redis.call('HVALS', nodes)) do
  local id, state, since = string.match(entry, '^(%S+) (%S+) (%d+)$')
  if state == 'missing' and generation < since + last_wait then
    missing = missing + 1
    if generation < since + first_wait then awaited = awaited + 1 end
    for _, time in ipairs({since + first_wait, since + last_wait}) do
      if generation < time and time <= now_ms then due = math.max(due, time) end
    end
  elseif state == 'missing' or now_ms - since > (state == term and lease or last_wait) then
    redis.call('HDEL', nodes, id)
  elseif state == term then
    present[#present + 1] = id
  else
    miss(id)
  end
end
for i = 5, argument_count do
  if not redis.call('HGET', nodes, ARGV[i]) then miss(ARGV[i]) end
end
return {present, missing, awaited, due}
)lua";

// A generation is at least the current time, so it exceeds any that a failover has lost. The script
// does nothing if another node has already raised it past the time in its argument.
constexpr std::string_view kRaiseGeneration = R"lua(
local stored = tonumber(redis.call('GET', KEYS[1])) or 0
if stored >= tonumber(ARGV[1]) then return end
local raised = math.max(stored + 1, now_ms)
redis.call('DEL', KEYS[1])
redis.call('SET', KEYS[1], string.format('%d', raised))
)lua";

std::string millis_text(milliseconds duration) { return std::to_string(duration.count()); }

Async<EngineResult<Reply>> run_on(Master& master, const Script& script, Arguments arguments) {
  if (!master.identified()) co_return master.connection().last_error();
  Future<EngineResult<Reply>> future{master.connection().loop()};
  master.run(script, arguments, future.completion());
  co_return fail_on_error_reply(co_await future);
}

}  // namespace

void PublisherRegistration::on_acknowledged(const Master& master) {
  if (const std::string& term_id = master.status().term.id; term_id != last_.term_id) {
    if (!last_.term_id.empty()) last_in_former_term_ = last_.time;
    last_.term_id = term_id;
  }
  last_.time = loop_.now();
}

Async<PublisherRegistration::Change> PublisherRegistration::renew(Master& master, MasterKeys keys) {
  // Registrations that have just moved here with a slot belong to their former master.
  const Term term = master.status().term;
  if (term.id == term_id_ && keys.nodes != keys_.nodes && master.identified()) {
    master.connection().send({"DEL", keys.nodes});
  }
  keys_ = std::move(keys);
  if (!last_.term_id.empty() && last_.term_id != term.id) {
    last_in_former_term_ = std::exchange(last_, {}).time;
  }
  if (const std::optional<TimePoint> published =
          std::exchange(last_in_former_term_, std::nullopt)) {
    const milliseconds age = std::chrono::floor<milliseconds>(loop_.now() - *published);
    const std::int64_t published_ms = master.now_ms() - (age - kClockMargin).count();
    if (published_ms > term.began_ms) raise_after_ms_ = published_ms;
  }

  // Until the generation is raised, do not register: the others must count this node as missing.
  if (raise_after_ms_) co_await raise_generation(master);
  if (!raise_after_ms_) {
    co_await register_on(master);
    if (raise_after_ms_) co_await raise_generation(master);
  }

  const Master::Status& status = master.status();
  const std::string former_term = std::exchange(term_id_, status.term.id);
  const std::int64_t former_generation = std::exchange(generation_, status.generation);
  if (former_term.empty()) co_return Change::none;
  if (former_term != term_id_) co_return Change::term;
  co_return former_generation != generation_ ? Change::generation : Change::none;
}

bool PublisherRegistration::may_leave(const Master& master) const {
  return master.identified() && master.status().term.id == registered_term_id_ && !raise_after_ms_;
}

// The next renew() retries after a failure. A master that refuses writes has no streams to protect.
Async<> PublisherRegistration::register_on(Master& master) {
  static const Script script{kRegister};
  const std::string term_id = master.status().term.id;
  const bool arriving = term_id != registered_term_id_;
  Arguments arguments{"1",
                      keys_.nodes,
                      node_id_,
                      millis_text(PublishLease::kDuration),
                      millis_text(kFirstWait),
                      millis_text(kLastWait)};
  if (arriving) {
    for (const std::string& node : nodes_) arguments.add(node);
  }

  const EngineResult<Reply> reply = co_await run_on(master, script, std::move(arguments));
  if (!reply) co_return Done{};
  registered_term_id_ = term_id;
  const Value present = (*reply)[0];
  nodes_.clear();
  for (std::size_t i = 0; i < present.size(); ++i) nodes_.emplace_back(present[i].text());
  has_missing_nodes_ = (*reply)[1].integer() > 0;
  awaits_nodes_ = (*reply)[2].integer() > 0;
  if (const std::int64_t due = (*reply)[3].integer(); due > 0) {
    log::warn("a node did not follow to Redis's new master, so its streams take new epochs",
              {{"address", to_string(master.connection().endpoint())}});
    raise_after_ms_ = due;
  }
  if (arriving) notify_nodes(master);
  co_return Done{};
}

Async<> PublisherRegistration::raise_generation(Master& master) {
  static const Script script{kRaiseGeneration};
  Arguments arguments{"1", keys_.generation, std::to_string(*raise_after_ms_)};
  const EngineResult<Reply> reply = co_await run_on(master, script, std::move(arguments));
  if (reply) raise_after_ms_.reset();
  error_ = reply ? std::nullopt : std::optional{reply.error()};
  if (!reply) co_return Done{};
  notify_nodes(master);
  static_cast<void>(co_await master.identify());
  co_return Done{};
}

// This only speeds things up. The other nodes would see the change within a second anyway.
void PublisherRegistration::notify_nodes(Master& master) const {
  master.connection().send({"PUBLISH", names_.generation_topic(), ""});
}

}  // namespace gyre::redis
