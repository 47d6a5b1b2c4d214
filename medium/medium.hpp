#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "queue/queue.hpp"

namespace gyre {

struct MediumConfig {
  /// While the queue holds more than this, items are dropped.
  std::size_t max_queue_bytes = std::size_t{16} << 20;
  /// If above zero, the medium waits this long after an item arrives and then broadcasts only the
  /// newest.
  std::chrono::nanoseconds broadcast_delay{0};
};

/// Runs a medium's consumer side, and takes what comes out of it.
template <class T>
class MediumHost {
 public:
  /// Any thread. Arranges a call of Medium::poll() on the consumer's thread, not from inside this.
  virtual void request_poll() = 0;
  /// Arranges a call of Medium::on_timer() after `delay`.
  virtual void set_timer(std::chrono::nanoseconds delay) = 0;

  /// Whether the subscribers' side can take more items.
  virtual bool has_room() const = 0;
  /// Arranges a call of Medium::poll() once has_room() is true.
  virtual void await_room() = 0;

  virtual void broadcast(T item) = 0;
  /// Items were lost at this point of the sequence. `ongoing` is as in offer_gap().
  virtual void broadcast_gap(bool ongoing) = 0;

 protected:
  ~MediumHost() = default;
};

/// A queue between one channel's source and its subscribers, so that the source never waits for
/// them. It has no thread or timer of its own, and owns no heap memory until it is used.
///
/// Threads: offer() and offer_gap() from any, one call at a time; the rest on the consumer's.
/// Ownership: borrows the host.
template <class T>
class Medium {
 public:
  /// Items broadcast by one poll(), before the consumer's other work gets a turn.
  static constexpr std::size_t kItemsPerPoll = 256;

  Medium(MediumConfig config, MediumHost<T>& host) : config_{config}, host_{host} {
    std::ignore = queue_.park(waker());
  }

  /// Returns false if the queue is over its limit and `item` was dropped. Consecutive drops leave
  /// one gap. With a delay the older items are dropped instead, since they would be skipped anyway.
  /// While `is_memory_short`, only an empty queue accepts an item.
  bool offer(T item, std::size_t bytes, bool is_memory_short = false) {
    if (queue_.bytes() > (is_memory_short ? 0 : config_.max_queue_bytes)) {
      if (!delayed()) {
        ++dropped_;
        if (!gap_is_last_) offer_gap();
        return false;
      }
      const std::lock_guard lock{consuming_};
      while (const auto entry = queue_.take()) skipped_gap_ |= !entry->item;
    }
    gap_is_last_ = false;
    queue_.add({std::move(item), bytes});
    return true;
  }

  /// A gap keeps its place, and is neither dropped nor skipped. `ongoing` says that the source is
  /// still losing items, and will offer another gap when that ends.
  void offer_gap(bool ongoing = false) {
    gap_is_last_ = !ongoing;
    if (!ongoing && !delayed()) ++queued_gaps_;
    queue_.add({.ongoing = ongoing});
  }

  void poll() {
    if (delayed()) return host_.set_timer(config_.broadcast_delay);

    for (std::size_t left = kItemsPerPoll; left > 0; --left) {
      if (!host_.has_room()) return host_.await_room();
      if (auto entry = queue_.take()) {
        pass_on(std::move(*entry));
      } else if (queue_.park(waker())) {
        return;
      }
    }
    host_.request_poll();
  }

  void on_timer() {
    if (!host_.has_room()) return host_.await_room();

    std::vector<Entry> entries;
    bool gap = false;
    {
      const std::lock_guard lock{consuming_};
      queue_.drain(entries, EntryQueue::kAll, waker());
      gap = std::exchange(skipped_gap_, false);
    }
    std::optional<T> newest;
    for (Entry& entry : entries) {
      gap |= !entry.item;
      if (entry.item) newest = std::move(entry.item);
    }

    const bool gap_came_last = !entries.empty() && !entries.back().item;
    if (gap && !gap_came_last) host_.broadcast_gap(false);
    if (newest) host_.broadcast(std::move(*newest));
    if (gap_came_last) host_.broadcast_gap(entries.back().ongoing);
  }

  /// Any thread. How many items offer() has refused.
  std::uint64_t dropped() const { return dropped_; }
  /// Without a delay: whether a gap that is not ongoing has yet to be broadcast.
  bool has_queued_gap() const { return queued_gaps_ > 0; }

 private:
  struct Entry {
    std::optional<T> item;  // Empty for a gap.
    std::size_t bytes = 0;
    bool ongoing = false;
  };
  struct EntrySize {
    std::size_t operator()(const Entry& entry) const noexcept { return entry.bytes; }
  };
  using EntryQueue = Queue<Entry, EntrySize>;

  void pass_on(Entry entry) {
    if (entry.item) return host_.broadcast(std::move(*entry.item));
    if (!entry.ongoing) --queued_gaps_;
    host_.broadcast_gap(entry.ongoing);
  }

  bool delayed() const { return config_.broadcast_delay.count() > 0; }
  Waker waker() { return Waker::to<&MediumHost<T>::request_poll>(host_); }

  const MediumConfig config_;
  MediumHost<T>& host_;
  EntryQueue queue_;
  std::atomic<std::uint64_t> dropped_ = 0;
  std::atomic<std::size_t> queued_gaps_ = 0;
  bool gap_is_last_ = false;  // Only producers use it.

  // With a delay, a producer may discard items. The queue allows one consumer at a time, so both
  // sides hold this lock to take items out.
  std::mutex consuming_;
  bool skipped_gap_ = false;
};

}  // namespace gyre
