#include "server/hub/conflater.hpp"

#include <algorithm>
#include <utility>

#include "server/metrics/series.hpp"

namespace gyre {
namespace {

constexpr std::size_t kMaxCommittedBytes = std::size_t{32} << 10;

constexpr std::size_t kKernelBufferBytes = std::size_t{4} << 20;  // Linux's default limit.

}  // namespace

void flush_if_enough_queued(Writer& writer) {
  const std::size_t enough = std::min(kMaxCommittedBytes, writer.config().max_weight());
  if (writer.queued_bytes() >= enough) writer.flush();
}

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

bool Conflater::add(const Packet& publication, std::string_view key) {
  if (is_empty()) {
    if (!writer_.blocked()) {
      pass_on(publication);
      return true;
    }
    behind_at_ = loop_.now() + kMaxWait;
  }
  waiting_.push_back({publication, std::string{key}});
  bytes_ += publication.bytes().size();
  release();
  if (!newest_ || newest_->size() == 1 || newest_->bytes() <= max_bytes()) return true;
  newest_.reset();
  return false;
}

void Conflater::flush() {
  skip_to_newest();
  while (newest_) pass_on_oldest_key();
}

void Conflater::release() {
  if (is_empty()) return;
  skip_if_behind();
  while (newest_ && !writer_.blocked()) pass_on_oldest_key();

  auto next = waiting_.begin();
  for (; next != waiting_.end() && !writer_.blocked(); ++next) {
    bytes_ -= next->packet.bytes().size();
    pass_on(next->packet);
  }
  waiting_.erase(waiting_.begin(), next);
  if (is_empty()) waiting_.shrink_to_fit();
}

std::size_t Conflater::max_bytes() const {
  return writer_.config().max_queue_bytes + kKernelBufferBytes;
}

void Conflater::skip_if_behind() {
  const TimePoint now = loop_.now();
  if (bytes_ > max_bytes()) behind_at_ = now;
  if (now >= behind_at_) skip_to_newest();
}

void Conflater::skip_to_newest() {
  std::size_t skipped = 0;
  for (auto& [packet, key] : waiting_) {
    if (!newest_) newest_ = std::make_unique<NewestByKey<Packet>>();
    const std::size_t bytes = packet.bytes().size();
    if (newest_->push(key, std::move(packet), bytes)) ++skipped;
  }
  waiting_.clear();
  bytes_ = 0;
  if (skipped == 0) return;
  metrics::skipped_publications.at().add(skipped);
  on_skip_(skipped);
}

void Conflater::pass_on_oldest_key() {
  const Packet packet = newest_->pop();
  if (newest_->empty()) newest_.reset();
  pass_on(packet);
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
  flush_if_enough_queued(writer_);
}

}  // namespace gyre
