#include "server/engine/redis/master.hpp"

#include <algorithm>
#include <utility>

#include "server/runtime/log.hpp"
#include "server/runtime/random.hpp"

namespace gyre::redis {
namespace {

using std::chrono::microseconds;

constexpr std::size_t kCheckpointNameLength = 16;
// Long, so that a Redis which evicts the keys that are soonest to expire does not take it first.
constexpr std::string_view kCheckpointSeconds = "86400";

// Compares and sets, so that nodes which arrive together agree. Returns what is then stored.
// A full Redis judges a script by its first write, so it begins with one that frees memory.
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

// A slot that is being moved is no fault of its master.
std::optional<EngineError> refusal_in(const Reply& reply) {
  const std::string_view code = error_code(reply);
  if (code.empty() || code == "MOVED" || code == "ASK") return std::nullopt;
  return unless_refused(reply).error();
}

}  // namespace

Master::Master(const Dialer& dialer, const Names& names, const Topology& topology,
               Endpoint endpoint)
    : dialer_{dialer},
      names_{names},
      topology_{topology},
      link_{dialer, endpoint, Link::Peer::data},
      clock_offset_{std::chrono::milliseconds{dialer.loop.clock().unix_millis()} -
                    steady_micros(dialer.loop.clock())},
      witness_{dialer, std::move(endpoint), Link::Peer::subscriber},
      checkpoint_name_{random_letters(kCheckpointNameLength)} {}

std::optional<MasterKeys> Master::keys() const {
  if (!topology_.is_cluster()) return names_.master_keys();
  const std::optional<std::uint16_t> slot = topology_.first_slot_of(link_.endpoint());
  if (!slot) return std::nullopt;
  return names_.master_keys(*slot);
}

std::int64_t Master::now_us() const {
  return (steady_micros(dialer_.loop.clock()) + clock_offset_).count();
}

void Master::run(const Script& script, const Arguments& arguments, EngineCompletion<Reply> done) {
  link_.run(script, arguments, {origin_, std::to_string(now_us())}, std::move(done));
}

void Master::identify(EngineCompletion<Done> done) {
  waiters_.push_back(std::move(done));
  if (!std::exchange(identifying_, true)) serving_ = serve_waiters();
}

Future<EngineResult<Done>> Master::identify() {
  Future<EngineResult<Done>> answer{dialer_.loop};
  identify(answer.completion());
  return answer;
}

Async<> Master::serve_waiters() {
  while (!waiters_.empty()) {
    const EngineResult<Done> outcome = co_await read_status();
    const auto waiters = std::exchange(waiters_, {});
    for (const auto& done : waiters) {
      // After a success there is no pause, since new calls would overtake these.
      if (!outcome && dialer_.loop.slice_is_over()) {
        co_await MaybeYield{dialer_.loop, Work::maintenance};
      }
      done(outcome);
    }
  }
  identifying_ = false;
  co_return Done{};
}

Async<EngineResult<Done>> Master::read_status() {
  const std::optional<MasterKeys> own_keys = keys();
  const MasterKeys key = own_keys.value_or(names_.master_keys());
  const bool same_connection = identified();
  Status status{.generation = status_.generation, .asked_at = dialer_.loop.now()};

  const bool info_is_denied = connection_without_info_ == link_.connection();
  auto asking_info = link_.ask({info_is_denied ? "PING" : "INFO"});
  const std::uint64_t connection = link_.connection();
  read_time();
  if (!same_connection) last_checkpoint_.clear();
  write_checkpoint();
  // The key never exists, so nothing is written. Redis refuses it as it would any other write.
  auto trying_write = link_.ask({"SET", key.write_check, "", "XX"});
  auto reading_term = link_.ask({"GET", key.term});
  auto reading_generation = link_.ask({"GET", key.generation});

  const EngineResult<Reply> info = co_await asking_info;
  const EngineResult<Reply> written = co_await trying_write;
  const EngineResult<Reply> term = co_await reading_term;
  const EngineResult<Reply> generation = co_await reading_generation;
  for (const auto* reply : {&info, &written, &term, &generation}) {
    if (!*reply) co_return reply->error();
  }

  if (const std::string_view code = error_code(*info); code == "NOPERM" || code == "ERR") {
    connection_without_info_ = connection;
  } else if (!code.empty()) {
    co_return unless_refused(info).error();
  }
  status.info = ServerInfo::parse(info->text());
  if (status.info.is_replica || error_code(*written) == "READONLY") {
    link_.fail("it is a replica, not a master");
    witness_.fail("it is a replica, not a master");
    co_return link_.last_error();
  }
  if (error_code(*written) == "NOPERM") co_return unless_refused(written).error();
  status.read_error = refusal_in(*term);
  status.write_error = refusal_in(*written);
  if (!generation->is_error()) status.generation = number_in(generation->text());

  const std::optional<Term> stored = term->is_error() ? std::nullopt : Term::decode(term->text());
  // Keys that have just come with a slot describe the master that they came from.
  const bool keys_moved = same_connection && key.term != term_key_;
  auto choosing = choose_term(keys_moved ? std::nullopt : stored, status.info, same_connection);
  status.term = co_await choosing;
  if (!status.info.identifies_process()) co_await bear_witness(status.term.id, same_connection);
  if (own_keys && status.term != stored && !term->is_error() && link_.connection() == connection) {
    auto storing = store_term(status.term, key.term, std::string{term->text()});
    status.term = co_await storing;
    if (!status.info.identifies_process()) co_await bear_witness(status.term.id, true);
  }
  if (link_.connection() != connection) co_return link_.last_error();

  if (own_keys && !generation->is_error() && status.term.id == status_.term.id &&
      status.generation < status_.generation) {
    status.generation = status_.generation;
    link_.send({"SET", key.generation, std::to_string(status.generation)},
               [](const auto& /*reply*/) {});
  }
  if (!term->is_error()) term_key_ = key.term;
  status_ = std::move(status);
  origin_ = status_.term.id;
  if (status_.generation != 0) origin_.append("/").append(std::to_string(status_.generation));
  identified_connection_ = connection;
  if (!same_connection) write_checkpoint();
  co_return Done{};
}

// Redis read its clock between the request and the reply. The estimate moves only as far as that
// requires, so a slow reply does not spoil it. Where TIME is denied, the node's own clock stays.
void Master::read_time() {
  const Clock& clock = dialer_.loop.clock();
  link_.send({"TIME"},
             [this, &clock, sent = steady_micros(clock)](const EngineResult<Reply>& time) {
               if (!time || time->is_error()) return;
               const microseconds then = std::chrono::seconds{number_in((*time)[0].text())} +
                                         microseconds{number_in((*time)[1].text())};
               clock_offset_ = std::clamp(clock_offset_, then - steady_micros(clock), then - sent);
             });
}

Async<Term> Master::choose_term(std::optional<Term> stored, ServerInfo info, bool same_connection) {
  // Another node may have noticed the loss first, and begun a term.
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

// If Redis refuses the write, this node goes on with its own term until a later check stores one.
Async<Term> Master::store_term(Term term, std::string key, std::string replaced) {
  static const Script script{kStoreTerm};
  Future<EngineResult<Reply>> storing{dialer_.loop};
  run(script, {"1", key, replaced, term.encode()}, storing.completion());
  const EngineResult<Reply> stored = unless_refused(co_await storing);
  co_return stored ? Term::decode(stored->text()).value_or(term) : term;
}

// PUBLISH counts the subscribers on this very server. That includes those who subscribe to a
// pattern, so the count is compared with that of a topic which no node subscribes to.
Async<bool> Master::has_witness(std::string term_id) {
  auto counting = link_.ask({"PUBLISH", names_.witness_topic(term_id), ""});
  auto counting_others = link_.ask({"PUBLISH", names_.witness_topic({}), ""});
  const EngineResult<Reply> count = co_await counting;
  const EngineResult<Reply> others = co_await counting_others;
  co_return count && others && count->integer() > others->integer();
}

// A witness's connection that breaks alone is not made anew for the same term: it might reach
// another server, which has the term only as a copy. One that works is kept in use with PING.
Async<> Master::bear_witness(std::string term_id, bool same_connection) {
  if (same_connection && term_id == witnessed_term_id_) {
    if (witness_.connection() == witness_connection_) {
      witness_.send({"PING"}, [](const auto& /*reply*/) {});
    }
    co_return Done{};
  }
  witness_connection_ = witness_.connection();
  auto subscribing = witness_.ask({"SUBSCRIBE", names_.witness_topic(term_id)});
  witnessed_term_id_ = std::move(term_id);
  static_cast<void>(co_await subscribing);
  co_return Done{};
}

void Master::on_published() {
  if (status_.info.identifies_process() || checkpoint_.pending()) return;
  dialer_.loop.defer(checkpoint_);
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
              {{"address", to_string(link_.endpoint())}});
    lost_checkpoint_ = true;
    identify([](const auto& /*outcome*/) {});
  };
  link_.send({"SET", key, number, "EX", kCheckpointSeconds, "GET"}, compare);
}

}  // namespace gyre::redis
