#include "server/cluster/agreement.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "server/runtime/log.hpp"

namespace gyre::cluster {
namespace {

// An introduction is repeated, since a node that was starting or reconnecting has not replied, and
// one that was stopping has been counted.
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

bool all_agree(const std::vector<Comparison::Finding>& findings) {
  return std::ranges::all_of(findings, &Comparison::Finding::agrees);
}

}  // namespace

Agreement::Agreement(Links& links, Roster& roster, Loop& home)
    : links_{links}, roster_{roster}, home_{home} {
  roster.observe(*this);
}

void Agreement::state(SharedSettings settings) {
  settings_ = std::move(settings);
  started_at_ms_ = home_.clock().unix_millis();
}

// Start-up.

// Every node listens before it introduces itself, so of two that start together at least one hears
// the other. The later one refuses. The earlier one waits for that, since it may have gone unheard.
Async<EngineResult<Done>> Agreement::check_start() {
  const auto must_wait_for = [this](const Finding& other) {
    return !other.agrees() && other.starting && !started_earlier(other);
  };
  const IsDecided is_decided = [this](const Findings& findings, bool complete) {
    const Finding* obstacle = obstacle_to_start(findings);
    if (obstacle == nullptr) return complete;
    return !obstacle->settings.empty() &&
           (!obstacle->starting || (complete && started_earlier(*obstacle)));
  };

  EngineResult<Findings> findings = Findings{};
  const Finding* obstacle = nullptr;
  // The other node needs up to kTimeout to refuse, and may have begun just as this one's ran out.
  for (int attempt = 0; attempt < 3; ++attempt) {
    auto comparing = compare(false, is_decided);
    findings = co_await comparing;
    if (!findings) co_return cannot_join(findings.error());
    obstacle = obstacle_to_start(*findings);
    if (obstacle == nullptr || !must_wait_for(*obstacle)) break;
  }
  if (obstacle != nullptr) {
    co_return EngineError{"this node would lose messages beside " + obstacle->describe() + ". " +
                          (obstacle->other_protocol ? kUpgradeStep : kChangeStep)};
  }

  for (const Finding& finding : *findings) {
    if (finding.agrees()) checked_.insert(finding.id);
  }
  auto finishing = roster_.finish_start();
  const EngineResult<Done> finished = co_await finishing;
  if (!finished) co_return cannot_join(finished.error());
  co_return Done{};
}

// A running node that disagrees, or else a starting one: one that started earlier, if there is one.
// Starting nodes do not count beside a running node that agrees, which will turn them away.
const Comparison::Finding* Agreement::obstacle_to_start(const Findings& findings) const {
  const Finding* obstacle = nullptr;
  bool has_running_ally = false;
  for (const Finding& other : findings) {
    if (other.agrees()) {
      has_running_ally |= !other.starting;
    } else if (!other.starting) {
      return &other;
    } else if (obstacle == nullptr || started_earlier(other)) {
      obstacle = &other;
    }
  }
  return has_running_ally ? nullptr : obstacle;
}

// Both nodes come to the same answer, whatever their clocks say.
bool Agreement::started_earlier(const Finding& other) const {
  return std::tie(other.started_at_ms, other.id) < std::tie(started_at_ms_, links_.front().self());
}

// Reloads.

Async<EngineResult<Done>> Agreement::check_reload(SharedSettings settings) {
  if (settings == settings_) co_return Done{};
  // Stated before it is checked, so that of two nodes that reload together one sees the other's.
  SharedSettings former = std::exchange(settings_, std::move(settings));
  const IsDecided is_decided = [](const Findings& /*findings*/, bool complete) { return complete; };
  auto comparing = compare(true, is_decided);
  const EngineResult<Findings> findings = co_await comparing;

  std::optional<std::string> refusal;
  if (findings) {
    for (const Finding& other : *findings) {
      if (other.settings.empty() || other.other_protocol) continue;
      refusal = "this node would lose messages beside " + other.describe() + ". " + kRollingStep;
    }
  } else if (!differences(settings_, former, true).empty()) {
    // The others are taken to be as this node was.
    refusal = "cannot compare the new settings with the other nodes': " + findings.error().message;
  }
  if (!refusal) co_return Done{};
  settings_ = std::move(former);
  co_return EngineError{std::move(*refusal)};
}

// Nodes that could not hear each other when the later one started.

void Agreement::on_missed() {
  if (roster_.is_starting()) return;
  recheck_wanted_ = true;
  if (!rechecking_.running()) rechecking_ = recheck();
}

Async<> Agreement::recheck() {
  const auto is_checked = [this](const auto& node) {
    return node.first == links_.front().self() || node.second.protocol != kProtocolVersion ||
           checked_.contains(node.first);
  };
  const IsDecided is_decided = [](const Findings& findings, bool complete) {
    return complete && all_agree(findings);
  };
  while (std::exchange(recheck_wanted_, false) && roster_.is_member()) {
    co_await recheck_alarm_.sleep_until(std::max(roster_.settled_at(), home_.now()));
    if (std::ranges::all_of(roster_.nodes(), is_checked)) {
      set_trouble(std::nullopt);
      continue;
    }

    auto comparing = compare(true, is_decided);
    const EngineResult<Findings> findings = co_await comparing;
    if (findings) {
      std::optional<std::string> cause;
      for (const Finding& other : *findings) {
        if (other.other_protocol || checked_.contains(other.id)) continue;
        if (other.agrees() || !started_earlier(other)) {
          checked_.insert(other.id);
        } else if (!other.starting) {
          cause = "this node loses messages beside " + other.describe();
        }
      }
      set_trouble(std::move(cause));
    }
    if (std::ranges::all_of(roster_.nodes(), is_checked) && !trouble()) continue;
    recheck_wanted_ = true;
    co_await recheck_alarm_.sleep_until(home_.now() + Roster::kAnnounceInterval);
  }
  co_return Done{};
}

void Agreement::set_trouble(std::optional<std::string> cause) {
  const std::lock_guard lock{trouble_mutex_};
  if (cause == trouble_) return;
  if (cause) {
    log::error("this node disagrees with an older one, and is not ready", {{"error", *cause}});
  } else {
    log::info("this node agrees with the others again");
  }
  trouble_ = std::move(cause);
}

std::optional<std::string> Agreement::trouble() const {
  const std::lock_guard lock{trouble_mutex_};
  return trouble_;
}

void Agreement::on_arrival(const std::string& id) {
  for (const auto& [number, open] : open_) open->alarm.wake();
  const Roster::Node& node = roster_.nodes().at(id);
  if (roster_.is_starting() || node.protocol == kProtocolVersion) return;
  log::error("a node speaks another version of the node protocol: orders fail while it runs",
             {{"node", id}, {"name", node.name}, {"remedy", kUpgradeStep}});
}

void Agreement::on_departure(const std::string& id, Departure /*how*/) {
  checked_.erase(id);
  for (const auto& [number, open] : open_) open->alarm.wake();
  if (trouble()) recheck_alarm_.wake();
}

// The exchange.

Async<EngineResult<Agreement::Findings>> Agreement::compare(bool rolling, IsDecided is_decided) {
  Open open{{links_, roster_}, Alarm{home_}};
  const std::uint64_t number = ++last_number_;
  open_.emplace(number, &open);

  // Without a count of the listeners, only time shows that nobody else is going to reply.
  std::optional<TimePoint> first_sent;
  EngineResult<Done> sent = Done{};
  TimePoint next_introduction = home_.now();
  for (;;) {
    if (home_.now() >= next_introduction) {
      auto introducing = introduce(number, open.comparison);
      sent = co_await introducing;
      if (!sent) break;
      if (!first_sent) first_sent = home_.now();
      next_introduction = home_.now() + kIntroductionInterval;
    }
    const Duration waited = home_.now() - *first_sent;
    const bool complete = open.comparison.is_complete() &&
                          (open.comparison.is_counted() || waited >= Roster::kSettleTime);
    if (is_decided(open.comparison.findings(settings_, rolling), complete)) break;
    if (waited >= kTimeout) {
      if (!complete && roster_.is_starting())
        log::warn("not all who listen to node messages have replied");
      break;
    }
    co_await open.alarm.sleep_until(next_introduction);
  }
  open_.erase(number);
  if (!sent) co_return sent.error();
  co_return open.comparison.findings(settings_, rolling);
}

Async<EngineResult<Done>> Agreement::introduce(std::uint64_t number, Comparison& comparison) {
  std::vector<Future<EngineResult<ControlChannel::ListenerCount>>> counts;
  counts.reserve(links_.size());
  for (Link& link : links_) {
    const Introduction introduction{number, static_cast<std::uint32_t>(counts.size())};
    counts.push_back(link.send_and_count(
        {.kind = std::string{Introduction::kKind}, .body = encode(introduction)}));
  }
  for (std::size_t i = 0; i < counts.size(); ++i) {
    auto& counting = counts[i];
    const auto count = co_await counting;
    if (!count) co_return count.error();
    comparison.set_listeners(i, *count);
  }
  co_return Done{};
}

void Agreement::on_introduction(Link& link, const Envelope& envelope) {
  const auto introduction = decode<Introduction>(envelope.body);
  if (!introduction) return log_skipped(envelope, "malformed body");
  if (!roster_.is_member()) return;

  const auto route = std::ranges::find_if(links_, [&](const Link& own) { return &own == &link; });
  NodeDescription description{.to = *introduction,
                              .route = static_cast<std::uint32_t>(route - links_.begin()),
                              .roles = link.roles(),
                              .settings = settings_,
                              .starting = roster_.is_starting(),
                              .started_at_ms = started_at_ms_};
  for (const auto& [id, node] : roster_.nodes()) {
    if (node.second_hand || node.starting || node.protocol != kProtocolVersion) continue;
    description.roster.push_back(
        {id, node.name, (home_.now() - node.heard) / std::chrono::milliseconds{1}});
  }
  jobs_.keep(reply(link, envelope.from, std::move(description)));
}

// A reply that is lost is made up for by the next introduction.
Async<> Agreement::reply(Link& link, std::string node, NodeDescription description) {
  auto sending =
      link.send(home_, std::move(node),
                {.kind = std::string{NodeDescription::kKind}, .body = encode(description)});
  const EngineResult<Done> sent = co_await sending;
  if (!sent) log::debug("node description not sent", {{"error", sent.error().message}});
  co_return Done{};
}

void Agreement::on_description(const Envelope& envelope) {
  std::optional<NodeDescription> description = decode<NodeDescription>(envelope.body);
  if (!description) return log_skipped(envelope, "malformed body");
  const auto open = open_.find(description->to.number);
  if (open == open_.end()) return;
  for (const NodeDescription::KnownNode& node : description->roster) roster_.adopt(node);
  open->second->comparison.add(envelope.from, std::move(*description));
  open->second->alarm.wake();
}

}  // namespace gyre::cluster
