#include "server/events/reporter.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

#include "server/runtime/alarm.hpp"
#include "server/runtime/log.hpp"
#include "server/runtime/memory_shares.hpp"

namespace gyre::events {
namespace {

using namespace std::chrono_literals;

constexpr std::array<std::string_view, 4> kConnectionTypes{"connect", "disconnect", "subscribe",
                                                           "unsubscribe"};

bool wants(const config::Events& config, std::string_view type) {
  return config.types.empty() || std::ranges::find(config.types, type) != config.types.end();
}

std::string wanted_kinds(const config::Events& config) {
  using enum OccupancyEvent::Kind;
  std::string letters{static_cast<char>(overflow), static_cast<char>(reset)};
  for (const OccupancyEvent::Kind kind : {online, offline, occupied, vacated}) {
    if (wants(config, type_of(kind))) letters += static_cast<char>(kind);
  }
  // Only connection events are lost when a node dies.
  if (std::ranges::any_of(kConnectionTypes, [&](auto type) { return wants(config, type); })) {
    letters += static_cast<char>(node_lost);
  }
  return letters;
}

OccupancyStore::Rules rules_of(const config::Events& config) {
  const auto in_millis = [](Duration time) {
    return std::chrono::ceil<std::chrono::milliseconds>(time);
  };
  // A client that returns at the last moment needs one more interval to be reported.
  return {.grace = config.grace > 0s ? in_millis(config.grace + OccupancyReporter::kInterval) : 0ms,
          .lease = in_millis(config.node_timeout),
          .claim = in_millis(config.timeout + 1s),
          .max_outbox_bytes = memory_shares::kBacklog.unless_set(config.max_backlog_size),
          .wanted = wanted_kinds(config)};
}

template <class Part>
Async<> until_finished(Loop& loop, const Part& part, TimePoint deadline) {
  Alarm alarm{loop};
  while (!part.finished() && loop.now() < deadline) co_await alarm.sleep_until(loop.now() + 5ms);
  co_return Done{};
}

}  // namespace

Reporter::Reporter(const config::Events& config, Loop& loop, HttpClient& client,
                   OccupancyStore* shared, const std::string& node_id)
    : config_{config},
      loop_{loop},
      tracks_channels_{wants(config, type_of(OccupancyEvent::Kind::occupied)) ||
                       wants(config, type_of(OccupancyEvent::Kind::vacated))},
      store_{shared != nullptr ? *shared : own_store_},
      webhook_{config, loop, client, backlog_},
      connection_events_{loop, webhook_, backlog_, node_id,
                         memory_shares::kBacklog.unless_set(config.max_backlog_size)},
      occupancy_{loop, store_, rules_of(config), webhook_, backlog_} {}

void Reporter::on_connect(Who who) {
  record({.type = "connect", .user = who.user, .client = who.client}, &OccupancyReporter::enter);
}

void Reporter::on_disconnect(Who who, const proto::Disconnect& why) {
  record({.type = "disconnect",
          .user = who.user,
          .client = who.client,
          .code = why.code,
          .reason = why.reason},
         &OccupancyReporter::leave);
}

void Reporter::on_subscribe(Who who, std::string_view channel) {
  record({.type = "subscribe", .user = who.user, .client = who.client, .channel = channel},
         &OccupancyReporter::enter);
}

void Reporter::on_unsubscribe(Who who, std::string_view channel) {
  record({.type = "unsubscribe", .user = who.user, .client = who.client, .channel = channel},
         &OccupancyReporter::leave);
}

// An anonymous client has no user id, so it never counts as an online user.
void Reporter::record(const Event& event, CountUpdate update) {
  const SubjectKind kind = event.channel ? SubjectKind::channel : SubjectKind::user;
  const std::string_view name = event.channel.value_or(event.user.value_or(""));
  std::string subject;
  if (tracks(kind) && !name.empty()) subject.append(1, static_cast<char>(kind)).append(name);
  std::string text =
      wants(config_, event.type) ? connection_events_.encode_with_id(event) : std::string{};
  if (subject.empty() && text.empty()) return;

  loop_.post([this, update, text = std::move(text), subject = std::move(subject)]() mutable {
    if (!text.empty()) connection_events_.add(std::move(text));
    if (!subject.empty()) (occupancy_.*update)(subject);
  });
}

void Reporter::list(SubjectKind kind, std::int64_t cursor, std::size_t limit,
                    EngineCompletion<OccupancyStore::Page> done) {
  loop_.post([this, kind, cursor, limit, done = std::move(done)] {
    store_.list(kind, cursor, limit, done);
  });
}

// The connection events go first, so that the store can be told how many of them were lost. Each
// step leaves a share of the time for those after it.
Async<> Reporter::stop(TimePoint deadline) {
  const Duration share = std::min<Duration>((deadline - loop_.now()) / 4, 1s);
  connection_events_.begin_shutdown();
  co_await until_finished(loop_, connection_events_, deadline - 2 * share);
  const std::uint64_t lost = connection_events_.abandon();
  if (lost > 0) log::warn("stopping with events that the backend did not take", {{"count", lost}});
  occupancy_.close(lost);
  co_await until_finished(loop_, occupancy_, deadline - share);
  co_return Done{};
}

}  // namespace gyre::events
