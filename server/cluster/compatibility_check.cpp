// Two nodes agree if they have the same protocol version, if every setting that both name has the
// same value, and if the other reports every role of each of this node's routes. A role is what a
// node uses a route's server for, such as "shard 2 of the broker". After start-up, values may
// differ where both nodes have `may_roll`.
//
// An introduction is repeated for up to 3 s. The comparison ends sooner when as many nodes have
// replied as PUBLISH has counted on every route. A Redis Cluster and NATS give no count, so there
// it lasts at least 0.5 s. A starting node adds the rosters in the replies to its own, and so knows
// of a node whose link is down just then.
//
// Of two starting nodes that disagree, the one with the greater (started_at_ms, id) refuses to
// start. The other waits up to 9 s for its farewell, and otherwise refuses too.

#include "server/cluster/compatibility_check.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "server/runtime/log.hpp"

namespace gyre::cluster {
namespace {

// The introduction is repeated because a node that was starting or reconnecting may have missed it,
// and a node that was stopping may have been counted as a listener.
constexpr std::chrono::milliseconds kIntroductionInterval{250};

constexpr const char* kUpgradeStep =
    "To upgrade, stop all the old nodes, and then start the new ones. What is stored in Redis is "
    "kept";
constexpr const char* kChangeStep =
    "Give all nodes the same settings. To change these, stop all the nodes, and then start them "
    "with the new ones";
constexpr const char* kRollingStep =
    "A reload can change this only while no node offers recovery, positioning or history to the "
    "clients of the channels concerned. Reload all nodes with one change, and then with the other";

EngineError cannot_join(const EngineError& cause) {
  return {"cannot join the other nodes: " + cause.message};
}

}  // namespace

CompatibilityCheck::CompatibilityCheck(NodeMessengers& messengers, Roster& roster, Loop& home)
    : messengers_{messengers}, roster_{roster}, home_{home} {
  roster.observe(*this);
}

void CompatibilityCheck::set_settings(SharedSettings settings) {
  settings_ = std::move(settings);
  started_at_ms_ = home_.clock().unix_millis();
}

// Start-up.

// Every node listens before it introduces itself, so when two start together at least one hears the
// other. If they disagree, the later one refuses to start. The earlier one waits until it has,
// because the later one may not have heard it.
Async<EngineResult<Done>> CompatibilityCheck::check_start() {
  const auto must_wait_for = [this](const PeerResult& other) {
    return !other.agrees() && other.starting && !started_earlier(other);
  };
  const IsDecided is_decided = [this](const PeerResults& results, bool complete) {
    const PeerResult* blocker = find_start_blocker(results);
    if (blocker == nullptr) return complete;
    return !blocker->settings.empty() &&
           (!blocker->starting || (complete && started_earlier(*blocker)));
  };

  EngineResult<PeerResults> results = PeerResults{};
  const PeerResult* blocker = nullptr;
  // The other node needs up to kTimeout to refuse, and may have begun only as ours expired.
  for (int attempt = 0; attempt < 3; ++attempt) {
    results = co_await compare(false, is_decided);
    if (!results) co_return cannot_join(results.error());
    blocker = find_start_blocker(*results);
    if (blocker == nullptr || !must_wait_for(*blocker)) break;
  }
  if (blocker != nullptr) {
    co_return EngineError{"this node would lose messages beside " + blocker->describe() + ". " +
                          (blocker->other_protocol ? kUpgradeStep : kChangeStep)};
  }

  for (const PeerResult& result : *results) {
    if (result.agrees()) checked_.insert(result.id);
  }
  const EngineResult<Done> finished = co_await roster_.finish_start();
  if (!finished) co_return cannot_join(finished.error());
  co_return Done{};
}

// Returns a running node that disagrees. Failing that, returns a starting node that disagrees,
// preferring one that started before this one. Starting nodes are ignored if a running node agrees
// with this one, because that node will make them refuse.
const SettingsComparison::PeerResult* CompatibilityCheck::find_start_blocker(
    const PeerResults& results) const {
  const PeerResult* blocker = nullptr;
  bool running_node_agrees = false;
  for (const PeerResult& other : results) {
    if (other.agrees()) {
      running_node_agrees |= !other.starting;
    } else if (!other.starting) {
      return &other;
    } else if (blocker == nullptr || started_earlier(other)) {
      blocker = &other;
    }
  }
  return running_node_agrees ? nullptr : blocker;
}

// Both nodes reach the same answer, even if their clocks differ.
bool CompatibilityCheck::started_earlier(const PeerResult& other) const {
  return std::tie(other.started_at_ms, other.id) <
         std::tie(started_at_ms_, messengers_.front().self());
}

// Reloads.

Async<EngineResult<Done>> CompatibilityCheck::check_reload(SharedSettings settings) {
  if (settings == settings_) co_return Done{};
  // The new settings are advertised before they are checked, so that when two nodes reload together
  // at least one sees the other's.
  SharedSettings former = std::exchange(settings_, std::move(settings));
  const IsDecided is_decided = [](const PeerResults& /*results*/, bool complete) {
    return complete;
  };
  const EngineResult<PeerResults> results = co_await compare(true, is_decided);

  std::optional<std::string> refusal;
  if (results) {
    for (const PeerResult& other : *results) {
      if (other.settings.empty() || other.other_protocol) continue;
      refusal = "this node would lose messages beside " + other.describe() + ". " + kRollingStep;
    }
  } else if (!differences(settings_, former, true).empty()) {
    // The other nodes cannot be asked, so assume that they have this node's former settings.
    refusal = "cannot compare the new settings with the other nodes': " + results.error().message;
  }
  if (!refusal) co_return Done{};
  settings_ = std::move(former);
  co_return EngineError{std::move(*refusal)};
}

// Rechecking nodes that could not hear each other when the later one started.

void CompatibilityCheck::on_messages_missed() {
  if (roster_.is_starting()) return;
  recheck_wanted_ = true;
  if (!rechecking_.running()) rechecking_ = recheck();
}

Async<> CompatibilityCheck::recheck() {
  const auto is_checked = [this](const auto& node) {
    return node.first == messengers_.front().self() || node.second.protocol != kProtocolVersion ||
           checked_.contains(node.first);
  };
  const IsDecided is_decided = [](const PeerResults& results, bool complete) {
    return complete && std::ranges::all_of(results, &PeerResult::agrees);
  };
  while (std::exchange(recheck_wanted_, false) && roster_.is_member()) {
    co_await recheck_alarm_.sleep_until(std::max(roster_.settled_at(), home_.now()));
    if (std::ranges::all_of(roster_.nodes(), is_checked)) {
      set_unhealthy_reason(std::nullopt);
      continue;
    }

    const EngineResult<PeerResults> results = co_await compare(true, is_decided);
    if (results) {
      std::optional<std::string> cause;
      for (const PeerResult& other : *results) {
        if (other.other_protocol || checked_.contains(other.id)) continue;
        if (other.agrees() || !started_earlier(other)) {
          checked_.insert(other.id);
        } else if (!other.starting) {
          cause = "this node loses messages beside " + other.describe();
        }
      }
      set_unhealthy_reason(std::move(cause));
    }
    if (std::ranges::all_of(roster_.nodes(), is_checked) && !unhealthy_reason()) continue;
    recheck_wanted_ = true;
    co_await recheck_alarm_.sleep_until(home_.now() + Roster::kAnnounceInterval);
  }
  co_return Done{};
}

void CompatibilityCheck::set_unhealthy_reason(std::optional<std::string> cause) {
  const std::lock_guard lock{health_mutex_};
  if (cause == unhealthy_reason_) return;
  if (cause) {
    log::error("this node disagrees with an older one, and is not ready", {{"error", *cause}});
  } else {
    log::info("this node agrees with the others again");
  }
  unhealthy_reason_ = std::move(cause);
}

std::optional<std::string> CompatibilityCheck::unhealthy_reason() const {
  const std::lock_guard lock{health_mutex_};
  return unhealthy_reason_;
}

void CompatibilityCheck::on_arrival(const std::string& id) {
  for (const auto& [number, open] : comparisons_) open->alarm.wake();
  const Roster::Node& node = roster_.nodes().at(id);
  if (roster_.is_starting() || node.protocol == kProtocolVersion) return;
  log::error("a node speaks another version of the node protocol: orders fail while it runs",
             {{"node", id}, {"name", node.name}, {"remedy", kUpgradeStep}});
}

void CompatibilityCheck::on_departure(const std::string& id, Departure /*how*/) {
  checked_.erase(id);
  for (const auto& [number, open] : comparisons_) open->alarm.wake();
  if (unhealthy_reason()) recheck_alarm_.wake();
}

// Exchanging introductions and descriptions.

Async<EngineResult<CompatibilityCheck::PeerResults>> CompatibilityCheck::compare(
    bool rolling, IsDecided is_decided) {
  ActiveComparison open{{messengers_, roster_}, Alarm{home_}};
  const std::uint64_t number = ++last_number_;
  comparisons_.emplace(number, &open);

  // If the engine cannot count listeners, only waiting shows that no more replies will come.
  std::optional<TimePoint> first_sent;
  EngineResult<Done> sent = Done{};
  TimePoint next_introduction = home_.now();
  for (;;) {
    if (home_.now() >= next_introduction) {
      sent = co_await introduce(number, open.comparison);
      if (!sent) break;
      if (!first_sent) first_sent = home_.now();
      next_introduction = home_.now() + kIntroductionInterval;
    }
    const Duration waited = home_.now() - *first_sent;
    const bool complete = open.comparison.is_complete() &&
                          (open.comparison.is_counted() || waited >= Roster::kSettleTime);
    if (is_decided(open.comparison.results(settings_, rolling), complete)) break;
    if (waited >= kTimeout) {
      if (!complete && roster_.is_starting())
        log::warn("not all who listen to node messages have replied");
      break;
    }
    co_await open.alarm.sleep_until(next_introduction);
  }
  comparisons_.erase(number);
  if (!sent) co_return sent.error();
  co_return open.comparison.results(settings_, rolling);
}

Async<EngineResult<Done>> CompatibilityCheck::introduce(std::uint64_t number,
                                                        SettingsComparison& comparison) {
  std::vector<Future<EngineResult<ControlChannel::ListenerCount>>> counts;
  counts.reserve(messengers_.size());
  for (NodeMessenger& messenger : messengers_) {
    const Introduction introduction{number, static_cast<std::uint32_t>(counts.size())};
    counts.push_back(messenger.send_and_count(envelope_of(introduction)));
  }
  for (std::size_t i = 0; i < counts.size(); ++i) {
    auto& counting = counts[i];
    const auto count = co_await counting;
    if (!count) co_return count.error();
    comparison.set_listeners(i, *count);
  }
  co_return Done{};
}

void CompatibilityCheck::on_introduction(NodeMessenger& messenger, const Envelope& envelope) {
  const auto introduction = decode<Introduction>(envelope.body);
  if (!introduction) return log_skipped(envelope, "malformed body");
  if (!roster_.is_member()) return;

  const auto route = std::ranges::find_if(
      messengers_, [&](const NodeMessenger& own) { return &own == &messenger; });
  NodeDescription description{.to = *introduction,
                              .route = static_cast<std::uint32_t>(route - messengers_.begin()),
                              .roles = messenger.roles(),
                              .settings = settings_,
                              .starting = roster_.is_starting(),
                              .started_at_ms = started_at_ms_};
  for (const auto& [id, node] : roster_.nodes()) {
    if (node.indirect || node.starting || node.protocol != kProtocolVersion) continue;
    description.roster.push_back(
        {id, node.name, (home_.now() - node.heard) / std::chrono::milliseconds{1}});
  }
  scope_.spawn(reply(messenger, envelope.from, std::move(description)));
}

// A lost reply needs no retry, because the introduction is repeated.
Async<> CompatibilityCheck::reply(NodeMessenger& messenger, std::string node,
                                  NodeDescription description) {
  auto sending = messenger.send(home_, std::move(node), envelope_of(description));
  const EngineResult<Done> sent = co_await sending;
  if (!sent) log::debug("node description not sent", {{"error", sent.error().message}});
  co_return Done{};
}

void CompatibilityCheck::on_description(const Envelope& envelope) {
  std::optional<NodeDescription> description = decode<NodeDescription>(envelope.body);
  if (!description) return log_skipped(envelope, "malformed body");
  const auto open = comparisons_.find(description->to.number);
  if (open == comparisons_.end()) return;
  for (const NodeDescription::KnownNode& node : description->roster) roster_.adopt(node);
  open->second->comparison.add(envelope.from, std::move(*description));
  open->second->alarm.wake();
}

}  // namespace gyre::cluster
