#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <limits>
#include <mutex>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "ring.hpp"
#include "waker.hpp"

namespace gyre {

/// The default size function: every item weighs its `sizeof`.
struct ShallowSize {
  template <class T>
  std::size_t operator()(const T& /*item*/) const noexcept {
    return sizeof(T);
  }
};

struct QueueOptions {
  /// Slots taken by the first add, and the floor when shrinking.
  std::size_t initial_capacity = 2;
  /// How long spare slots are kept after the last drain. With zero or less they are freed at once.
  /// Above zero, the consumer must call shrink_if_due(), which the blocking waits do themselves.
  std::chrono::nanoseconds shrink_delay{0};
};

enum class WaitResult { ready, timed_out, closed };

/// An unbounded FIFO for any number of producers and exactly one consumer, which counts the bytes
/// it holds so that its user can set the bound.
///
/// The consumer sleeps by blocking in wait(), or by leaving a Waker with park(). Either sets one
/// flag, under the lock and only when the queue is empty; the producer that finds the flag clears
/// it and wakes. So no wake-up is lost, and none is paid for while the consumer is busy.
///
/// Wakers, the size function, destructors of items and the freeing of storage all run outside the
/// lock, and may use the queue. (What is left of a moved-from item is destroyed inside it.)
///
/// Threads: members marked "consumer" belong to one thread at a time; the rest to any.
/// Ownership: the queue, and the object behind a parked waker, outlive every call in progress.
template <class T, class SizeOf = ShallowSize>
class Queue {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr std::size_t kAll = std::numeric_limits<std::size_t>::max();

  explicit Queue(QueueOptions options = {}, SizeOf size_of = {})
      : initial_capacity_{std::max<std::size_t>(options.initial_capacity, 1)},
        shrink_delay_{options.shrink_delay},
        size_of_{std::move(size_of)} {}

  // Producing

  /// Returns the queue's total bytes including `item`, or nothing if the queue is closed.
  std::optional<std::size_t> add(T item) {
    Waker waker;
    const auto total = add_without_waking(std::move(item), waker);
    waker();
    return total;
  }

  /// As add(), for a producer that holds a lock of its own: if the consumer needs waking, `waker`
  /// is set, and the producer must call it once that lock is released.
  std::optional<std::size_t> add_without_waking(T item, Waker& waker) {
    const std::size_t bytes = size_of_(std::as_const(item));
    return insert(std::span{&item, 1}, &bytes, waker);
  }

  /// Adds `items` consecutively, moving from them. If the queue is closed, they are left unchanged.
  std::optional<std::size_t> add_many(std::span<T> items) {
    std::array<std::size_t, 32> few;
    std::vector<std::size_t> many(items.size() > few.size() ? items.size() : 0);
    std::size_t* const sizes = many.empty() ? few.data() : many.data();
    for (std::size_t i = 0; i < items.size(); ++i) sizes[i] = size_of_(std::as_const(items[i]));

    Waker waker;
    const auto total = insert(items, sizes, waker);
    waker();
    return total;
  }

  // Consuming

  /// Consumer. The oldest item, if there is one.
  std::optional<T> take() {
    Ring<Slot> retired;
    const std::lock_guard lock{mutex_};
    if (ring_.empty()) return std::nullopt;
    std::optional<T> item{pop()};
    retired = after_drain();
    return item;
  }

  /// Consumer. Appends up to `limit` items to `out` and returns how many are left. If none is and
  /// `then_park` is given, it is parked as by park(), under the same lock.
  std::size_t drain(std::vector<T>& out, std::size_t limit = kAll, Waker then_park = {}) {
    Ring<Slot> retired;
    const std::lock_guard lock{mutex_};
    if (const std::size_t count = std::min(limit, ring_.size()); count > 0) {
      // Reserved first, so that a failed allocation loses no item.
      if (out.capacity() - out.size() < count) out.reserve(std::max(count, out.size()) * 2);
      for (std::size_t i = 0; i < count; ++i) out.push_back(pop());
      retired = after_drain();
    }
    if (then_park) park_locked(then_park);
    return ring_.size();
  }

  /// Consumer. Leaves `waker` to be called once, by the next add or by close, on that thread.
  /// Returns false, leaving nothing, if there are items already or the queue is closed.
  [[nodiscard]] bool park(Waker waker) {
    const std::lock_guard lock{mutex_};
    return park_locked(waker);
  }

  /// Consumer. Blocks until there is an item or the queue is closed.
  WaitResult wait() { return wait_until(kNever); }

  /// Consumer. As wait(), but not past `deadline`.
  WaitResult wait_until(Clock::time_point deadline) {
    for (;;) {
      const auto shrink_at = shrink_deadline().value_or(kNever);
      const WaitResult result = block(std::min(deadline, shrink_at));
      if (result != WaitResult::timed_out || deadline <= shrink_at) return result;
      shrink_if_due(shrink_at);
    }
  }

  // Shrinking after a delay

  /// Consumer. When spare slots are to be given back; nothing if there are none. Every drain
  /// restarts the delay, which counts from the first call here after it: draining reads no clock.
  std::optional<Clock::time_point> shrink_deadline() {
    return shrink_deadline(drained_ ? Clock::now() : Clock::time_point{});
  }

