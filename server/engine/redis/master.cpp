#include "server/engine/redis/master.hpp"

#include <algorithm>
#include <utility>

#include "server/runtime/log.hpp"
#include "server/runtime/random.hpp"

namespace gyre::redis {
namespace {

using std::chrono::microseconds;

constexpr std::size_t kCheckpointNameLength = 16;
// This is long so that a Redis which evicts by nearest expiry does not evict the checkpoint first.
constexpr std::string_view kCheckpointSeconds = "86400";

// A compare-and-set, so that nodes which arrive together agree. Returns the stored term. A full
// Redis accepts or refuses a script by its first write, so that write is one that frees memory.
constexpr std::string_view kStoreTerm = R"lua(
local stored = redis.call('GET', KEYS[1]) or ''
if stored ~= ARGV[1] then return stored end
redis.call('DEL', KEYS[1])
redis.call('SET', KEYS[1], ARGV[2])
return ARGV[2]
)lua";

microseconds steady_micros(const Clock& clock) {
  return std::chrono::duration_cast<microseconds>(clock.now().time_since_epoch());
}

// Returns the reply's error, unless it is a redirect: a slot that is moving is no fault.
std::optional<EngineError> error_in(const Reply& reply) {
  const std::string_view code = error_code(reply);
  if (code.empty() || code == "MOVED" || code == "ASK") return std::nullopt;
  return fail_on_error_reply(reply).error();
}

}  // namespace

Master::Master(const ShardEnvironment& env, const Names& names, const Topology& topology,
               Endpoint endpoint)
    : env_{env},
      names_{names},
      topology_{topology},
      connection_{env, endpoint, RedisConnection::Role::data},
      clock_offset_{std::chrono::milliseconds{env.loop.clock().unix_millis()} -
                    steady_micros(env.loop.clock())},
      witness_{env, std::move(endpoint), RedisConnection::Role::subscriber},
      checkpoint_name_{random_letters(kCheckpointNameLength)} {}

std::optional<MasterKeys> Master::keys() const {
  if (!topology_.is_cluster()) return names_.master_keys();
  const std::optional<std::uint16_t> slot = topology_.first_slot_of(connection_.endpoint());
  if (!slot) return std::nullopt;
  return names_.master_keys(*slot);
}

std::int64_t Master::now_us() const {
  return (steady_micros(env_.loop.clock()) + clock_offset_).count();
}

void Master::run(const Script& script, const Arguments& arguments, EngineCompletion<Reply> done) {
  connection_.run(script, arguments, {origin_, std::to_string(now_us())}, std::move(done));
}

void Master::identify(EngineCompletion<Done> done) {
  waiters_.push_back(std::move(done));
  if (!std::exchange(identifying_, true)) serving_ = serve_waiters();
}

Future<EngineResult<Done>> Master::identify() {
  Future<EngineResult<Done>> future{env_.loop};
  identify(future.completion());
  return future;
}

Async<> Master::serve_waiters() {
  while (!waiters_.empty()) {
    const EngineResult<Done> result = co_await read_status();
    const auto waiters = std::exchange(waiters_, {});
    for (const auto& done : waiters) {
      // After a success, do not yield, since new calls would overtake the waiting ones.
      if (!result && env_.loop.slice_is_over()) {
        co_await MaybeYield{env_.loop, Work::maintenance};
      }
      done(result);
    }
  }
  identifying_ = false;
  co_return Done{};
}

Async<EngineResult<Done>> Master::read_status() {
  const std::optional<MasterKeys> own_keys = keys();
  const MasterKeys key = own_keys.value_or(names_.master_keys());
  const bool same_connection = identified();
  Status status{.generation = status_.generation, .asked_at = env_.loop.now()};

  const bool info_is_denied = socket_without_info_ == connection_.socket_id();
  auto asking_info = connection_.ask({info_is_denied ? "PING" : "INFO"});
  const std::uint64_t socket_id = connection_.socket_id();
  read_time();
  if (!same_connection) last_checkpoint_.clear();
  write_checkpoint();
  // The key never exists, so XX writes nothing. Redis still refuses it when it refuses writes.
  auto trying_write = connection_.ask({"SET", key.write_check, "", "XX"});
  auto reading_term = connection_.ask({"GET", key.term});
  auto reading_generation = connection_.ask({"GET", key.generation});

  const EngineResult<Reply> info = co_await asking_info;
  const EngineResult<Reply> written = co_await trying_write;
  const EngineResult<Reply> term = co_await reading_term;
  const EngineResult<Reply> generation = co_await reading_generation;
  for (const auto* reply : {&info, &written, &term, &generation}) {
    if (!*reply) co_return reply->error();
  }

  if (const std::string_view code = error_code(*info); code == "NOPERM" || code == "ERR") {
    socket_without_info_ = socket_id;
  } else if (!code.empty()) {
    co_return fail_on_error_reply(info).error();
  }
  status.info = ServerInfo::parse(info->text());
  if (status.info.is_replica || error_code(*written) == "READONLY") {
    connection_.fail("it is a replica, not a master");
    witness_.fail("it is a replica, not a master");
    co_return connection_.last_error();
  }
  if (error_code(*written) == "NOPERM") co_return fail_on_error_reply(written).error();
  status.read_error = error_in(*term);
  status.write_error = error_in(*written);
  if (!generation->is_error()) status.generation = leading_number(generation->text());

  const std::optional<Term> stored = term->is_error() ? std::nullopt : Term::decode(term->text());
  // Keys that have just moved here with a slot describe their former master, so ignore them.
  const bool keys_moved = same_connection && key.term != term_key_;
  auto choosing = choose_term(keys_moved ? std::nullopt : stored, status.info, same_connection);
  status.term = co_await choosing;
  if (!status.info.identifies_process())
    co_await keep_witness_subscription(status.term.id, same_connection);
  if (own_keys && status.term != stored && !term->is_error() &&
      connection_.socket_id() == socket_id) {
    auto storing = store_term(status.term, key.term, std::string{term->text()});
    status.term = co_await storing;
    if (!status.info.identifies_process()) co_await keep_witness_subscription(status.term.id, true);
  }
  if (connection_.socket_id() != socket_id) co_return connection_.last_error();

  if (own_keys && !generation->is_error() && status.term.id == status_.term.id &&
      status.generation < status_.generation) {
    status.generation = status_.generation;
    connection_.send({"SET", key.generation, std::to_string(status.generation)});
  }
  if (!term->is_error()) term_key_ = key.term;
  status_ = std::move(status);
  origin_ = status_.term.id;
  if (status_.generation != 0) origin_.append("/").append(std::to_string(status_.generation));
  identified_socket_ = socket_id;
  if (!same_connection) write_checkpoint();
  co_return Done{};
}

