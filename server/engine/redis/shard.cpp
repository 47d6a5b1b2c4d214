#include "server/engine/redis/shard.hpp"

#include <algorithm>
#include <utility>

#include "server/engine/redis/stream_format.hpp"
#include "server/metrics/series.hpp"
#include "server/runtime/log.hpp"
#include "server/runtime/random.hpp"
#include "util/strings.hpp"

namespace gyre::redis {
namespace {

using namespace std::chrono_literals;

constexpr Duration kProbeInterval = 1s;
constexpr Duration kRetryInterval = 200ms;

// These are the events that only maps have. The second is followed by a position and another event.
constexpr std::string_view kClearedMap = "1G";
constexpr std::string_view kEphemeralChange = "1E";

std::string label_of(const config::RedisShard& config) {
  const std::string address = to_string(config.seeds.front());
  return config.master_name.empty() ? address : config.master_name + " via " + address;
}

}  // namespace

Shard::Shard(const config::RedisShard& config, Loop& loop, std::string_view prefix)
    : loop_{loop},
      label_{label_of(config)},
      names_{prefix, config.db},
      resolver_{loop.clock(), [&loop](Task task) { loop.post(std::move(task)); }},
      env_{loop, resolver_, config, dial_context(config.data.tls),
           dial_context(config.sentinel.tls)} {}

void Shard::enable_probe(std::string_view node_id) {
  probe_.set_topic(names_.probe_topic(node_id));
  pubsub_.add_topic(probe_.topic());
}

void Shard::carry_control_messages(std::string_view node_id, ControlListener& listener) {
  enable_probe(node_id);
  control_listener_ = &listener;
  pubsub_.add_topic(names_.control_topic({}));
  pubsub_.add_topic(names_.control_topic(node_id));
}

void Shard::carry_publications(std::string_view node_id, ChannelListener& listener) {
  enable_probe(node_id);
  channel_listener_ = &listener;
  node_id_ = node_id;
  receipt_topic_ = names_.flow_topic(node_id);
  for (const std::string& topic : {generation_topic_, marker_topic_, receipt_topic_}) {
    pubsub_.add_topic(topic);
  }
}

void Shard::open(EngineCompletion<Done> done) {
  on_loop([this, done = std::move(done)] { monitoring_ = monitor(done); });
}

std::optional<std::string> Shard::unhealthy_reason() const {
  const std::lock_guard lock{mutex_};
  if (!failure_) return std::nullopt;
  return "Redis " + label_ + " is unavailable: " + *failure_;
}

Shard::Health Shard::health() const {
  const std::lock_guard lock{mutex_};
  return health_;
}

std::optional<std::string> Shard::eviction_risk() const {
  const std::string policy = health().policy_evicting_any_key;
  if (policy.empty()) return std::nullopt;
  return "Redis " + label_ + " may evict any key, since its maxmemory-policy is " + policy +
         "; set that to noeviction, or to a volatile-* policy";
}

// Posts even on the shard's own loop, so as to run after the calls that other threads have posted.
void Shard::drain(Completion<Done> done) {
  loop_.post([this, done = std::move(done)] {
    queue_.drain([this, done](Done) { leaving_task_ = leave(done); });
  });
}

// Deletes the node's registrations. A node that has stopped cannot be publishing through a former
// master, so the others need not wait for it.
Async<> Shard::leave(Completion<Done> done) {
  leaving_ = true;
  std::vector<Future<EngineResult<Reply>>> futures;
  if (carries_publications()) queue_.stop_reading();
  for (const Endpoint& server : topology_.masters()) {
    Master& master = router_.master_at(server);
    if (!master.registration() || !master.registration()->may_leave(master)) continue;
    futures.push_back(
        master.connection().ask({"HDEL", master.registration()->keys().nodes, node_id_}));
  }
  for (auto& future : futures) static_cast<void>(co_await future);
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
    pubsub_.subscribe(topic, std::move(done));
  });
}

