#include "server/runtime/loop.hpp"

#include <cassert>
#include <cmath>
#include <numbers>

namespace gyre {
namespace {

constexpr QueueOptions kMailbox{.initial_capacity = 128, .shrink_delay = std::chrono::seconds{1}};

// Before a large flush: how often to look for more publications, and how much is enough.
constexpr int kMaxRepolls = 8;
constexpr std::size_t kEnoughToFlushBytes = std::size_t{128} << 10;

}  // namespace

Loop& LoopGroup::add(Reactor& reactor) {
  return *loops_.emplace_back(std::make_unique<Loop>(*this, loops_.size(), clock_, reactor));
}

Loop::Loop(LoopGroup& group, std::size_t index, const Clock& clock, Reactor& reactor)
    : group_{group},
      index_{index},
      clock_{clock},
      reactor_{reactor},
      mailbox_{kMailbox},
      timers_{clock.now()} {}

void Loop::run() {
  while (!stopped_) turn();
}

void Loop::stop() {
  post([this] { stopped_ = true; });
}

void Loop::turn() {
  const Scope scope{*this};
  await_events();
  timers_.advance(now());

  const bool was_flushing = flushes_.has_large();
  read_mail();
  if (!was_flushing && flushes_.has_large()) gather_more_mail();

  flushes_.run_slice();
  release_publishers();
}

bool Loop::idle() const { return flushes_.empty() && deferred_.empty() && mailbox_.size() == 0; }

void Loop::await_events() {
  if (flushes_.empty() && deferred_.empty() && mailbox_.park(Waker::to<&Loop::wake>(*this))) {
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

void Loop::send(SharedParcel parcel, Wakeups& wakeups) {
  const std::size_t bytes = add_mail({.parcel = std::move(parcel)}, wakeups);
  if (bytes > kHighWatermark && !full_.exchange(true)) {
    ++group_.full_mailboxes_;
    add_mail({}, wakeups);  // The loop may have emptied the mailbox meanwhile: make it look again.
  }
}

std::size_t Loop::add_mail(Mail mail, Wakeups& wakeups) {
  Waker waker;
  const auto bytes = mailbox_.add_without_waking(std::move(mail), waker);
  wakeups.add(waker);
  return *bytes;  // A mailbox is never closed.
}

void Loop::read_mail() {
  IntrusiveList<Timer> deferred;
  deferred.swap(deferred_);
  mailbox_.drain(mail_);
  for (Mail& mail : mail_) {
    if (mail.parcel) {
      parcels_.push_back(std::move(mail.parcel));
    } else if (mail.task) {
      hand_over_parcels();
      mail.task();
    }
  }
  hand_over_parcels();
  mail_.clear();
  while (!deferred.empty()) deferred.front().fire();

  if (full_ && mailbox_.bytes() < kLowWatermark) {
    full_ = false;
    if (--group_.full_mailboxes_ == 0) {
      for (const auto& loop : group_.loops_) loop->post({});
    }
  }
  if (mailbox_.capacity() > kMailbox.initial_capacity) shrink_mailbox();
}

void Loop::hand_over_parcels() {
  if (parcels_.empty()) return;
  receiver_(parcels_);
  parcels_.clear();
}

// A write costs far more than the bytes it carries. Publishers that were just answered often have
// their next message on the way, and it might as well join this flush.
void Loop::gather_more_mail() {
  std::size_t bytes = 0;
  for (int polls = 0; polls < kMaxRepolls && bytes < kEnoughToFlushBytes; ++polls) {
    reactor_.poll();
    const std::size_t before = std::exchange(bytes, mailbox_.bytes());
    if (bytes == before) break;
  }
  read_mail();
}

void Loop::shrink_mailbox() {
  const TimePoint time = now();
  mailbox_.shrink_if_due(time);
  if (const auto due = mailbox_.shrink_deadline(time)) schedule(shrink_timer_, *due);
}

void Loop::set_receiver(std::function<void(std::span<const SharedParcel>)> receiver) {
  receiver_ = std::move(receiver);
}

void Loop::when_room(Task task) {
  assert(is_current());
  paused_publishers_.push_back(std::move(task));
  if (has_room()) post({});
}

void Loop::release_publishers() {
  for (std::size_t left = paused_publishers_.size(); left > 0 && has_room(); --left) {
    const Task task = std::move(paused_publishers_.front());
    paused_publishers_.pop_front();
    task();
  }
}

void Loop::defer(Timer& timer) {
  assert(is_current());
  timer.cancel();
  deferred_.push_back(timer);
}

// Steps of the golden ratio cover a range more evenly than chance does, and can be replayed.
Duration Loop::jittered(Duration interval) {
  jitter_ = std::fmod(jitter_ + std::numbers::phi, 1.0);
  return std::chrono::duration_cast<Duration>(interval * ((1 + jitter_) / 2));
}

void Loop::schedule(Timer& timer, TimePoint deadline) {
  assert(is_current());
  timers_.schedule(timer, deadline);
}

}  // namespace gyre
