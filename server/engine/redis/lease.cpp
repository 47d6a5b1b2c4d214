#include "server/engine/redis/lease.hpp"

#include <algorithm>
#include <utility>

#include "server/engine/redis/probe.hpp"

namespace gyre::redis {
namespace {

using namespace std::chrono_literals;

constexpr Duration kRenewalInterval = 2s;
constexpr Duration kRenewalRetryInterval = 500ms;

// A replica that leaves may have been promoted, which the sentinels announce a little later. Once
// the master has been confirmed for this long without it, the replica is no longer expected.
constexpr Duration kReplicaGrace = 10s;

constexpr std::string_view kEchoPrefix = "lease ";

}  // namespace

Lease::Lease(const Dialer& dialer, const Topology& topology, Router& router, Listener& listener)
    : dialer_{dialer}, topology_{topology}, router_{router}, listener_{listener} {}

// The sentinel that was asked first may be out of date, and the topology then asks the next.
Async<EngineResult<Done>> Lease::acquire() {
  if (!has_sentinels()) co_return Done{};
  for (const Endpoint& seed : dialer_.config.seeds) {
    sentinels_.emplace_back(dialer_, seed, Link::Peer::sentinel);
  }
  end_ = {};
  for (std::size_t tries = 0; tries < sentinels_.size(); ++tries) {
    co_await renew(dialer_.config.connect_timeout + dialer_.config.io_timeout);
    if (finding_ == Finding::confirmed) co_return Done{};
    if (finding_ == Finding::unknown) break;
    const TimePoint due = dialer_.loop.now() + kRenewalRetryInterval;
    while (dialer_.loop.now() < due) co_await alarm_.sleep_until(due);
  }
  co_return EngineError{"its master cannot be confirmed: " + cause_};
}

void Lease::start_renewing(std::string topic) {
  if (topology_.is_cluster()) return;
  topic_ = std::move(topic);
  if (!has_sentinels()) {
    end_ = {};
    confirm(dialer_.loop.now());
  }
  keeping_ = keep();
}

std::optional<EngineError> Lease::error() const {
  if (valid() || finding_ == Finding::confirmed || finding_ == Finding::pending)
    return std::nullopt;
  return EngineError{"its master may have been replaced: " + cause_};
}

void Lease::confirm(TimePoint asked) {
  finding_ = Finding::confirmed;
  confirmed_at_ = asked;
  due_ = asked + kRenewalInterval;
  extend(asked + kDuration);
}

void Lease::extend(TimePoint end) {
  end_ = std::max(end_, end);
  listener_.on_lease_renewed();
}

void Lease::on_new_master() {
  replicas_ = 0;
  switched_at_ = dialer_.loop.now();
  if (!has_sentinels()) return confirm(switched_at_);
  finding_ = Finding::pending;
  confirmed_at_.reset();
  end_ = due_ = switched_at_;
  alarm_.wake();
}

void Lease::on_status(const Master::Status& status) {
  if (!confirmed_at_ || finding_ == Finding::replaced) return;
  const std::size_t count = status.info.identifies_process() ? status.info.replicas_in_sync : 0;
  if (count < replicas_ && *confirmed_at_ < replicas_seen_ + kReplicaGrace) return;
  replicas_ = count;
  replicas_seen_ = status.asked_at;
  // Sentinels always have a replica to promote, so a master that shows none may have lost it.
  if (count == 0 && has_sentinels()) return;
  extend(status.asked_at + kDuration - ServerInfo::kMaxReplicaLag);
}

Async<> Lease::keep() {
  for (;;) {
    while (dialer_.loop.now() < due_) co_await alarm_.sleep_until(due_);
    co_await renew(kRenewalInterval);
  }
}

Async<> Lease::renew(Duration time_for_votes) {
  const TimePoint asked = dialer_.loop.now();
  auto asking = has_sentinels() ? ask_sentinels(asked + time_for_votes) : try_address();
  Finding finding = co_await asking;
  // Behind a proxy, messages of two connections may overtake each other once in a while.
  if (finding == Finding::replaced && !has_sentinels()) finding = co_await try_address();

  finding_ = finding;
  due_ = finding == Finding::pending ? asked : asked + kRenewalRetryInterval;
  if (finding == Finding::confirmed) {
    confirm(asked);
  } else if (finding == Finding::replaced) {
    cause_ = "another one is named in its place";
    end_ = dialer_.loop.now();
    listener_.on_master_replaced();
  }
  co_return Done{};
}

Async<Lease::Finding> Lease::ask_sentinels(TimePoint deadline) {
  const std::uint64_t round = votes_.round + 1;
  votes_ = {.round = round};
  const Endpoint master = topology_.masters().front();
  for (Link& sentinel : sentinels_) {
    const auto count = [this, round, master](const EngineResult<Reply>& reply) {
      if (round != votes_.round) return;
      const std::optional<Endpoint> named = reply ? master_named_in(*reply) : std::nullopt;
      if (named) ++(*named == master ? votes_.in_favour : votes_.against);
      ++votes_.cast;
      alarm_.wake();
    };
    sentinel.send({"SENTINEL", "get-master-addr-by-name", dialer_.config.master_name}, count);
  }

  // A failover needs more than half of the sentinels, so half of them can rule one out.
  const std::size_t enough = (sentinels_.size() + 1) / 2;
  const auto decided = [&] {
    return votes_.in_favour > sentinels_.size() / 2 || votes_.cast == sentinels_.size();
  };
  while (!decided() && dialer_.loop.now() < deadline) co_await alarm_.sleep_until(deadline);

  cause_ = std::to_string(votes_.in_favour) + " of the " + std::to_string(sentinels_.size()) +
           " sentinels name it";
  if (master != topology_.masters().front()) co_return Finding::pending;
  if (votes_.in_favour >= enough && votes_.in_favour > votes_.against) co_return Finding::confirmed;
  // The first sentinel to name a new master may be a little ahead of the others.
  if (dialer_.loop.now() < switched_at_ + kDuration) co_return Finding::unknown;
  co_return votes_.against >= enough ? Finding::replaced : Finding::unknown;
}

// Publishes one message through a new connection, and then another through the master's. If both
// reach the same server, the first has come back by the time that the second does.
Async<Lease::Finding> Lease::try_address() {
  const Endpoint address = topology_.masters().front();
  Master& master = router_.master_at(address);
  const std::uint64_t connection = master.link().connection();
  const std::string first = std::string{kEchoPrefix}.append(std::to_string(++echoes_sent_));
  const std::string second = std::string{kEchoPrefix}.append(std::to_string(++echoes_sent_));
  new_connection_echoed_ = false;

  Link fresh{dialer_, address, Link::Peer::data};
  auto trying_write = fresh.ask({"SET", master.keys().value().write_check, "", "XX"});
  auto publishing = fresh.ask({"PUBLISH", topic_, first});
  const EngineResult<Reply> written = co_await trying_write;
  const EngineResult<Reply> published = unless_refused(co_await publishing);
  if (!written || !published || error_code(*written) == "READONLY") {
    cause_ = published ? "its address leads to a replica" : published.error().message;
    co_return Finding::unknown;
  }

  master.link().send({"PUBLISH", topic_, second}, [](const auto& /*reply*/) {});
  const TimePoint deadline = dialer_.loop.now() + Probe::kMaxWait;
  while (last_echo_ < echoes_sent_ && dialer_.loop.now() < deadline) {
    co_await alarm_.sleep_until(deadline);
  }
  cause_ = "a message through it did not come back";
  if (last_echo_ < echoes_sent_ || master.link().connection() != connection) {
    co_return Finding::unknown;
  }
  co_return new_connection_echoed_ ? Finding::confirmed : Finding::replaced;
}

void Lease::on_echo(std::string_view payload) {
  if (!payload.starts_with(kEchoPrefix)) return;
  last_echo_ = static_cast<std::uint64_t>(number_in(payload.substr(kEchoPrefix.size())));
  if (last_echo_ + 1 == echoes_sent_) new_connection_echoed_ = true;
  alarm_.wake();
}

}  // namespace gyre::redis
