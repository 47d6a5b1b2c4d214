#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "server/runtime/lazy_timer.hpp"
#include "server/runtime/stalled_writers.hpp"
#include "server/runtime/timer_wheel.hpp"
#include "server/runtime/work_queue.hpp"
#include "writer/writer.hpp"

namespace gyre {

class Loop;
class SendRing;

/// A Writer that is driven by a loop: the flush pass polls it, and the timer wheel runs its timer.
///
/// Threads: that loop's, except for the writer's enqueue functions.
class LoopWriter : public ListHook, private WriterHost {
 public:
  LoopWriter(Loop& loop, const WriterConfig& config, const Framing& framing, Sink& sink);

  Writer& writer() { return writer_; }
  Loop& loop() const { return loop_; }

 protected:
  ~LoopWriter();

 private:
  void request_poll() final;
  bool on_consumer_thread() const final;
  void set_timer(TimePoint when) final;
  TimePoint now() const final;
  FlushScratch& scratch() final;
  void on_write(std::size_t messages) final;
  void on_stall(std::size_t small_bytes, const LargePacketChanges& large) final;

  void on_timer();

  Loop& loop_;
  Writer writer_;
  LazyTimer timer_;
};

/// The writers of one loop that have something to send, in two queues. Writers made ready by a
/// large fan-out, or by an order to many clients, wait in the bulk queue. All others wait in the
/// prompt queue, which is flushed first.
///
/// Threads: that loop's, except for add_from_other_thread().
class FlushPass {
 public:
  /// The most writers that one time slice flushes. A fan-out to this many counts as large.
  static constexpr std::size_t kMaxWritersPerSlice = 256;
  /// How many time slices a turn may spend on the prompt queue. Small fan-outs add only as many
  /// writers to it as these slices can flush, so that replies never wait behind a crowd.
  static constexpr std::size_t kPromptSlices = 8;

  /// Within this scope, writers that become ready join the bulk queue if `is_bulk` is set.
  class BulkScope {
   public:
    BulkScope(FlushPass& pass, bool is_bulk)
        : pass_{pass}, outer_{std::exchange(pass.in_bulk_, is_bulk)} {}
    BulkScope(const BulkScope&) = delete;
    BulkScope& operator=(const BulkScope&) = delete;
    ~BulkScope() { pass_.in_bulk_ = outer_; }

   private:
    FlushPass& pass_;
    const bool outer_;
  };

  /// Whether a fan-out that costs as much as `sends` sends belongs in the bulk queue.
  bool is_bulk(std::size_t sends) const {
    return sends >= kMaxWritersPerSlice || prompt_added_ >= kPromptSlices * kMaxWritersPerSlice;
  }

  FlushPass();
  ~FlushPass();

  /// Submits each slice's sends in one system call from now on. False if io_uring is unavailable.
  bool use_io_uring();

  void add(LoopWriter& writer) {
    if (writer.is_linked()) return;
    (in_bulk_ ? bulk_ : prompt_).push_back(writer);
    if (!in_bulk_) ++prompt_added_;
  }
  void add_from_other_thread(LoopWriter& writer);
  void forget(LoopWriter& writer);

  bool empty() const { return prompt_.empty() && bulk_.empty() && !has_foreign_; }
  bool has_bulk() const { return !bulk_.empty(); }

  /// Both restart `slice`, and poll the writers of their queue until it is over.
  void flush_prompt(TimeSlice& slice);
  void flush_bulk(TimeSlice& slice) { flush(bulk_, slice); }

  FlushScratch& scratch() { return scratch_; }
  StalledWriters& stalled() { return stalled_; }

 private:
  void adopt_foreign();
  void flush(IntrusiveList<LoopWriter>& queue, TimeSlice& slice);

  IntrusiveList<LoopWriter> prompt_;
  IntrusiveList<LoopWriter> bulk_;
  bool in_bulk_ = false;
  std::size_t prompt_added_ = 0;  // Since the prompt queue was last empty.
  FlushScratch scratch_;
  StalledWriters stalled_;
  std::unique_ptr<SendRing> ring_;

  std::mutex foreign_mutex_;
  std::vector<LoopWriter*> foreign_;  // Made ready by other threads.
  std::atomic<bool> has_foreign_ = false;
};

}  // namespace gyre
