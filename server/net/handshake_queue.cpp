#include "server/net/handshake_queue.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace gyre {
namespace {

// A moving average. A sample is capped at about twice the average. Otherwise one pause in which the
// thread did not run would cause thousands of handshakes to be refused.
Duration with_sample(Duration average, Duration sample) {
  constexpr int kSamples = 16;
  const Duration ceiling = 2 * average + std::chrono::microseconds{100};
  return average + (std::min(sample, ceiling) - average) / kSamples;
}

}  // namespace

HandshakeQueue::Entry::Entry(std::shared_ptr<HandshakeQueue> queue, Handshake& handshake)
    : queue_{std::move(queue)}, handshake_{handshake}, deadline_{queue_->loop_.now() + kMaxWait} {}

HandshakeQueue::Entry::~Entry() {
  if (position_) queue_->waiting_.erase(*position_);
  unlink();
  turn_.cancel();
  set_bytes(0);
  if (!queue_->waiting_.empty()) queue_->loop_.enqueue(Work::tls_handshake, queue_->job_);
}

void HandshakeQueue::Entry::await_turn() {
  if (is_linked()) {
    queue_->runnable_.push_back(turn_);
  } else {
    position_ = queue_->waiting_.emplace(deadline_, this);
  }
  queue_->loop_.enqueue(Work::tls_handshake, queue_->job_);
}

void HandshakeQueue::Entry::mark_answered() {
  if (is_answered()) return;
  set_bytes(kAnsweredBytes);
  queue_->average_cost_ =
      with_sample(queue_->average_cost_, std::exchange(queue_->time_since_answer_, {}));
}

void HandshakeQueue::Entry::set_bytes(std::size_t bytes) {
  queue_->bytes_ = queue_->bytes_ - std::exchange(bytes_, bytes) + bytes;
}

void HandshakeQueue::run_slice() {
  // Once the listener has closed, a step that ends the last handshake would destroy the queue.
  const auto self = shared_from_this();
  while (run_step()) {
    if (loop_.slice_is_over()) return loop_.enqueue(Work::tls_handshake, job_);
  }
}

// Returns whether there was anything to do.
bool HandshakeQueue::run_step() {
  if (is_oldest_too_late()) {
    waiting_.begin()->second->handshake_.on_refused("more are waiting than can begin within 8 s");
    return true;
  }
  if (runnable_.empty()) {
    if (waiting_.empty()) return false;
    if (bytes_ >= max_bytes_) return evict_stalled();
    begin_newest();
  }
  const TimePoint start = loop_.now();
  runnable_.front().fire();
  time_since_answer_ += loop_.now() - start;
  return true;
}

// The estimate ignores the loop's other work, so it never refuses a handshake that could still be
// served. A handshake that waits alone is served even if its hello came late.
bool HandshakeQueue::is_oldest_too_late() const {
  const auto ahead = std::ssize(waiting_) - 1;
  return ahead > 0 && loop_.now() + ahead * average_cost_ > waiting_.begin()->first;
}

bool HandshakeQueue::evict_stalled() {
  Entry& oldest = begun_.front();
  if (loop_.now() < oldest.deadline_) {
    loop_.schedule(job_, oldest.deadline_);
    return false;
  }
  oldest.handshake_.on_refused("it did not finish within 2 s, and others need its memory");
  return true;
}

void HandshakeQueue::begin_newest() {
  Entry& entry = *waiting_.extract(std::prev(waiting_.end())).mapped();
  entry.position_.reset();
  entry.deadline_ = loop_.now() + kTimeToFinish;
  entry.set_bytes(kUnansweredBytes);
  begun_.push_back(entry);
  runnable_.push_back(entry.turn_);
}

}  // namespace gyre
