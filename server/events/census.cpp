#include "server/events/census.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "server/runtime/log.hpp"
#include "server/runtime/random.hpp"

namespace gyre::events {
namespace {

using Report = OccupancyStore::Report;
using Receipt = OccupancyStore::Receipt;

// After so many, a node that is stopping leaves it to its lease to run out.
constexpr int kFailuresBeforeLeaving = 3;

}  // namespace

Census::Census(Loop& loop, OccupancyStore& store, OccupancyStore::Rules rules, Webhook& webhook,
               Backlog& backlog)
    : loop_{loop},
      store_{store},
      rules_{std::move(rules)},
      backlog_{backlog},
      holder_{random_uuid()},
      courier_{loop, webhook, [this] { on_delivered(); }} {}

void Census::leave(const std::string& subject) {
  if (tally_.remove(subject)) return;
  constexpr std::uint64_t kComingAndGoing = 2;
  lost_ += kComingAndGoing;
  lost_events.at().add(kComingAndGoing);
}

void Census::close(std::uint64_t lost) {
  closing_ = true;
  lost_ += lost;
  courier_.hurry();
  alarm_.wake();
}

Async<> Census::run() {
  for (;;) {
    const TimePoint began = loop_.now();
    const Next next = co_await report();
    if (next == Next::stop) co_return Done{};
    co_await alarm_.sleep_until(next == Next::go_on ? began : began + kInterval);
  }
}

Async<Census::Next> Census::report() {
  const bool gave_up = courier_.hopeless();
  std::vector<OccupancyStore::Change> changes = tally_.take(OccupancyStore::kMaxChanges);
  if (closing_ && !tally_.has_changes() && (!courier_.busy() || gave_up)) resigned_ = true;
  const Report report{.holder = holder_,
                      .sequence = ++sequence_,
                      .confirmed = confirmed_,
                      .version = version_,
                      .origin = origin_,
                      .changes = std::move(changes),
                      .delivered = delivered_,
                      .lost = std::exchange(lost_, 0),
                      .wants_events = !courier_.busy() && !gave_up,
                      .closing = resigned_};
  Future<EngineResult<Receipt>> answer{loop_};
  store_.report(rules_, report, answer.completion());
  const EngineResult<Receipt> receipt = co_await answer;
  co_return receipt ? on_receipt(report, *receipt) : on_failure(report, receipt.error());
}

Census::Next Census::on_receipt(const Report& report, const Receipt& receipt) {
  if (std::exchange(failures_, 0) > 0) log::info("users and channels are being reported again");
  version_ = std::max(version_, receipt.version);
  origin_ = receipt.origin;
  backlog_.set(Backlog::Queue::cluster, receipt.outbox_size);
  lost_events.at().add(receipt.dropped);
  if (receipt.forgotten) {
    tally_.put_back(report.changes);
    lost_ += report.lost;
    start_over();
    return Next::go_on;
  }

  confirmed_ = report.sequence;
  const bool has_news = delivered_ != report.delivered;
  if (!has_news) delivered_ = 0;
  if (receipt.oldest > first_version_) courier_.abandon();  // Another node has delivered them.
  if (!receipt.events.empty()) send(receipt);

  const bool was_full = report.changes.size() == OccupancyStore::kMaxChanges;
  if (receipt.has_more_work || has_news || was_full) return Next::go_on;
  if (report.closing && (courier_.hopeless() || (report.wants_events && !courier_.busy())))
    return Next::stop;
  return closing_ && !courier_.busy() ? Next::go_on : Next::wait;
}

Census::Next Census::on_failure(const Report& report, const EngineError& error) {
  tally_.put_back(report.changes);
  lost_ += report.lost;
  if (++failures_ == 1) {
    log::error("cannot report users and channels for events", {{"error", error.message}});
  }
  return closing_ && failures_ >= kFailuresBeforeLeaving ? Next::stop : Next::wait;
}

// What the store still has under the old name goes when that lease runs out.
void Census::start_over() {
  log::warn("this node's users and channels were forgotten, and are reported anew");
  holder_ = random_uuid();
  confirmed_ = delivered_ = 0;
  courier_.abandon();
  tally_.start_over();
}

void Census::send(const Receipt& receipt) {
  const std::vector<OccupancyEvent>& notices = receipt.events;
  Batch batch;
  while (batch.size() < notices.size() && batch.add(encode(notices[batch.size()]))) {
  }
  first_version_ = notices.front().version;
  last_version_ = notices[batch.size() - 1].version;
  more_follow_ = receipt.outbox_size > batch.size();
  courier_.send(std::move(batch));
}

void Census::on_delivered() {
  delivered_ = last_version_;
  if (more_follow_ || closing_) alarm_.wake();
}

}  // namespace gyre::events