  /// Consumer. The same, by the caller's clock.
  std::optional<Clock::time_point> shrink_deadline(Clock::time_point now) {
    if (std::exchange(drained_, false)) shrink_at_ = now + shrink_delay_;
    if (capacity() <= initial_capacity_) shrink_at_ = kNever;
    return shrink_at_ == kNever ? std::nullopt : std::optional{shrink_at_};
  }

  /// Consumer. Gives spare slots back if shrink_deadline() has come.
  void shrink_if_due(Clock::time_point now) {
    if (const auto due = shrink_deadline(now); !due || now < *due) return;
    shrink_at_ = kNever;
    Ring<Slot> retired;
    const std::lock_guard lock{mutex_};
    retired = shrink();
  }

  // Closing

  /// Refuses further adds, discards the items and wakes the consumer. Idempotent.
  void close() { close_and_take(); }

  /// As close(), but hands the items back.
  [[nodiscard]] std::vector<T> close_remaining() {
    Ring<Slot> slots = close_and_take();
    std::vector<T> items;
    items.reserve(slots.size());
    while (!slots.empty()) items.push_back(slots.pop().item);
    return items;
  }

  // Observing

  bool closed() const noexcept { return closed_.load(std::memory_order_acquire); }
  std::size_t capacity() const noexcept { return capacity_.load(std::memory_order_relaxed); }

  /// Starts loading the first slots into the CPU cache, for a caller that is about to visit many
  /// queues.
  void prefetch() const noexcept { __builtin_prefetch(storage_.load(std::memory_order_relaxed)); }

  std::size_t size() const {
    const std::lock_guard lock{mutex_};
    return ring_.size();
  }

  std::size_t bytes() const {
    const std::lock_guard lock{mutex_};
    return bytes_;
  }

 private:
  static constexpr Clock::time_point kNever = Clock::time_point::max();

  struct Slot {
    T item;
    std::size_t bytes;
  };

  std::optional<std::size_t> insert(std::span<T> items, const std::size_t* sizes, Waker& waker) {
    Ring<Slot> retired;
    const std::lock_guard lock{mutex_};
    if (closed()) return std::nullopt;
    if (items.empty()) return bytes_;

    if (const std::size_t needed = ring_.size() + items.size(); needed > ring_.capacity()) {
      std::size_t slots = std::max(ring_.capacity(), initial_capacity_);
      while (slots < needed) slots *= 2;
      retired = resize(slots);
    }
    for (std::size_t i = 0; i < items.size(); ++i) {
      ring_.push(Slot{std::move(items[i]), sizes[i]});
      bytes_ += sizes[i];
    }
    if (waiting_) waker = std::exchange(waiting_, {});
    return bytes_;
  }

  T pop() noexcept {
    Slot slot = ring_.pop();
    bytes_ -= slot.bytes;
    return std::move(slot.item);
  }

  Ring<Slot> after_drain() {
    if (ring_.capacity() <= initial_capacity_) return {};
    if (shrink_delay_.count() > 0) {
      drained_ = true;
      return {};
    }
    return ring_.empty() ? shrink() : Ring<Slot>{};
  }

  // Halves the capacity for as long as the items still fit.
  Ring<Slot> shrink() {
    std::size_t slots = ring_.capacity();
    while (slots / 2 >= std::max(initial_capacity_, ring_.size())) slots /= 2;
    return slots < ring_.capacity() ? resize(slots) : Ring<Slot>{};
  }

  Ring<Slot> resize(std::size_t slots) {
    Ring<Slot> retired = ring_.resize(slots);
    capacity_.store(slots, std::memory_order_relaxed);
    storage_.store(ring_.storage(), std::memory_order_relaxed);
    return retired;
  }

  bool park_locked(Waker waker) noexcept {
    if (!ring_.empty() || closed()) return false;
    waiting_ = waker;
    return true;
  }

  WaitResult block(Clock::time_point deadline) {
    std::unique_lock lock{mutex_};
    while (park_locked(Waker::to<&Queue::notify>(*this))) {
      if (deadline == kNever) {
        wakeup_.wait(lock);
      } else if (wakeup_.wait_until(lock, deadline) == std::cv_status::timeout) {
        break;
      }
    }
    waiting_ = {};
    if (closed()) return WaitResult::closed;
    return ring_.empty() ? WaitResult::timed_out : WaitResult::ready;
  }

  void notify() noexcept { wakeup_.notify_one(); }

  Ring<Slot> close_and_take() {
    Ring<Slot> slots;
    Waker waker;
    {
      const std::lock_guard lock{mutex_};
      closed_.store(true, std::memory_order_release);
      capacity_.store(0, std::memory_order_relaxed);
      slots.swap(ring_);
      bytes_ = 0;
      waker = std::exchange(waiting_, {});
    }
    waker();
    return slots;
  }

  mutable std::mutex mutex_;
  Ring<Slot> ring_;
  std::size_t bytes_ = 0;
  Waker waiting_;  // Set while the consumer is parked or blocked in wait().

  // Written under the lock, read without it.
  std::atomic<std::size_t> capacity_ = 0;
  std::atomic<const void*> storage_ = nullptr;  // Only for prefetching; never dereferenced.
  std::atomic<bool> closed_ = false;

  // Only the consumer uses these.
  bool drained_ = false;
  Clock::time_point shrink_at_ = kNever;

  const std::size_t initial_capacity_;
  const std::chrono::nanoseconds shrink_delay_;
  [[no_unique_address]] SizeOf size_of_;
  std::condition_variable wakeup_;
};

}  // namespace gyre
