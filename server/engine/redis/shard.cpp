#include "server/engine/redis/shard.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "server/engine/redis/stream_scripts.hpp"
#include "server/metrics/series.hpp"
#include "server/runtime/log.hpp"

namespace gyre::redis {
namespace {

using namespace std::chrono_literals;

constexpr Duration kProbeInterval = 1s;
constexpr Duration kRepairInterval = 200ms;

TlsContext dial_context(const config::Tls& tls) {
  if (!tls.enabled) return nullptr;
  const auto context = make_dial_context(tls);
  if (context) return *context;
  const auto& [key, problem, remedy] = context.error();
  throw std::runtime_error{"TLS towards Redis: " + key + ' ' + problem + "; " + remedy};
}

std::string label_of(const config::RedisShard& config) {
  const std::string address = to_string(config.seeds.front());
  return config.master_name.empty() ? address : config.master_name + " via " + address;
}

}  // namespace

Shard::Shard(const config::RedisShard& config, Loop& loop, TopicListener& listener,
             std::string_view prefix)
    : loop_{loop},
      listener_{listener},
      label_{label_of(config)},
      names_{prefix, config.db},
      generation_key_{config.kind == config::RedisShard::Kind::sentinel ? names_.generation_key()
                                                                        : ""},
      resolver_{loop.clock(), [&loop](Task task) { loop.post(std::move(task)); }},
      dialer_{loop, resolver_, config, dial_context(config.data.tls),
              dial_context(config.sentinel.tls)} {}

void Shard::listen(std::string_view node_id) {
  probe_.set_topic(names_.probe_topic(node_id));
  feed_.want(probe_.topic());
  if (!generation_key_.empty()) feed_.want(generation_topic_);
}

template <class Work>
void Shard::on_loop(Work work) {
  loop_.is_current() ? work() : loop_.post(std::move(work));
}

void Shard::open(EngineCompletion<Done> done) {
  on_loop([this, done = std::move(done)] { watching_ = watch(done); });
}

std::optional<std::string> Shard::trouble() const {
  const std::lock_guard lock{trouble_mutex_};
  if (!trouble_) return std::nullopt;
  return "Redis " + label_ + " is unavailable: " + *trouble_;
}

// Behind what other threads have posted, even if this is the loop.
void Shard::drain(Completion<Done> done) {
  loop_.post([this, done = std::move(done)] { router_.drain(done); });
}

void Shard::call(Request request, EngineCompletion<Reply> done) {
  on_loop([this, request = std::move(request), done = std::move(done)]() mutable {
    router_.call(std::move(request), std::move(done));
  });
}

void Shard::subscribe(std::string topic, EngineCompletion<Done> done) {
  on_loop([this, topic = std::move(topic), done = std::move(done)]() mutable {
    feed_.subscribe(topic, std::move(done));
  });
}

void Shard::unsubscribe(std::string topic) {
  on_loop([this, topic = std::move(topic)] { feed_.unsubscribe(topic); });
}

Async<> Shard::watch(EngineCompletion<Done> opened) {
  EngineResult<Done> verdict = co_await topology_.open();
  if (verdict) verdict = co_await check();
  report(verdict);
  opened_ = true;
  verdict ? opened(Done{}) : opened(EngineError{*trouble()});

  for (;;) {
    const Duration pause = trouble_ ? kRepairInterval : kProbeInterval;
    if (!masters_are_new_) co_await alarm_.until(loop_.now() + pause);
    masters_are_new_ = false;
    router_.prune();
    verdict = co_await check();
    report(verdict);
  }
}

Async<EngineResult<Done>> Shard::check() {
  const std::vector<Endpoint>& masters = topology_.masters();
  if (masters.empty()) co_return EngineError{"no master is known"};

  // A master that refuses writes still carries pub/sub, so the feed moves there either way.
  EngineResult<Done> generation = Done{};
  if (owes_generation_) generation = co_await start_generation();
  if (needs_new_feed()) {
    // Any master of a Cluster hears every publication, so each attempt tries the next.
    const EngineResult<Done> restored =
        co_await feed_.restore(masters[restores_++ % masters.size()]);
    if (!restored) co_return restored;
    gap_is_untold_ = true;
  }

  const std::optional<Probe::Failure> failure = co_await probe_.run(masters);
  if (!failure) {
    if (needs_new_feed()) co_return EngineError{"the pub/sub connection has to be made anew"};
    co_return generation;
  }
  if (failure->feed_is_suspect) {
    report(failure->error);
    feed_.drop("pub/sub is being reconnected after a failed probe");
  }
  co_return failure->error;
}

Async<EngineResult<Done>> Shard::start_generation() {
  owes_generation_ = false;  // The master may change again meanwhile.
  Answer<EngineResult<Reply>> answer{loop_};
  router_.call(
      {.script = &next_generation_script(), .arguments = {"1", generation_key_, generation_topic_}},
      answer.completion());
  const EngineResult<Reply> reply = co_await answer;
  if (reply) co_return Done{};
  owes_generation_ = true;
  co_return reply.error();
}

bool Shard::needs_new_feed() const {
  if (probe_.topic().empty()) return false;
  const Endpoint* source = feed_.source();
  return source == nullptr || !std::ranges::binary_search(topology_.masters(), *source);
}

// Subscribers are told when trouble starts, and again when it ends: those who came back meanwhile
// have read a position that publications may have passed unseen.
void Shard::report(const EngineResult<Done>& verdict) {
  const bool changed = trouble_.has_value() == verdict.has_value();
  {
    const std::lock_guard lock{trouble_mutex_};
    trouble_ = verdict ? std::nullopt : std::optional{verdict.error().message};
  }
  if (!verdict) topology_.doubt();
  const bool untold = std::exchange(gap_is_untold_, false);
  if (!opened_) return;

  if (changed && verdict) log::info("Redis is available again", {{"shard", label_}});
  if (changed && !verdict) {
    log::error("Redis is unavailable", {{"shard", label_}, {"error", *trouble_}});
  }
  if (changed || untold) announce_gap(verdict || untold);
}

void Shard::announce_gap(bool mended) {
  for (const std::string& topic : feed_.topics()) {
    if (topic != probe_.topic() && topic != generation_topic_)
      listener_.on_gap(names_, topic, mended);
  }
}

void Shard::on_message(std::string_view topic, std::string_view payload) {
  if (topic == probe_.topic()) return probe_.on_echo(payload);
  if (topic == generation_topic_) return announce_gap(false);
  listener_.on_message(names_, topic, payload);
}

void Shard::on_new_masters() {
  if (!opened_) return;
  masters_are_new_ = true;
  alarm_.ring();
  if (generation_key_.empty()) return;
  router_.leave_former_masters();
  owes_generation_ = !probe_.topic().empty();
}

void Shard::on_down(const EngineError& error) {
  metrics::redis_errors.at("connection_lost").add();
  probe_.abandon(error);
  if (!trouble_) alarm_.ring();  // The first attempt to mend it does not wait.
  report(error);
}

}  // namespace gyre::redis
