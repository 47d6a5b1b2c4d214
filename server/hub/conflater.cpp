#include "server/hub/conflater.hpp"

#include <algorithm>
#include <utility>

#include "server/metrics/series.hpp"

namespace gyre {
namespace {

// What the writer holds can no longer be skipped. So it is flushed after this many bytes, which
// shows whether the socket is still taking them.
constexpr std::size_t kMaxCommittedBytes = std::size_t{32} << 10;

constexpr std::size_t kKernelBufferBytes = std::size_t{4} << 20;  // Linux's default limit.

}  // namespace

Conflater::Conflater(Loop& loop, Writer& writer, PushBatch* batch, metrics::Transport transport,
                     SkipListener on_skip)
    : loop_{loop},
      writer_{writer},
      batch_{batch},
      transport_{transport},
      on_skip_{std::move(on_skip)} {
  writer_.add_paced_producer(unblocked_waker());
}

Conflater::~Conflater() { writer_.remove_paced_producer(unblocked_waker()); }

void Conflater::add(const Packet& publication) {
  if (waiting_.empty()) {
    if (!writer_.blocked()) return pass_on(publication);
    behind_at_ = loop_.now() + kMaxWait;
  }
  waiting_.push_back(publication);
  bytes_ += publication.bytes().size();
  release();
}

void Conflater::flush() {
  if (waiting_.empty()) return;
  skip_to_newest();
  pass_on(waiting_.front());
  waiting_.clear();
  bytes_ = 0;
}

void Conflater::release() {
  if (waiting_.empty()) return;
  skip_if_behind();

  auto next = waiting_.begin();
  for (; next != waiting_.end() && !writer_.blocked(); ++next) {
    bytes_ -= next->bytes().size();
    pass_on(*next);
  }
  waiting_.erase(waiting_.begin(), next);
  if (waiting_.empty()) waiting_.shrink_to_fit();
}

void Conflater::skip_if_behind() {
  const TimePoint now = loop_.now();
  if (bytes_ > writer_.config().max_queue_bytes + kKernelBufferBytes) behind_at_ = now;
  if (now >= behind_at_) skip_to_newest();
}

void Conflater::skip_to_newest() {
  if (waiting_.size() == 1) return;
  metrics::skipped_publications.at().add(waiting_.size() - 1);
  on_skip_(waiting_.size() - 1);
  waiting_.erase(waiting_.begin(), waiting_.end() - 1);
  bytes_ = waiting_.front().bytes().size();
}

void Conflater::pass_on(const Packet& publication) {
  if (batch_ == nullptr || !batch_->skips_publications()) {
    metrics::count_sent(transport_, metrics::Frame::push_publication, publication.bytes().size());
  }
  if (batch_ != nullptr) {
    batch_->add(publication, true);
  } else {
    writer_.enqueue(publication);
  }
  const std::size_t enough = std::min(kMaxCommittedBytes, writer_.config().max_weight());
  if (writer_.queued_bytes() >= enough) writer_.flush();
}

}  // namespace gyre