// Redis read its clock between the request and the reply. The estimate is moved only as far as that
// requires, so a slow reply does not spoil it. If TIME is denied, the node's own clock is used.
void Master::read_time() {
  const Clock& clock = env_.loop.clock();
  connection_.send(
      {"TIME"}, [this, &clock, sent = steady_micros(clock)](const EngineResult<Reply>& time) {
        if (!time || time->is_error()) return;
        const microseconds then = std::chrono::seconds{leading_number((*time)[0].text())} +
                                  microseconds{leading_number((*time)[1].text())};
        clock_offset_ = std::clamp(clock_offset_, then - steady_micros(clock), then - sent);
      });
}

Async<Term> Master::choose_term(std::optional<Term> stored, ServerInfo info, bool same_connection) {
  // Another node may have noticed the loss first, and already begun a new term.
  const bool lost_writes = std::exchange(lost_checkpoint_, false) &&
                           !(stored && stored->began_ms > status_.term.began_ms);
  if (info.identifies_process()) {
    Term term = stored && stored->continues_on(info) ? *stored : status_.term;
    if (!term.continues_on(info)) co_return Term::begin(info, now_ms());
    term.replication_id = info.replication_id;
    co_return term;
  }

  if (same_connection && !lost_writes) co_return stored.value_or(status_.term);
  if (stored && !lost_writes) {
    const bool witnessed = co_await has_witness(stored->id);
    if (witnessed) co_return *stored;
  }
  co_return Term::begin(info, now_ms());
}

// If Redis refuses the write, this node uses its own term until a later check stores one.
Async<Term> Master::store_term(Term term, std::string key, std::string replaced) {
  static const Script script{kStoreTerm};
  Future<EngineResult<Reply>> storing{env_.loop};
  run(script, {"1", key, replaced, term.encode()}, storing.completion());
  const EngineResult<Reply> stored = fail_on_error_reply(co_await storing);
  co_return stored ? Term::decode(stored->text()).value_or(term) : term;
}

// PUBLISH returns the number of subscribers on this server. That includes pattern subscribers, so
// the count is compared with that of a topic to which no node subscribes.
Async<bool> Master::has_witness(std::string term_id) {
  auto counting = connection_.ask({"PUBLISH", names_.witness_topic(term_id), ""});
  auto counting_others = connection_.ask({"PUBLISH", names_.witness_topic({}), ""});
  const EngineResult<Reply> count = co_await counting;
  const EngineResult<Reply> others = co_await counting_others;
  co_return count && others && count->integer() > others->integer();
}

// Subscribes to the term's witness topic, or pings to keep that connection open. If only the
// witness connection breaks, it is not reopened for the same term, because it might reach another
// server that has just a copy of the term.
Async<> Master::keep_witness_subscription(std::string term_id, bool same_connection) {
  if (same_connection && term_id == witnessed_term_id_) {
    if (witness_.socket_id() == witness_socket_) {
      witness_.send({"PING"});
    }
    co_return Done{};
  }
  witness_socket_ = witness_.socket_id();
  auto subscribing = witness_.ask({"SUBSCRIBE", names_.witness_topic(term_id)});
  witnessed_term_id_ = std::move(term_id);
  static_cast<void>(co_await subscribing);
  co_return Done{};
}

void Master::on_published() {
  if (status_.info.identifies_process() || checkpoint_.pending()) return;
  env_.loop.defer(checkpoint_);
}

void Master::write_checkpoint() {
  if (!identified() || status_.info.identifies_process()) return;
  const std::optional<MasterKeys> own_keys = keys();
  if (!own_keys) return;
  const std::string key = own_keys->checkpoint + checkpoint_name_;
  const std::string number = std::to_string(++checkpoints_sent_);
  const auto compare = [this, key, number](const EngineResult<Reply>& previous) {
    if (!previous || previous->is_error()) return;
    if (std::exchange(checkpoint_key_, key) != key) last_checkpoint_.clear();
    const std::string expected = std::exchange(last_checkpoint_, number);
    if (expected.empty() || previous->text() == expected) return;
    log::warn("Redis has lost writes that it had acknowledged, so its streams take new epochs",
              {{"address", to_string(connection_.endpoint())}});
    lost_checkpoint_ = true;
    identify([](const auto& /*result*/) {});
  };
  connection_.send({"SET", key, number, "EX", kCheckpointSeconds, "GET"}, compare);
}

}  // namespace gyre::redis