void Shard::unsubscribe(std::string topic) {
  on_loop([this, topic = std::move(topic)] { pubsub_.unsubscribe(topic); });
}

void Shard::subscribe_pattern(std::string pattern, EngineCompletion<Done> done) {
  on_loop([this, pattern = std::move(pattern), done = std::move(done)]() mutable {
    patterns_.subscribe(pattern, std::move(done));
  });
}

void Shard::unsubscribe_pattern(std::string pattern) {
  on_loop([this, pattern = std::move(pattern)] { patterns_.unsubscribe(pattern); });
}

Async<> Shard::monitor(EngineCompletion<Done> opened) {
  EngineResult<Done> result = co_await topology_.open();
  if (topology_.is_cluster()) names_.use_cluster_topics();
  const bool listens = !probe_.topic().empty();
  if (result && listens) result = co_await lease_.acquire();
  if (result) result = co_await check();
  if (result && listens) lease_.start_renewing(probe_.topic());
  report_health(result);
  opened_ = true;
  result ? opened(Done{}) : opened(EngineError{*unhealthy_reason()});

  for (;;) {
    const Duration pause = failure_ ? kRetryInterval : kProbeInterval;
    if (!check_is_due_) co_await alarm_.sleep_until(loop_.now() + pause);
    check_is_due_ = false;
    router_.prune();
    result = co_await check();
    report_health(result);
  }
}

Async<EngineResult<Done>> Shard::check() {
  const std::vector<Endpoint>& masters = topology_.masters();
  if (masters.empty()) co_return EngineError{"no master is known"};

  // Go on after a failure: that master may still carry pub/sub, and in a Cluster the others do.
  const EngineResult<Done> checked = co_await check_masters();
  if (!checked) report_health(checked);
  if (pubsub_is_down_or_stale()) {
    // Every master of a Cluster receives every publication, so each attempt tries the next one.
    const EngineResult<Done> restored =
        co_await pubsub_.restore(masters[restores_++ % masters.size()]);
    if (!restored) co_return checked ? restored : checked;
    gap_is_pending_ = true;
    if (carries_publications()) queue_.announce_reader();
  }
  if (!checked || probe_.topic().empty()) co_return checked;

  if (const std::optional<PubSubProbe::Failure> failure = co_await probe_.run(masters)) {
    if (failure->pubsub_is_suspect) {
      report_health(failure->error);
      pubsub_.drop("pub/sub is being reconnected after a failed probe");
    }
    co_return failure->error;
  }
  if (pubsub_is_down_or_stale())
    co_return EngineError{"the pub/sub connection has to be made anew"};
  if (const std::optional<EngineError> error = lease_.error()) co_return *error;
  if (!topology_.is_cluster()) co_return Done{};
  co_await check_bus();
  co_return co_await patterns_.restore_interest();
}

Async<> Shard::check_bus() {
  auto checking = bus_monitor_.has_reconnected_link(
      router_.master_at(*pubsub_.source()).connection(), topology_.master_ids());
  const bool has_reconnected = co_await checking;
  if (!has_reconnected) co_return Done{};
  log::warn("a link between the masters of Redis's Cluster has broken", {{"shard", label_}});
  gap_is_pending_ = true;
  co_return Done{};
}

Async<EngineResult<Done>> Shard::check_masters() {
  Health health;
  std::vector<Async<EngineResult<Done>>> checks;
  for (const Endpoint& server : topology_.masters()) {
    checks.push_back(check_master(router_.master_at(server), health));
  }
  EngineResult<Done> result = Done{};
  for (auto& checking : checks) {
    const EngineResult<Done> checked = co_await checking;
    if (result) result = checked;
  }
  if (!result) co_return result;

  set_health(std::move(health));
  std::erase_if(registrations_,
                [](const auto& entry) { return entry.second->keys().nodes != entry.first; });
  co_return Done{};
}

