#include "server/engine/redis/shard.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "server/metrics/series.hpp"
#include "server/runtime/log.hpp"

namespace gyre::redis {
namespace {

using namespace std::chrono_literals;

constexpr Duration kProbeInterval = 1s;
constexpr Duration kRepairInterval = 200ms;

TlsContext dial_context(const config::Tls& tls) {
  if (!tls.enabled) return nullptr;
  const auto context = make_client_tls_context(tls);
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
      resolver_{loop.clock(), [&loop](Task task) { loop.post(std::move(task)); }},
      dialer_{loop, resolver_, config, dial_context(config.data.tls),
              dial_context(config.sentinel.tls)} {}

void Shard::listen(std::string_view node_id) {
  probe_.set_topic(names_.probe_topic(node_id));
  feed_.want(probe_.topic());
}

void Shard::carry_publications(std::string_view node_id) {
  listen(node_id);
  node_id_ = node_id;
  receipt_topic_ = names_.flow_topic(node_id);
  for (const std::string& topic : {generation_topic_, marker_topic_, receipt_topic_}) {
    feed_.want(topic);
  }
}

template <class Work>
void Shard::on_loop(Work work) {
  loop_.is_current() ? work() : loop_.post(std::move(work));
}

void Shard::open(EngineCompletion<Done> done) {
  on_loop([this, done = std::move(done)] { watching_ = watch(done); });
}

std::optional<std::string> Shard::unhealthy_reason() const {
  const std::lock_guard lock{mutex_};
  if (!trouble_) return std::nullopt;
  return "Redis " + label_ + " is unavailable: " + *trouble_;
}

Shard::Condition Shard::condition() const {
  const std::lock_guard lock{mutex_};
  return condition_;
}

// Behind what other threads have posted, even if this is the loop.
void Shard::drain(Completion<Done> done) {
  loop_.post([this, done = std::move(done)] {
    queue_.drain([this, done](Done) { leaving_task_ = leave(done); });
  });
}

// A node that has left cannot be publishing through a former master, so nobody need miss it.
Async<> Shard::leave(Completion<Done> done) {
  leaving_ = true;
  std::vector<Future<EngineResult<Reply>>> answers;
  if (!node_id_.empty()) queue_.stop_reading();
  for (const Endpoint& server : topology_.masters()) {
    Master& master = router_.master_at(server);
    if (!master.membership() || !master.membership()->may_leave(master)) continue;
    answers.push_back(master.link().ask({"HDEL", master.membership()->keys().nodes, node_id_}));
  }
  for (auto& answer : answers) static_cast<void>(co_await answer);
  done(Done{});
  co_return Done{};
}

void Shard::call(Request request, EngineCompletion<Reply> done) {
  on_loop([this, request = std::move(request), done = std::move(done)]() mutable {
    queue_.call(std::move(request), std::move(done));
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
  if (topology_.is_cluster()) names_.use_cluster_topics();
  const bool listens = !probe_.topic().empty();
  if (verdict && listens) verdict = co_await lease_.acquire();
  if (verdict) verdict = co_await check();
  if (verdict && listens) lease_.start_renewing(probe_.topic());
  report(verdict);
  opened_ = true;
  verdict ? opened(Done{}) : opened(EngineError{*unhealthy_reason()});

  for (;;) {
    const Duration pause = trouble_ ? kRepairInterval : kProbeInterval;
    if (!check_is_due_) co_await alarm_.sleep_until(loop_.now() + pause);
    check_is_due_ = false;
    router_.prune();
    verdict = co_await check();
    report(verdict);
  }
}

Async<EngineResult<Done>> Shard::check() {
  const std::vector<Endpoint>& masters = topology_.masters();
  if (masters.empty()) co_return EngineError{"no master is known"};

  // A master that fails its check may still carry pub/sub, and in a Cluster the others do.
  const EngineResult<Done> checked = co_await check_masters();
  if (!checked) report(checked);
  if (needs_new_feed()) {
    // Any master of a Cluster hears every publication, so each attempt tries the next.
    const EngineResult<Done> restored =
        co_await feed_.restore(masters[restores_++ % masters.size()]);
    if (!restored) co_return checked ? restored : checked;
    gap_is_untold_ = true;
    if (!node_id_.empty()) queue_.on_new_feed();
  }
  if (!checked || probe_.topic().empty()) co_return checked;

  if (const std::optional<Probe::Failure> failure = co_await probe_.run(masters)) {
    if (failure->feed_is_suspect) {
      report(failure->error);
      feed_.drop("pub/sub is being reconnected after a failed probe");
    }
    co_return failure->error;
  }
  if (needs_new_feed()) co_return EngineError{"the pub/sub connection has to be made anew"};
  if (const std::optional<EngineError> error = lease_.error()) co_return *error;
  if (topology_.is_cluster()) co_await check_bus();
  co_return Done{};
}

Async<> Shard::check_bus() {
  auto checking =
      bus_watch_.has_new_link(router_.master_at(*feed_.source()).link(), topology_.master_ids());
  const bool has_new_link = co_await checking;
  if (!has_new_link) co_return Done{};
  log::warn("a link between the masters of Redis's Cluster has broken", {{"shard", label_}});
  gap_is_untold_ = true;
  co_return Done{};
}

Async<EngineResult<Done>> Shard::check_masters() {
  Condition condition;
  std::vector<Async<EngineResult<Done>>> checks;
  for (const Endpoint& server : topology_.masters()) {
    checks.push_back(check_master(router_.master_at(server), condition));
  }
  EngineResult<Done> verdict = Done{};
  for (auto& checking : checks) {
    const EngineResult<Done> checked = co_await checking;
    if (verdict) verdict = checked;
  }
  if (!verdict) co_return verdict;

  set_condition(std::move(condition));
  std::erase_if(memberships_,
                [](const auto& entry) { return entry.second->keys().nodes != entry.first; });
  co_return Done{};
}

Async<EngineResult<Done>> Shard::check_master(Master& master, Condition& condition) {
  auto identifying = master.identify();
  const EngineResult<Done> identified = co_await identifying;
  if (!identified) co_return identified;

  const Master::Status& status = master.status();
  if (status.read_error) co_return *status.read_error;
  if (status.write_error && !std::exchange(condition.refuses_writes, true) &&
      !condition_.refuses_writes) {
    log::error("Redis refuses writes", {{"shard", label_}, {"error", status.write_error->message}});
  }
  if (!status.info.policy_evicting_any_key.empty()) {
    condition.policy_evicting_any_key = status.info.policy_evicting_any_key;
  }
  if (router_.is_master(master.link().endpoint())) lease_.on_status(status);
  if (node_id_.empty() || leaving_) co_return Done{};
  co_return co_await renew_membership(master, condition);
}

Async<EngineResult<Done>> Shard::renew_membership(Master& master, Condition& condition) {
  const std::optional<MasterKeys> keys = master.keys();
  if (!keys) co_return Done{};
  // A master keeps its membership when its keys move to another slot. Its successor finds it by
  // those keys.
  std::shared_ptr<Membership>& at_keys = memberships_[keys->nodes];
  if (master.membership()) at_keys = master.membership();
  if (!at_keys) at_keys = std::make_shared<Membership>(loop_, names_, node_id_);
  master.set_membership(at_keys);
  Membership& membership = *at_keys;

  const Membership::Change change = co_await membership.renew(master, *keys);
  if (change != Membership::Change::none) gap_is_untold_ = true;
  if (change == Membership::Change::term &&
      dialer_.config.kind == config::RedisShard::Kind::single && !topology_.is_cluster()) {
    // The address leads to another server now, and the feed may still be on the former one.
    feed_.drop("its master has been restarted or replaced");
    lease_.on_new_master();
  }
  queue_.keep_readers(membership.nodes());
  condition.has_missing_nodes |= membership.has_missing_nodes();
  condition.awaits_nodes |= membership.awaits_nodes();
  if (membership.error()) co_return *membership.error();
  co_return Done{};
}

void Shard::set_condition(Condition condition) {
  if (condition_.refuses_writes && !condition.refuses_writes) {
    log::info("Redis takes writes again", {{"shard", label_}});
  }
  const std::lock_guard lock{mutex_};
  condition_ = std::move(condition);
}

void Shard::check_soon() {
  check_is_due_ = true;
  alarm_.wake();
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
    const std::lock_guard lock{mutex_};
    trouble_ = verdict ? std::nullopt : std::optional{verdict.error().message};
  }
  if (!verdict) topology_.doubt();
  const bool untold = std::exchange(gap_is_untold_, false);
  if (!opened_) return;

  if (changed && verdict) log::info("Redis is available again", {{"shard", label_}});
  if (changed && !verdict) {
    log::error("Redis is unavailable", {{"shard", label_}, {"error", *trouble_}});
  }
  const bool has_ended = gap_is_ongoing_ && verdict && !condition_.awaits_nodes;
  if (changed || untold || has_ended) announce_gap(verdict.has_value());
}

// Nodes follow to a new master one by one. For the channels, all of that is one outage.
void Shard::announce_gap(bool link_works) {
  gap_is_ongoing_ = !link_works || condition_.awaits_nodes;
  // The node hears of it first, so that it has caught up on orders before anyone subscribes again.
  if (const std::string topic = names_.control_topic({}); feed_.wants(topic)) {
    listener_.on_gap(names_, topic, link_works);
  }
  feed_.announce_gap();
}

void Shard::announce_gap_in(const std::string& topic) {
  if (names_.channel_of(topic)) listener_.on_gap(names_, topic, !gap_is_ongoing_);
}

void Shard::on_message(std::string_view topic, std::string_view payload) {
  if (topic == probe_.topic()) {
    probe_.on_echo(payload);
    return lease_.on_echo(payload);
  }
  if (topic == marker_topic_) return queue_.on_marker(payload);
  if (topic == receipt_topic_) return queue_.on_receipt(payload);
  // The gap is announced once the node knows the generation, so that nobody recovers across it.
  if (topic == generation_topic_) return check_soon();
  listener_.on_message(names_, topic, payload);
}

void Shard::on_new_masters() {
  if (!opened_) return;
  check_soon();
  if (topology_.is_cluster()) return;
  router_.leave_former_masters();
  lease_.on_new_master();
}

void Shard::on_master_replaced() {
  if (dialer_.config.kind == config::RedisShard::Kind::sentinel) return topology_.doubt();
  constexpr std::string_view kCause = "its address leads to another server now";
  router_.master_at(topology_.masters().front()).link().fail(kCause);
  feed_.drop(kCause);
}

void Shard::on_down(const EngineError& error) {
  metrics::redis_errors.at("connection_lost").add();
  probe_.abandon(error);
  if (!trouble_) alarm_.wake();  // The first attempt to mend it does not wait.
  report(error);
}

}  // namespace gyre::redis
