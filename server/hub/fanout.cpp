#include "server/hub/fanout.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

#include "server/hub/live_channel.hpp"
#include "server/trace/tracer.hpp"
#include "util/prefetch.hpp"

namespace gyre {
namespace {

// Reading the clock costs about as much as a delivery, so it is not read for each.
constexpr std::size_t kDeliveriesPerClockCheck = 8;

// A pass gives a subscriber about this much, so that its socket has time to drain in between.
constexpr std::size_t kPassBytes = std::size_t{256} << 10;

// This node's publishers cannot put more than this in a backlog before they are paused. Redis or
// NATS can add more, but delivering all of that at once would close the client as slow.
constexpr std::size_t kMaxCatchUpBytes = FanoutBacklog::kCongestedBytes + Loop::kHighWatermark;

// Sending this many bytes costs about as much as the system call itself.
constexpr std::size_t kBytesPerSendCost = std::size_t{8} << 10;

// Prefetching has three stages, which are this many subscribers apart.
constexpr std::ptrdiff_t kPrefetchStep = 4;

}  // namespace

DeliveryTime Fanout::delivery_time() const {
  const Clock& clock = context_.loop.clock();
  const bool is_traced = context_.tracer.is_on();
  if (context_.max_lag.count() == 0) return {.now = clock.now(), .is_traced = is_traced};
  return {clock.now(), clock.unix_millis() - context_.max_lag.count(), is_traced};
}

Fanout::Pass::Pass(Fanout& fanout)
    : backlog{fanout.context_, {fanout.channel_.name, fanout.channel_.is_pattern}},
      job{Waker::to<&Fanout::continue_pass>(fanout)},
      pause{Waker::to<&Fanout::start_next_pass>(fanout)} {}

void Fanout::add(Subscriber& subscriber) {
  assert(loop().is_current());
  subscriber.fanout_ = this;
  subscriber.index_ = static_cast<std::uint32_t>(subscribers_.size());
  // The events in the backlog are from before it subscribed, so it skips them.
  subscriber.runs_ahead_ = pass_ ? static_cast<std::uint32_t>(pass_->backlog.run_count()) : 0;
  subscribers_.push_back(&subscriber);
}

void Fanout::remove(Subscriber& subscriber) {
  assert(loop().is_current());
  if (pass_ && subscriber.index_ < pass_->visited) {
    swap_subscribers(subscriber.index_, --pass_->visited);
  }
  swap_subscribers(subscriber.index_, subscribers_.size() - 1);
  subscribers_.pop_back();
  subscriber.fanout_ = nullptr;
  if (subscribers_.capacity() > 4 * subscribers_.size()) subscribers_.shrink_to_fit();
  if (empty()) pass_.reset();
}

void Fanout::swap_subscribers(std::size_t one, std::size_t other) {
  std::swap(subscribers_[one], subscribers_[other]);
  std::swap(subscribers_[one]->index_, subscribers_[other]->index_);
}

void Fanout::receive(std::span<const SharedParcel> parcels) {
  if (empty()) return;
  std::vector<SharedParcel> in_scope;
  if (channel_.is_pattern) parcels = in_scope = within_pattern_scope(parcels);
  // This starts the stages that the first subscribers would otherwise miss.
  for (std::ptrdiff_t index = -3 * kPrefetchStep; index < 0; ++index) prefetch_ahead_of(index);
  const DeliveryTime time = delivery_time();
  while (!parcels.empty()) {
    DeliveryRun run{parcels, context_.run_limits};
    parcels = parcels.subspan(run.parcels().size());
    deliver(run, time);
  }
}

std::vector<SharedParcel> Fanout::within_pattern_scope(
    std::span<const SharedParcel> parcels) const {
  std::vector<SharedParcel> kept;
  for (const SharedParcel& parcel : parcels) {
    const Delivery& delivery = as_delivery(parcel);
    if (!delivery.is_publication() ||
        context_.pattern_scope(channel_.name, delivery.event.publication->channel)) {
      kept.push_back(parcel);
    } else if (context_.tracer.is_on()) {
      for (const Subscriber* subscriber : subscribers_) {
        subscriber->trace_skip(delivery,
                               "a pattern delivers no private, user-limited or personal channel, "
                               "and none of another namespace");
      }
    }
  }
  return kept;
}

void Fanout::deliver(DeliveryRun& run, const DeliveryTime& time) {
  if (pass_) return pass_->backlog.add(run.parcels());

  const metrics::Stopwatch since_start;
  const std::size_t served = deliver_within_slice(run, time);
  if (served == subscribers_.size()) {
    record_fan_out(run, since_start);
    if (pauses()) pause();
    return;
  }

  pass_ = std::make_unique<Pass>(*this);
  pass_->backlog.add(run.parcels());
  context_.loop.enqueue(Work::fan_out, pass_->job);
  if (served == 0) return;
  pass_->backlog.group_into_runs();
  pass_->runs = 1;
  pass_->visited = served;
}

// Returns how many subscribers, from the first on, have been given the run.
std::size_t Fanout::deliver_within_slice(DeliveryRun& run, const DeliveryTime& time) {
  Loop& loop = context_.loop;
  const std::size_t count = subscribers_.size();
  const bool may_wait = count >= kMinBacklogSubscribers;
  const std::size_t sends = count * (1 + run.wire_bytes() / kBytesPerSendCost);
  const FlushPass::BulkScope bulk{loop.flushes(), loop.flushes().is_bulk(sends)};
  SentCounter sent{run};
  for (std::size_t i = 0; i < count; ++i) {
    if (may_wait && i % kDeliveriesPerClockCheck == 0 && loop.slice_is_over()) return i;
    prefetch_ahead_of(static_cast<std::ptrdiff_t>(i));
    subscribers_[i]->deliver(run, time, sent);
  }
  return count;
}

void Fanout::continue_pass() {
  Loop& loop = context_.loop;
  Pass& pass = *pass_;
  if (pass.runs == 0) {
    pass.backlog.group_into_runs();
    pass.runs = pass.backlog.runs_to_reach(kPassBytes);
    pass.takes_all = pass.runs == pass.backlog.run_count();
  }

  const DeliveryTime time = delivery_time();
  for (std::size_t deliveries = 0; pass.visited < subscribers_.size(); deliveries += pass.runs) {
    if (deliveries >= kDeliveriesPerClockCheck) {
      if (loop.slice_is_over()) return loop.enqueue(Work::fan_out, pass.job);
      deliveries = 0;
    }
    prefetch_ahead_of(static_cast<std::ptrdiff_t>(pass.visited));
    Subscriber& subscriber = *subscribers_[pass.visited];
    deliver_backlog(subscriber, pass.runs, time);
    subscriber.runs_ahead_ -= static_cast<std::uint32_t>(pass.runs);
    ++pass.visited;
  }

  pass.backlog.remove_runs(std::exchange(pass.runs, 0));
  pass.visited = 0;
  pass.takes_all&& pauses() ? pause() : start_next_pass();
}

bool Fanout::pauses() const {
  return channel_.is_map && subscribers_.size() >= kMinBacklogSubscribers;
}

void Fanout::pause() {
  if (!pass_) pass_ = std::make_unique<Pass>(*this);
  const Duration length = kPausePerSubscriber * std::ssize(subscribers_);
  context_.loop.schedule(pass_->pause, std::min<Duration>(length, kMaxPause));
}

void Fanout::start_next_pass() {
  if (pass_->backlog.empty()) return pass_.reset();
  context_.loop.enqueue(Work::fan_out, pass_->job);
}

void Fanout::catch_up(Subscriber& subscriber) {
  if (!pass_) return;
  pass_->backlog.group_into_runs();
  deliver_backlog(subscriber, pass_->backlog.runs_to_reach(kMaxCatchUpBytes), delivery_time());
}

// Delivers the runs before `end` that the subscriber has not had. Delivering one may close the
// connection, which calls this function again.
void Fanout::deliver_backlog(Subscriber& subscriber, std::size_t end, const DeliveryTime& time) {
  for (std::size_t next = 0; (next = runs_taken_by(subscriber)) < end;) {
    ++subscriber.runs_ahead_;
    FanoutBacklog::Entry& entry = pass_->backlog[next];
    subscriber.deliver(entry.run, time, entry.sent);
  }
}

std::size_t Fanout::runs_taken_by(const Subscriber& subscriber) const {
  return (subscriber.index_ < pass_->visited ? pass_->runs : 0) + subscriber.runs_ahead_;
}

void Fanout::hand_over(const Subscriber& previous, Subscriber& successor) const {
  if (pass_) successor.runs_ahead_ = static_cast<std::uint32_t>(runs_taken_by(previous));
}

// Each stage follows a pointer that the stage before has loaded.
void Fanout::prefetch_ahead_of(std::ptrdiff_t index) const {
  constexpr std::size_t kHotBytes = 96;  // The members of a Subscriber that a fan-out reads.
  const auto ahead = [&](std::ptrdiff_t steps) {
    const auto at = static_cast<std::size_t>(index + steps * kPrefetchStep);
    return at < subscribers_.size() ? subscribers_[at] : nullptr;
  };
  if (const Subscriber* far = ahead(3)) prefetch(far, kHotBytes);
  if (const Subscriber* middle = ahead(2)) prefetch(&middle->writer_, sizeof(Writer));
  if (const Subscriber* near = ahead(1)) near->writer_.prefetch_queue();
}

}  // namespace gyre