Async<EngineResult<Done>> Shard::check_master(Master& master, Health& health) {
  const EngineResult<Done> identified = co_await master.identify();
  if (!identified) co_return identified;

  const Master::Status& status = master.status();
  if (status.read_error) co_return *status.read_error;
  if (status.write_error && !std::exchange(health.refuses_writes, true) &&
      !health_.refuses_writes) {
    log::error("Redis refuses writes", {{"shard", label_}, {"error", status.write_error->message}});
  }
  if (!status.info.policy_evicting_any_key.empty()) {
    health.policy_evicting_any_key = status.info.policy_evicting_any_key;
  }
  if (router_.is_master(master.connection().endpoint())) lease_.on_status(status);
  if (!carries_publications() || leaving_) co_return Done{};
  if (keeps_maps_) co_await check_for_flush(master);
  co_return co_await renew_registration(master, health);
}

// The nodes keep a random mark on each master, which changes only if it is deleted.
Async<> Shard::check_for_flush(Master& master) {
  const std::optional<MasterKeys> keys = master.keys();
  if (!keys) co_return Done{};
  constexpr std::size_t kMarkLength = 16;
  master.connection().send({"SET", keys->flush_mark, random_letters(kMarkLength), "NX"});
  auto reading = master.connection().ask({"GET", keys->flush_mark});
  const EngineResult<Reply> mark = co_await reading;
  if (!mark || mark->is_error()) co_return Done{};

  const std::string before = std::exchange(flush_marks_[keys->flush_mark], mark->text());
  if (before.empty() || before == mark->text()) co_return Done{};
  log::warn("Redis has been emptied, so its maps are lost", {{"shard", label_}});
  gap_is_pending_ = true;
  co_return Done{};
}

Async<EngineResult<Done>> Shard::renew_registration(Master& master, Health& health) {
  const std::optional<MasterKeys> keys = master.keys();
  if (!keys) co_return Done{};
  // A master keeps its registration when its keys move to another slot. Its successor finds the
  // registration by those keys.
  std::shared_ptr<PublisherRegistration>& at_keys = registrations_[keys->nodes];
  if (master.registration()) at_keys = master.registration();
  if (!at_keys) at_keys = std::make_shared<PublisherRegistration>(loop_, names_, node_id_);
  master.set_registration(at_keys);
  PublisherRegistration& registration = *at_keys;

  const PublisherRegistration::Change change = co_await registration.renew(master, *keys);
  if (change != PublisherRegistration::Change::none) gap_is_pending_ = true;
  if (change == PublisherRegistration::Change::term &&
      env_.config.kind == config::RedisShard::Kind::single && !topology_.is_cluster()) {
    // The address leads to another server now, and pub/sub may still be on the former one.
    pubsub_.drop("its master has been restarted or replaced");
    lease_.on_new_master();
  }
  queue_.keep_readers(registration.nodes());
  health.has_missing_nodes |= registration.has_missing_nodes();
  health.awaits_nodes |= registration.awaits_nodes();
  if (registration.error()) co_return *registration.error();
  co_return Done{};
}

void Shard::set_health(Health health) {
  if (health_.refuses_writes && !health.refuses_writes) {
    log::info("Redis takes writes again", {{"shard", label_}});
  }
  const std::lock_guard lock{mutex_};
  health_ = std::move(health);
}

void Shard::check_soon() {
  check_is_due_ = true;
  alarm_.wake();
}

bool Shard::pubsub_is_down_or_stale() const {
  if (probe_.topic().empty()) return false;
  const Endpoint* source = pubsub_.source();
  return source == nullptr || !std::ranges::binary_search(topology_.masters(), *source);
}

