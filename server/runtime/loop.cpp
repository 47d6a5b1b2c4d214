#include "server/runtime/loop.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <numbers>

namespace gyre {
namespace {

constexpr QueueOptions kMailbox{.initial_capacity = 128, .shrink_delay = std::chrono::seconds{1}};

// Before a large flush, the loop polls for more publications this often, or until it has this much.
constexpr int kMaxRepolls = 8;
constexpr std::size_t kEnoughToFlushBytes = std::size_t{128} << 10;

// Sockets are served in the order in which they became ready. While many are waiting, most turns
// skip the queued work, so that the last socket is reached sooner. Input that stays ahead of the
// loop for longer than that is steady load, and must not starve the queued work.
constexpr std::size_t kTurnsPerWorkInBurst = 16;
constexpr std::size_t kMaxTurnsOfBurst = 128;

}  // namespace

Loop::Loop(LoopGroup& group, std::size_t index, Reactor& reactor)
    : group_{group},
      index_{index},
      clock_{group.clock_},
      reactor_{reactor},
      mailbox_{kMailbox},
      slice_{clock_, group.slice_},
      timers_{clock_.now()} {}

void Loop::run() {
  while (!stopped_) turn();
}

void Loop::stop() {
  post([this] { stopped_ = true; });
}

void Loop::turn() {
  const Scope scope{*this};
  ++turn_number_;
  await_events();
  IntrusiveList<Timer> due = timers_.advance(now());
  due_timers_.push_all(due);
  due_timers_.run(slice_);

  const bool was_flushing = flushes_.has_bulk();
  drain_mailbox();
  if (!was_flushing && flushes_.has_bulk()) poll_for_more_publications();

  flushes_.flush_prompt(slice_);
  turns_behind_ = reactor_.is_behind() ? turns_behind_ + 1 : 0;
  if (turns_behind_ < kMaxTurnsOfBurst && turns_behind_ % kTurnsPerWorkInBurst != 0) return;
  run_next_work();
  run_paused_publishers();
}

bool Loop::idle() const { return !has_work() && mailbox_.size() == 0; }

bool Loop::has_work() const {
  return reactor_.is_behind() || !flushes_.empty() || !deferred_.empty() ||
         !due_deferred_.empty() || !due_timers_.empty() ||
         !std::ranges::all_of(work_, &WorkQueue::empty);
}

// The kinds of work and the bulk flush go in rotation, until together they have taken a slice.
void Loop::run_next_work() {
  if (!flushes_.has_bulk() && std::ranges::all_of(work_, &WorkQueue::empty)) return;
  const TimePoint end = now() + group_.slice_;
  for (std::size_t left = kWorkKinds + 1; left > 0; --left) {
    const std::size_t next = std::exchange(next_work_, (next_work_ + 1) % (kWorkKinds + 1));
    if (next == kWorkKinds ? !flushes_.has_bulk() : work_[next].empty()) continue;
    next == kWorkKinds ? flushes_.flush_bulk(slice_) : run_work(static_cast<Work>(next));
    if (now() >= end) break;
  }
  flushes_.flush_prompt(slice_);
}

void Loop::run_work(Work kind) {
  // A slice of either of these kinds makes more writers ready than one turn can flush.
  const FlushPass::BulkScope bulk{flushes_, kind == Work::fan_out || kind == Work::order};
  running_ = kind;
  work_[static_cast<std::size_t>(kind)].run(slice_);
  running_.reset();
}

void Loop::await_events() {
  if (!has_work() && mailbox_.park(Waker::to<&Loop::wake>(*this))) {
    reactor_.wait(timers_.next_deadline());
  } else {
    reactor_.poll();
  }
}

void Loop::wake() {
  if (!is_current()) reactor_.wake();
}

void Loop::post(Task task) { mailbox_.add({.task = std::move(task)}); }

void Loop::post(Task task, Wakeups& wakeups) { add_mail({.task = std::move(task)}, wakeups); }

void Loop::send(SharedParcel parcel, ParcelReceiver& receiver, Wakeups& wakeups) {
  const std::size_t bytes = add_mail({std::move(parcel), &receiver}, wakeups);
  if (bytes > kHighWatermark && !full_.exchange(true)) {
    pause_publishers();
    add_mail({}, wakeups);  // The loop may have emptied the mailbox meanwhile: make it look again.
  }
}

std::size_t Loop::add_mail(Mail mail, Wakeups& wakeups) {
  Waker waker;
  const auto bytes = mailbox_.add_without_waking(std::move(mail), waker);
  wakeups.add(waker);
  return *bytes;  // A mailbox is never closed.
}

void Loop::drain_mailbox() {
  due_deferred_.push_all(deferred_);
  if (mailbox_.drain(mail_); !mail_.empty()) slice_.restart();
  for (Mail& mail : mail_) {
    if (mail.parcel) {
      if (mail.receiver != receiver_) deliver_parcels();
      receiver_ = mail.receiver;
      parcels_.push_back(std::move(mail.parcel));
    } else if (mail.task) {
      deliver_parcels();
      mail.task();
    }
  }
  deliver_parcels();
  mail_.clear();
  for (int i = 0; i < Reactor::kSlicesPerPoll; ++i) due_deferred_.run(slice_);

  if (full_ && mailbox_.bytes() < kLowWatermark) {
    full_ = false;
    resume_publishers();
  }
  if (mailbox_.capacity() > kMailbox.initial_capacity) shrink_mailbox();
}

void Loop::deliver_parcels() {
  if (parcels_.empty()) return;
  receiver_->receive(parcels_);
  parcels_.clear();
}

// A write costs far more than the bytes it carries. Publishers that were just answered often have
// their next message on the way, and it might as well join this flush.
void Loop::poll_for_more_publications() {
  std::size_t bytes = 0;
  for (int polls = 0; polls < kMaxRepolls && bytes < kEnoughToFlushBytes; ++polls) {
    reactor_.poll();
    run_work(Work::api);
    const std::size_t before = std::exchange(bytes, mailbox_.bytes());
    if (bytes == before) break;
  }
  drain_mailbox();
}

void Loop::shrink_mailbox() {
  const TimePoint time = now();
  mailbox_.shrink_if_due(time);
  if (const auto due = mailbox_.shrink_deadline(time)) schedule(shrink_timer_, *due);
}

void Loop::pause_publishers() { ++group_.pauses_; }

void Loop::resume_publishers() {
  if (--group_.pauses_ != 0) return;
  for (Loop& loop : group_) loop.post({});
}

void Loop::when_can_publish(Task task) {
  assert(is_current());
  paused_publishers_.push_back(std::move(task));
  if (can_publish()) post({});
}

void Loop::run_paused_publishers() {
  if (paused_publishers_.empty()) return;
  slice_.restart();
  for (std::size_t left = paused_publishers_.size(); left > 0 && can_publish(); --left) {
    const Task task = std::move(paused_publishers_.front());
    paused_publishers_.pop_front();
    task();
    if (slice_.is_over()) return post({});  // The next turn must not wait for I/O.
  }
}

void Loop::enqueue(Work kind, Timer& job) {
  assert(is_current());
  work_[static_cast<std::size_t>(kind)].push(job);
}

void Loop::defer(Timer& timer) {
  assert(is_current());
  timer.cancel();
  deferred_.push_back(timer);
}

// Steps of the golden ratio cover a range more evenly than random ones, and are reproducible.
Duration Loop::jittered(Duration interval) {
  jitter_ = std::fmod(jitter_ + std::numbers::phi, 1.0);
  return std::chrono::duration_cast<Duration>(interval * ((1 + jitter_) / 2));
}

void Loop::schedule(Timer& timer, TimePoint deadline) {
  assert(is_current());
  timers_.schedule(timer, deadline);
}

}  // namespace gyre
