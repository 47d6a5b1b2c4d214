#include "server/runtime/flush_pass.hpp"

#include "server/metrics/series.hpp"
#include "server/runtime/loop.hpp"
#include "server/runtime/send_ring.hpp"
#include "util/prefetch.hpp"

namespace gyre {
namespace {

// One huge frame should not set the size of the scratch buffer for good.
constexpr std::size_t kMaxIdleScratchBytes = std::size_t{2} << 20;

constexpr std::size_t kHotSinkBytes = 80;  // The members of a socket that a send reads.

void prefetch_next_writers(IntrusiveList<LoopWriter>& queue) {
  auto next = queue.begin();
  if (next == queue.end()) return;
  next->writer().prefetch_queue();
  prefetch(&next->writer().sink(), kHotSinkBytes);
  if (++next != queue.end()) prefetch(&*next, sizeof(LoopWriter));
}

}  // namespace

LoopWriter::LoopWriter(Loop& loop, const WriterConfig& config, const Framing& framing, Sink& sink)
    : loop_{loop}, writer_{config, framing, sink, *this} {}

LoopWriter::~LoopWriter() { loop_.flushes().forget(*this); }

void LoopWriter::request_poll() {
  if (loop_.is_current()) return loop_.flushes().add(*this);
  loop_.flushes().add_from_other_thread(*this);
  loop_.wake();
}

bool LoopWriter::on_consumer_thread() const { return loop_.is_current(); }

TimePoint LoopWriter::now() const { return loop_.now(); }
FlushScratch& LoopWriter::scratch() { return loop_.flushes().scratch(); }

void LoopWriter::set_timer(TimePoint when) {
  loop_.schedule(timer_.get<&LoopWriter::on_timer>(*this), when);
}

void LoopWriter::on_timer() {
  timer_.cancel();
  writer_.on_timer();
}

void LoopWriter::on_stall(std::size_t small_bytes, const LargePacketChanges& large) {
  loop_.flushes().stalled().update(writer_, small_bytes, large);
}

void LoopWriter::on_write(std::size_t messages) {
  if (metrics::switches.enabled) metrics::messages_per_write.at().observe(messages);
}

FlushPass::FlushPass() = default;
FlushPass::~FlushPass() = default;

bool FlushPass::use_io_uring() {
  ring_ = SendRing::open();
  return ring_ != nullptr;
}

void FlushPass::add_from_other_thread(LoopWriter& writer) {
  const std::lock_guard lock{foreign_mutex_};
  foreign_.push_back(&writer);
  has_foreign_ = true;
}

void FlushPass::forget(LoopWriter& writer) {
  adopt_foreign();
  writer.unlink();
  stalled_.remove(writer.writer());
}

void FlushPass::adopt_foreign() {
  if (!has_foreign_) return;
  const std::lock_guard lock{foreign_mutex_};
  for (LoopWriter* writer : foreign_) add(*writer);
  foreign_.clear();
  has_foreign_ = false;
}

void FlushPass::flush_prompt(TimeSlice& slice) {
  adopt_foreign();
  for (std::size_t i = 0; i < kPromptSlices && !prompt_.empty(); ++i) flush(prompt_, slice);
  if (prompt_.empty()) prompt_added_ = 0;
}

void FlushPass::flush(IntrusiveList<LoopWriter>& queue, TimeSlice& slice) {
  if (queue.empty()) return;
  slice.restart();
  for (std::size_t left = kMaxWritersPerSlice; left > 0 && !queue.empty(); --left) {
    Writer& writer = queue.front().writer();
    queue.pop_front();
    prefetch_next_writers(queue);
    if (!ring_ || !ring_->add(writer)) {
      if (ring_) ring_->submit();
      writer.poll();
    }
    // The time goes into sending, so the clock need not be read while sends are only collected.
    const bool has_sent = !ring_ || !ring_->has_pending();
    if (has_sent && !queue.empty() && slice.is_over()) break;
  }
  if (ring_) ring_->submit();
  if (scratch_.bytes.capacity() > kMaxIdleScratchBytes) scratch_.bytes.shrink_to_fit();
}

}  // namespace gyre
