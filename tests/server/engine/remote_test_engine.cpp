#include "tests/server/engine/remote_test_engine.hpp"

#include <utility>

#include "server/engine/nats/nats_engine.hpp"
#include "server/engine/redis/redis_engine.hpp"
#include "server/engine/stream_rules.hpp"
#include "server/runtime/random.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;

constexpr const char* kAddToScores = R"lua(
local function add_to_scores(key, amount)
  for _, member in ipairs(redis.call('ZRANGE', key, 0, -1)) do
    redis.call('ZINCRBY', key, amount, member)
  end
end
)lua";

// It is one script, so that what the engine writes in response is not aged too.
constexpr const char* kAgeKeys = R"lua(
local time_ms, empty_ttl_ms = tonumber(ARGV[2]), tonumber(ARGV[3])
for _, key in ipairs(redis.call('KEYS', ARGV[1])) do
  local kind = string.match(key, '}%.([%a-]+)$')
  if kind == 'presence-expiry' or kind == 'map-expiry' then
    add_to_scores(key, -time_ms)
  elseif kind == 'buckets' then
    for _, bucket in ipairs(redis.call('HKEYS', key)) do
      redis.call('HINCRBY', key, bucket, string.format('%d', -time_ms * 1000))
    end
  end
  local left_ms = redis.call('PTTL', key)
  -- A subscribed node would have renewed an empty map meanwhile, but its timers do not jump.
  local is_renewed = kind == 'map' and left_ms <= empty_ttl_ms
  if left_ms >= 0 and not is_renewed then
    redis.call('PEXPIRE', key, string.format('%d', left_ms - time_ms))
  end
end
return 'OK'
)lua";

std::string fresh_prefix() { return random_letters(12); }

struct NatsServer : ServerProcess {
  NatsServer() { start("nats-server", {"--addr", "127.0.0.1", "--port", port().text()}); }
};

}  // namespace

config::Nats fresh_nats() {
  static const NatsServer server;
  return {.url = "nats://127.0.0.1:" + server.port().text(),
          .prefix = fresh_prefix(),
          .dial_timeout = 1min,
          .write_timeout = 1min};
}

std::unique_ptr<TestEngine> make_raw_nats_engine(config::StringMap replacements) {
  config::Nats config = fresh_nats();
  config.raw_mode = {true, config.prefix + ".raw.", std::move(replacements)};
  return std::make_unique<NatsTestEngine>(std::move(config));
}

RemoteTestEngine::RemoteTestEngine(config::Redis config) : redis_{std::move(config)} {
  engine_ = make_redis_engine(redis_, threads_.loops(), node_id_);
}

RemoteTestEngine::RemoteTestEngine(config::Nats config) : nats_{std::move(config)} {
  engine_ = make_nats_engine(nats_, threads_.loops(), node_id_);
}

void RemoteTestEngine::start(BrokerListener& listener) {
  broker().start(listener);
  engine_->parts().control->start(control_messages_);
  threads_.start();
  outcome_of<Done>([&](const auto& done) { engine_->open(done); });
}

RedisTestEngine::RedisTestEngine(Topology topology)
    : RedisTestEngine{RedisServers::of(topology),
                      {.prefix = fresh_prefix(),
                       .presence_ttl = kPresenceTtl,
                       .cleanup_interval = 20ms,
                       .shards = RedisServers::of(topology).shards()}} {}

std::vector<std::string> RedisTestEngine::keys_on(RedisServer& master) const {
  return master.call({"KEYS", redis_.prefix + '*'});
}

void RedisTestEngine::advance_time(std::chrono::seconds time) {
  for (RedisServer& master : servers_.masters()) {
    EXPECT_EQ(master.call({"EVAL", std::string{kAddToScores} + kAgeKeys, "0", redis_.prefix + '*',
                           std::to_string(time / 1ms), std::to_string(kEmptyStreamTtl / 1ms)}),
              std::vector<std::string>{"OK"});
  }
}

// The engine may be rescheduling a map by times from before advance_time(), so this is repeated.
void RedisTestEngine::expire_keys() {
  wait_until("the keys of maps to expire", [&] {
    bool is_done = true;
    for (RedisServer& master : servers_.masters()) {
      const std::string now_ms = master.call({"TIME"})[0] + "000";
      for (const std::string& key : keys_on(master)) {
        if (key.ends_with("}.map-expiry")) {
          is_done &= master.call({"ZCOUNT", key, "-inf", now_ms})[0] == "0";
        } else if (key.ends_with("{maps}.schedule")) {
          master.call({"EVAL", std::string{kAddToScores} + "add_to_scores(KEYS[1], ARGV[1])", "1",
                       key, std::to_string(-1h / 1ms)});
        }
      }
    }
    return is_done;
  });
}

void RedisTestEngine::await_expiry(std::string_view channel, std::chrono::seconds ttl) {
  if (ttl > 10s) advance_time(ttl);
  const std::string pattern = redis_.prefix + "*{" + std::string{channel} + "}.*";
  for (RedisServer& master : servers_.masters()) {
    wait_until("the keys to expire", [&] { return master.call({"KEYS", pattern}).empty(); });
  }
}

NatsTestEngine::NatsTestEngine() : NatsTestEngine{fresh_nats()} {}

}  // namespace gyre::testing
