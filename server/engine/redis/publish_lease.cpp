#include "server/engine/redis/publish_lease.hpp"

#include <algorithm>
#include <utility>

#include "server/engine/redis/pubsub_probe.hpp"

namespace gyre::redis {
namespace {

using namespace std::chrono_literals;

constexpr Duration kRenewalInterval = 2s;
constexpr Duration kRenewalRetryInterval = 500ms;

// A replica that disconnects may have been promoted, which the sentinels announce a little later.
// Once the master has been confirmed for this long without it, the replica is no longer expected.
constexpr Duration kReplicaGrace = 10s;

constexpr std::string_view kEchoPrefix = "lease ";

}  // namespace

PublishLease::PublishLease(const ShardEnvironment& env, const Topology& topology, Router& router,
                           Listener& listener)
    : env_{env}, topology_{topology}, router_{router}, listener_{listener} {}

// The first sentinel that was asked may be out of date. The topology then asks the next, so there
// is one attempt for each sentinel.
Async<EngineResult<Done>> PublishLease::acquire() {
  if (!has_sentinels()) co_return Done{};
  for (const Endpoint& seed : env_.config.seeds) {
    sentinels_.emplace_back(env_, seed, RedisConnection::Role::sentinel);
  }
  end_ = {};
  for (std::size_t tries = 0; tries < sentinels_.size(); ++tries) {
    co_await renew(env_.config.connect_timeout + env_.config.io_timeout);
    if (last_result_ == CheckResult::confirmed) co_return Done{};
    if (last_result_ == CheckResult::unknown) break;
    const TimePoint due = env_.loop.now() + kRenewalRetryInterval;
    while (env_.loop.now() < due) co_await alarm_.sleep_until(due);
  }
  co_return EngineError{"its master cannot be confirmed: " + cause_};
}

void PublishLease::start_renewing(std::string topic) {
  if (topology_.is_cluster()) return;
  topic_ = std::move(topic);
  if (!has_sentinels()) {
    end_ = {};
    confirm(env_.loop.now());
  }
  renewing_ = keep_renewing();
}

std::optional<EngineError> PublishLease::error() const {
  if (valid() || last_result_ == CheckResult::confirmed || last_result_ == CheckResult::pending)
    return std::nullopt;
  return EngineError{"its master may have been replaced: " + cause_};
}

void PublishLease::confirm(TimePoint asked) {
  last_result_ = CheckResult::confirmed;
  confirmed_at_ = asked;
  due_ = asked + kRenewalInterval;
  extend(asked + kDuration);
}

void PublishLease::extend(TimePoint end) {
  end_ = std::max(end_, end);
  listener_.on_lease_renewed();
}

void PublishLease::on_new_master() {
  replicas_ = 0;
  switched_at_ = env_.loop.now();
  if (!has_sentinels()) return confirm(switched_at_);
  last_result_ = CheckResult::pending;
  confirmed_at_.reset();
  end_ = due_ = switched_at_;
  alarm_.wake();
}

void PublishLease::on_status(const Master::Status& status) {
  if (!confirmed_at_ || last_result_ == CheckResult::replaced) return;
  const std::size_t count = status.info.identifies_process() ? status.info.replicas_in_sync : 0;
  if (count < replicas_ && *confirmed_at_ < replicas_seen_ + kReplicaGrace) return;
  replicas_ = count;
  replicas_seen_ = status.asked_at;
  // A Sentinel setup always has a replica, so a master that shows none may have been replaced.
  if (count == 0 && has_sentinels()) return;
  extend(status.asked_at + kDuration - ServerInfo::kMaxReplicaLag);
}

Async<> PublishLease::keep_renewing() {
  for (;;) {
    while (env_.loop.now() < due_) co_await alarm_.sleep_until(due_);
    co_await renew(kRenewalInterval);
  }
}

Async<> PublishLease::renew(Duration time_for_votes) {
  const TimePoint asked = env_.loop.now();
  auto asking = has_sentinels() ? ask_sentinels(asked + time_for_votes) : check_address();
  CheckResult result = co_await asking;
  // Check twice: behind a proxy, messages on two connections occasionally overtake each other.
  if (result == CheckResult::replaced && !has_sentinels()) result = co_await check_address();

  last_result_ = result;
  due_ = result == CheckResult::pending ? asked : asked + kRenewalRetryInterval;
  if (result == CheckResult::confirmed) {
    confirm(asked);
  } else if (result == CheckResult::replaced) {
    cause_ = "another one is named in its place";
    end_ = env_.loop.now();
    listener_.on_master_replaced();
  }
  co_return Done{};
}

Async<PublishLease::CheckResult> PublishLease::ask_sentinels(TimePoint deadline) {
  const std::uint64_t round = votes_.round + 1;
  votes_ = {.round = round};
  const Endpoint master = topology_.masters().front();
  for (RedisConnection& sentinel : sentinels_) {
    const auto count = [this, round, master](const EngineResult<Reply>& reply) {
      if (round != votes_.round) return;
      const std::optional<Endpoint> named = reply ? parse_sentinel_master(*reply) : std::nullopt;
      if (named) ++(*named == master ? votes_.in_favour : votes_.against);
      ++votes_.cast;
      alarm_.wake();
    };
    sentinel.send({"SENTINEL", "get-master-addr-by-name", env_.config.master_name}, count);
  }

  // A failover needs more than half of the sentinels, so half of them can rule one out.
  const std::size_t enough = (sentinels_.size() + 1) / 2;
  const auto decided = [&] {
    return votes_.in_favour > sentinels_.size() / 2 || votes_.cast == sentinels_.size();
  };
  while (!decided() && env_.loop.now() < deadline) co_await alarm_.sleep_until(deadline);

  cause_ = std::to_string(votes_.in_favour) + " of the " + std::to_string(sentinels_.size()) +
           " sentinels name it";
  if (master != topology_.masters().front()) co_return CheckResult::pending;
  if (votes_.in_favour >= enough && votes_.in_favour > votes_.against)
    co_return CheckResult::confirmed;
  // The first sentinel to name a new master may be a little ahead of the others.
  if (env_.loop.now() < switched_at_ + kDuration) co_return CheckResult::unknown;
  co_return votes_.against >= enough ? CheckResult::replaced : CheckResult::unknown;
}

// Publishes one message through a new connection, and then another through the existing one. If
// both reach the same server, the first comes back before the second.
Async<PublishLease::CheckResult> PublishLease::check_address() {
  const Endpoint address = topology_.masters().front();
  Master& master = router_.master_at(address);
  const std::uint64_t socket_id = master.connection().socket_id();
  const std::string first = std::string{kEchoPrefix}.append(std::to_string(++echoes_sent_));
  const std::string second = std::string{kEchoPrefix}.append(std::to_string(++echoes_sent_));
  new_connection_echoed_ = false;

  RedisConnection fresh{env_, address, RedisConnection::Role::data};
  auto trying_write = fresh.ask({"SET", master.keys().value().write_check, "", "XX"});
  auto publishing = fresh.ask({"PUBLISH", topic_, first});
  const EngineResult<Reply> written = co_await trying_write;
  const EngineResult<Reply> published = fail_on_error_reply(co_await publishing);
  if (!written || !published || error_code(*written) == "READONLY") {
    cause_ = published ? "its address leads to a replica" : published.error().message;
    co_return CheckResult::unknown;
  }

  master.connection().send({"PUBLISH", topic_, second});
  const TimePoint deadline = env_.loop.now() + PubSubProbe::kMaxWait;
  while (last_echo_ < echoes_sent_ && env_.loop.now() < deadline) {
    co_await alarm_.sleep_until(deadline);
  }
  cause_ = "a message through it did not come back";
  if (last_echo_ < echoes_sent_ || master.connection().socket_id() != socket_id) {
    co_return CheckResult::unknown;
  }
  co_return new_connection_echoed_ ? CheckResult::confirmed : CheckResult::replaced;
}

void PublishLease::on_echo(std::string_view payload) {
  if (!payload.starts_with(kEchoPrefix)) return;
  last_echo_ = static_cast<std::uint64_t>(leading_number(payload.substr(kEchoPrefix.size())));
  if (last_echo_ + 1 == echoes_sent_) new_connection_echoed_ = true;
  alarm_.wake();
}

}  // namespace gyre::redis
