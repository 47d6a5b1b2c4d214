#include "server/events/occupancy_reporter.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "server/runtime/log.hpp"
#include "server/runtime/random.hpp"

namespace gyre::events {
namespace {

using Report = OccupancyStore::Report;
using Receipt = OccupancyStore::Receipt;

// After this many failures, a stopping node gives up and lets its lease expire.
constexpr int kFailuresBeforeLeaving = 3;

}  // namespace

OccupancyReporter::OccupancyReporter(Loop& loop, OccupancyStore& store, OccupancyStore::Rules rules,
                                     Webhook& webhook, BacklogGauge& backlog)
    : loop_{loop},
      store_{store},
      rules_{std::move(rules)},
      backlog_{backlog},
      sender_{loop, webhook, [this] { on_delivered(); }} {
  next_report_.holder = random_uuid();
}

void OccupancyReporter::leave(const std::string& subject) {
  if (counts_.remove(subject)) return;
  constexpr std::uint64_t kArrivalAndDeparture = 2;
  next_report_.lost += kArrivalAndDeparture;
  lost_events.at().add(kArrivalAndDeparture);
}

void OccupancyReporter::close(std::uint64_t lost) {
  closing_ = true;
  next_report_.lost += lost;
  sender_.begin_shutdown();
  alarm_.wake();
}

Async<> OccupancyReporter::run() {
  for (;;) {
    const TimePoint began = loop_.now();
    const Next next = co_await report();
    if (next == Next::stop) co_return Done{};
    co_await alarm_.sleep_until(next == Next::report_now ? began : began + kInterval);
  }
}

Async<OccupancyReporter::Next> OccupancyReporter::report() {
  const bool gave_up = sender_.has_given_up();
  std::vector<OccupancyStore::Change> changes = counts_.take(OccupancyStore::kMaxChanges);
  if (closing_ && !counts_.has_changes() && (!sender_.busy() || gave_up)) {
    next_report_.closing = true;
  }
  ++next_report_.sequence;
  Report report = next_report_;
  report.changes = std::move(changes);
  report.wants_events = !sender_.busy() && !gave_up;
  next_report_.lost = 0;

  Future<EngineResult<Receipt>> reporting{loop_};
  store_.report(rules_, report, reporting.completion());
  const EngineResult<Receipt> receipt = co_await reporting;
  co_return receipt ? on_receipt(report, *receipt) : on_failure(report, receipt.error());
}

OccupancyReporter::Next OccupancyReporter::on_receipt(const Report& report,
                                                      const Receipt& receipt) {
  if (std::exchange(consecutive_failures_, 0) > 0)
    log::info("users and channels are being reported again");
  next_report_.version = std::max(next_report_.version, receipt.version);
  next_report_.origin = receipt.origin;
  backlog_.set(BacklogGauge::Queue::cluster, receipt.outbox_size);
  lost_events.at().add(receipt.dropped);
  if (receipt.forgotten) {
    counts_.put_back(report.changes);
    next_report_.lost += report.lost;
    start_over();
    return Next::report_now;
  }

  next_report_.confirmed = report.sequence;
  const bool delivered_meanwhile = next_report_.delivered != report.delivered;
  if (!delivered_meanwhile) next_report_.delivered = 0;
  if (receipt.oldest > first_version_) sender_.abandon();  // Another node delivered them.
  if (!receipt.events.empty()) send(receipt);

  const bool was_full = report.changes.size() == OccupancyStore::kMaxChanges;
  if (receipt.has_more_work || delivered_meanwhile || was_full) return Next::report_now;
  if (report.closing && (sender_.has_given_up() || (report.wants_events && !sender_.busy())))
    return Next::stop;
  return closing_ && !sender_.busy() ? Next::report_now : Next::wait;
}

OccupancyReporter::Next OccupancyReporter::on_failure(const Report& report,
                                                      const EngineError& error) {
  counts_.put_back(report.changes);
  next_report_.lost += report.lost;
  if (++consecutive_failures_ == 1) {
    log::error("cannot report users and channels for events", {{"error", error.message}});
  }
  return closing_ && consecutive_failures_ >= kFailuresBeforeLeaving ? Next::stop : Next::wait;
}

// What the store still has under the old holder is removed when that lease expires.
void OccupancyReporter::start_over() {
  log::warn("this node's users and channels were forgotten, and are reported anew");
  next_report_.holder = random_uuid();
  next_report_.confirmed = next_report_.delivered = 0;
  sender_.abandon();
  counts_.start_over();
}

void OccupancyReporter::send(const Receipt& receipt) {
  const std::vector<OccupancyEvent>& events = receipt.events;
  EventBatch batch;
  while (batch.size() < events.size() && batch.add(encode(events[batch.size()]))) {
  }
  first_version_ = events.front().version;
  last_version_ = events[batch.size() - 1].version;
  more_follow_ = receipt.outbox_size > batch.size();
  sender_.send(std::move(batch));
}

void OccupancyReporter::on_delivered() {
  next_report_.delivered = last_version_;
  if (more_follow_ || closing_) alarm_.wake();
}

}  // namespace gyre::events