// Subscribers get a gap when an outage starts and another when it ends. Those who resubscribed in
// between have read a position that later publications may have passed unseen.
void Shard::report_health(const EngineResult<Done>& result) {
  const bool changed = failure_.has_value() == result.has_value();
  {
    const std::lock_guard lock{mutex_};
    failure_ = result ? std::nullopt : std::optional{result.error().message};
  }
  if (!result) topology_.refresh_from_another();
  const bool gap_is_pending = std::exchange(gap_is_pending_, false);
  if (!opened_) return;

  if (changed && result) log::info("Redis is available again", {{"shard", label_}});
  if (changed && !result) {
    log::error("Redis is unavailable", {{"shard", label_}, {"error", *failure_}});
  }
  const bool has_ended = gap_is_ongoing_ && result && !health_.awaits_nodes;
  if (changed || gap_is_pending || has_ended) announce_gap(result.has_value());
}

// Nodes move to a new master one by one. The channels see all of that as one outage.
void Shard::announce_gap(bool available) {
  gap_is_ongoing_ = !available || health_.awaits_nodes;
  // This comes first, so that the node catches up on orders before any client resubscribes.
  if (available && control_listener_ != nullptr) control_listener_->on_control_gap();
  pubsub_.announce_gap();
}

void Shard::announce_gap_in(const std::string& topic) {
  if (const auto channel = names_.channel_of(topic)) {
    if (!gap_is_ongoing_) pubsub_.forget_continuity(topic);
    channel_listener_->on_gap(*channel, gap_is_ongoing_);
  } else if (const auto pattern = names_.pattern_of(topic)) {
    channel_listener_->on_pattern_gap(*pattern, gap_is_ongoing_);
  }
}

void Shard::check_continuity(const std::string& topic, const proto::StreamPosition& top) {
  MapContinuity* const continuity = pubsub_.continuity_of(topic);
  if (continuity != nullptr && !continuity->on_read(top, loop_.now())) announce_gap_in(topic);
}

void Shard::on_channel_message(std::string_view topic, std::string_view channel,
                               std::string_view payload) {
  if (payload == kClearedMap) return announce_gap_in(std::string{topic});
  if (payload.starts_with(kEphemeralChange)) {
    payload.remove_prefix(kEphemeralChange.size());
    const std::string name{topic};
    MapContinuity* const continuity = pubsub_.continuity_of(name);
    if (continuity != nullptr && !continuity->on_change(parse_position(payload)))
      announce_gap_in(name);
    take_until(" ", payload);
    take_until(" ", payload);
  }
  channel_listener_->on_message(channel, payload);
}

void Shard::on_message(std::string_view topic, std::string_view payload) {
  if (topic == probe_.topic()) {
    probe_.on_echo(payload);
    return lease_.on_echo(payload);
  }
  if (topic == marker_topic_) return queue_.on_marker(payload);
  if (topic == receipt_topic_) return queue_.on_receipt(payload);
  // Read the new generation before announcing the gap, so that nobody recovers across it.
  if (topic == generation_topic_) return check_soon();
  if (const auto channel = names_.channel_of(topic)) {
    if (carries_publications()) on_channel_message(topic, *channel, payload);
  } else if (const auto pattern = names_.pattern_of(topic)) {
    if (carries_publications()) channel_listener_->on_pattern_message(*pattern, payload);
  } else if (control_listener_ != nullptr) {
    control_listener_->on_control(payload);
  }
}

void Shard::on_new_masters() {
  if (!opened_) return;
  check_soon();
  if (topology_.is_cluster()) return;
  router_.disconnect_former_masters();
  lease_.on_new_master();
}

void Shard::on_master_replaced() {
  if (env_.config.kind == config::RedisShard::Kind::sentinel)
    return topology_.refresh_from_another();
  constexpr std::string_view kCause = "its address leads to another server now";
  router_.master_at(topology_.masters().front()).connection().fail(kCause);
  pubsub_.drop(kCause);
}

void Shard::on_down(const EngineError& error) {
  metrics::redis_errors.at("connection_lost").add();
  probe_.abandon(error);
  if (!failure_) alarm_.wake();  // The first attempt to reconnect does not wait.
  report_health(error);
}

}  // namespace gyre::redis
