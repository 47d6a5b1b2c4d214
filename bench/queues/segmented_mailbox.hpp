#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "bench/queues/segmented_queue.hpp"
#include "queue/queue.hpp"

namespace gyre::bench {

/// SegmentedQueue behind the part of Queue's interface that an event loop uses, so that
/// segmented_mailbox.patch can put it in the server. The loop's watermarks need a byte total, which
/// costs one more atomic addition per send.
///
/// Threads: any may add; the rest is the consumer's.
template <class T, class SizeOf>
class SegmentedMailbox {
 public:
  using TimePoint = std::chrono::steady_clock::time_point;

  explicit SegmentedMailbox(QueueOptions /*options*/) {}

  // The sender's exit must not wake a loop that is being destroyed.
  ~SegmentedMailbox() { std::ignore = queue_.park({}); }

  void add(T item) {
    Waker waker;
    add_without_waking(std::move(item), waker);
    waker();
  }

  std::optional<std::size_t> add_without_waking(T item, Waker& waker) {
    const std::size_t bytes = SizeOf{}(item);
    const std::size_t total = bytes_ += bytes;
    waker = sender_.send_without_waking(std::move(item));
    return total;
  }

  void drain(std::vector<T>& out) {
    const std::size_t first = out.size();
    queue_.drain(out);
    std::size_t bytes = 0;
    for (std::size_t i = first; i < out.size(); ++i) bytes += SizeOf{}(out[i]);
    if (bytes > 0) bytes_ -= bytes;
  }

  [[nodiscard]] bool park(Waker waker) { return queue_.park(waker); }
  std::size_t size() const noexcept { return queue_.size(); }
  std::size_t bytes() const noexcept { return bytes_; }

  // Blocks are freed as they are read, so there is never anything to shrink.
  std::size_t capacity() const noexcept { return 0; }
  void shrink_if_due(TimePoint /*now*/) {}
  std::optional<TimePoint> shrink_deadline(TimePoint /*now*/) { return std::nullopt; }

 private:
  SegmentedQueue<T> queue_;
  typename SegmentedQueue<T>::Sender sender_{queue_};
  std::atomic<std::size_t> bytes_ = 0;
};

}  // namespace gyre::bench
