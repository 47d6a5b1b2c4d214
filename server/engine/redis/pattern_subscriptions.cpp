#include "server/engine/redis/pattern_subscriptions.hpp"

#include <iterator>
#include <utility>
#include <vector>

#include "server/engine/call_group.hpp"

namespace gyre::redis {
namespace {

// Makes the calls that publishing to patterns needs. Returns the first error's text, or else the
// number of subscribers of a topic that every node is subscribed to.
constexpr std::string_view kCheckPatterns = R"lua(
local subscribed_topic, unused_topic = ARGV[1], ARGV[2]
local counts = redis.pcall('PUBSUB', 'NUMSUB', subscribed_topic)
if counts.err then return counts.err end
local published = redis.pcall('PUBLISH', unused_topic, '')
return type(published) == 'table' and published.err or counts[2]
)lua";

EngineError patterns_not_available(std::string_view cause) {
  return {
      "pattern subscriptions need a Redis whose scripts may call PUBSUB NUMSUB, and PUBLISH "
      "outside their keys' slot; this one answered " +
          std::string{cause},
      EngineError::Kind::not_available};
}

}  // namespace

PatternSubscriptions::PatternSubscriptions(const ShardEnvironment& env, const Names& names,
                                           const Topology& topology, Router& router,
                                           PubSubClient& pubsub, GapListener on_gap)
    : env_{env},
      names_{names},
      topology_{topology},
      router_{router},
      pubsub_{pubsub},
      gap_iteration_{env.loop, patterns_,
                     [notify = std::move(on_gap)](const std::string& pattern, Done /*value*/) {
                       notify(pattern);
                     }} {}

void PatternSubscriptions::subscribe(const std::string& pattern, EngineCompletion<Done> done) {
  patterns_.try_emplace(pattern);
  if (is_supported_) return subscribe_topics(pattern, std::move(done));
  check_support([this, pattern, done = std::move(done)](const EngineResult<Done>& checked) {
    if (!checked || !patterns_.contains(pattern)) return done(checked);
    subscribe_topics(pattern, done);
  });
}

void PatternSubscriptions::unsubscribe(const std::string& pattern) {
  if (patterns_.erase(pattern) == 0) return;
  pubsub_.unsubscribe(names_.pattern_topic(pattern));
  for (auto& [master, interest] : interest_) {
    interest.connection.send({"UNSUBSCRIBE", names_.interest_topic(pattern)});
  }
}

// This is not among the checks at start-up, because only patterns need these rights.
void PatternSubscriptions::check_support(EngineCompletion<Done> done) {
  static const Script script{kCheckPatterns};
  const KeyGroup keys = names_.keys_of("patterns");
  Request request{keys.slot,
                  &script,
                  {"1", keys.key("check"), names_.generation_topic(), names_.probe_topic({})}};
  router_.call(
      std::move(request), [this, done = std::move(done)](const EngineResult<Reply>& reply) {
        if (!reply) return done(reply.error());
        if (!reply->text().empty()) return done(patterns_not_available(reply->text()));
        if (reply->integer() == 0 && !topology_.is_cluster()) {
          return done(
              EngineError{"PUBSUB NUMSUB in a script does not count this node's subscriptions"});
        }
        is_supported_ = true;
        done(Done{});
      });
}

void PatternSubscriptions::subscribe_topics(const std::string& pattern,
                                            EngineCompletion<Done> done) {
  const std::string topic = names_.pattern_topic(pattern);
  if (!topology_.is_cluster()) return pubsub_.subscribe(topic, std::move(done));

  connect_to_masters();
  const std::vector<Endpoint>& masters = topology_.masters();
  const EngineCompletion<Done> each = join_completions(1 + masters.size(), std::move(done));
  for (const Endpoint& master : masters) {
    send_subscribe(interest_.at(master).connection, names_.interest_topic(pattern), each);
  }
  pubsub_.subscribe(topic, each);
}

// The connections that are made for the first pattern have no earlier topics to restore.
void PatternSubscriptions::connect_to_masters() {
  const bool is_first_pattern = interest_.empty();
  for (const Endpoint& master : topology_.masters()) {
    InterestConnection& interest = interest_.try_emplace(master, env_, master).first->second;
    if (is_first_pattern) interest.complete_socket = interest.connection.socket_id();
  }
}

Async<EngineResult<Done>> PatternSubscriptions::restore_interest() {
  if (interest_.empty()) co_return Done{};
  connect_to_masters();
  for (auto entry = interest_.begin(); entry != interest_.end();) {
    const bool is_needed = !patterns_.empty() && router_.is_master(entry->first);
    if (!is_needed) entry->second.connection.fail("the connection is no longer needed");
    entry = is_needed ? std::next(entry) : interest_.erase(entry);
  }

  // Entries may be added while this waits, but only the loop above removes any.
  for (auto& entry : interest_) {
    InterestConnection& interest = entry.second;
    auto pinging = interest.connection.ask({"PING"});
    static_cast<void>(co_await pinging);
    const std::uint64_t socket = interest.connection.socket_id();
    if (interest.complete_socket == socket) continue;

    const EngineResult<Done> restored = co_await restore_on(interest.connection);
    if (!restored) co_return restored;
    interest.complete_socket = socket;
    gap_iteration_.start();
  }
  co_return Done{};
}

// A pattern that is added meanwhile is subscribed to by subscribe().
Async<EngineResult<Done>> PatternSubscriptions::restore_on(RedisConnection& connection) {
  std::string last;
  while (patterns_.upper_bound(last) != patterns_.end()) {
    CallGroup batch{env_.loop};
    for (std::size_t i = 0; i < PubSubClient::kRestoreBatch; ++i) {
      co_await MaybeYield{env_.loop, Work::maintenance};
      const auto next = patterns_.upper_bound(last);
      if (next == patterns_.end()) break;
      last = next->first;
      send_subscribe(connection, names_.interest_topic(last), batch.add());
    }
    const EngineResult<Done> subscribed = co_await batch.wait();
    if (!subscribed) co_return subscribed;
  }
  co_return Done{};
}

}  // namespace gyre::redis
