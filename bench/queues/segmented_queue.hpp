#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <type_traits>
#include <utility>
#include <vector>

#include "queue/backoff.hpp"
#include "queue/waker.hpp"

namespace gyre::bench {

/// An unbounded FIFO for many producers and one consumer, with no lock on the usual way of a send:
/// the rival of Queue<T> as an event loop's mailbox.
///
/// A producer reserves a position by advancing `tail_`, fills the slot there and publishes it.
/// Slots lie in linked blocks. Whoever reserves a block's last slot links the next block before
/// publishing, so a consumer that has read that slot knows that every producer has left the block,
/// and frees it. Each block spans one position more than it has slots; `tail_` rests on that one,
/// holding other producers off, while the next block is being linked.
///
/// Publishing, parking and the last sender's exit are sequentially consistent: either the consumer
/// sees the change, or the producer sees it parked.
///
/// Threads: members marked "consumer" belong to one thread at a time; the rest to any.
/// Ownership: the queue outlives its senders, and the object behind a parked waker every send.
template <class T>
class SegmentedQueue {
  static_assert(std::is_nothrow_move_constructible_v<T>, "a reserved slot must get filled");

  struct Slot {
    Slot() noexcept {}
    ~Slot() {}
    std::atomic<bool> published = false;
    union {
      T item;
    };
  };

  static constexpr std::size_t fitting_slots() {
    std::size_t span = 32;
    const std::size_t link = std::max(sizeof(void*), alignof(Slot));
    while (span > 2 && link + (span - 1) * sizeof(Slot) > 32 * 1024) span /= 2;
    return span - 1;
  }

 public:
  static constexpr std::size_t kAll = std::numeric_limits<std::size_t>::max();
  static constexpr std::size_t kBlockSlots = fitting_slots();

  /// The right to send. When the last one goes, the queue is closed for good.
  class Sender {
   public:
    explicit Sender(SegmentedQueue& queue) noexcept : queue_{queue} { ++queue_.senders_; }
    Sender(const Sender& other) noexcept : Sender{other.queue_} {}
    Sender& operator=(const Sender&) = delete;
    ~Sender() {
      if (--queue_.senders_ > 0) return;
      queue_.closed_.store(true);
      queue_.claim_waker()();
    }

    void send(T item) const { send_without_waking(std::move(item))(); }

    /// For a producer that holds a lock of its own: it calls the result once that is released.
    [[nodiscard]] Waker send_without_waking(T item) const {
      queue_.push(std::move(item));
      return queue_.claim_waker();
    }

   private:
    SegmentedQueue& queue_;
  };

  SegmentedQueue() = default;
  ~SegmentedQueue() {
    while (take()) {
    }
    delete head_block_.load();
  }

  /// Consumer. The oldest item, if there is one. Waits for a producer that is midway, since sends
  /// that have returned may lie behind it.
  std::optional<T> take() {
    Slot* const slot = await_head();
    if (slot == nullptr) return std::nullopt;
    std::optional<T> item{std::move(slot->item)};
    retire(*slot);
    return item;
  }

  /// Consumer. Appends up to `limit` of the items that are there now to `out`; returns how many.
  std::size_t drain(std::vector<T>& out, std::size_t limit = kAll) {
    const std::uint64_t end = tail_.load(std::memory_order_acquire);
    std::size_t count = 0;
    for (; count < limit && head_ < end; ++count) {
      Slot& slot = *await_head();
      out.push_back(std::move(slot.item));
      retire(slot);
    }
    return count;
  }

  /// Consumer. Leaves `waker` to be called once, by a send or by the last sender's exit. Returns
  /// false, leaving nothing, if there is an item or the queue is closed. The call may come from a
  /// send whose item has been taken already.
  [[nodiscard]] bool park(Waker waker) {
    const std::lock_guard lock{mutex_};
    parked_.store(true);
    if (published_head() != nullptr || closed()) {
      parked_.store(false);
      waker_ = {};
      return false;
    }
    waker_ = waker;
    return true;
  }

  /// Consumer. The number of items, with those that producers are still writing.
  std::size_t size() const noexcept {
    const auto slots_before = [](std::uint64_t position) { return position - position / kSpan; };
    return slots_before(tail_.load(std::memory_order_acquire)) - slots_before(head_);
  }

  /// Whether the last sender has gone. What it sent can still be taken.
  bool closed() const noexcept { return closed_.load(); }

 private:
  static constexpr std::size_t kSpan = kBlockSlots + 1;
  static constexpr std::size_t kCacheLine = 64;

  struct Block {
    Block* next = nullptr;  // Written before the last slot is published.
    std::array<Slot, kBlockSlots> slots;
  };

  // The thread being waited for may have lost its processor.
  static void snooze(int round) noexcept {
    if (round < 6) return detail::relax(1 << round);
    std::this_thread::yield();
  }

  void push(T&& item) {
    std::unique_ptr<Block> next;
    for (int round = 0;; snooze(round), round = std::min(round + 1, 6)) {
      std::uint64_t tail = tail_.load(std::memory_order_acquire);
      const std::size_t offset = tail % kSpan;
      if (offset == kBlockSlots) continue;

      // Not followed until the reservation has proved it current.
      Block* block = tail_block_.load(std::memory_order_acquire);
      if (block == nullptr) block = first_block();
      // Allocated beforehand: nothing may fail, or take long, once others wait for the link.
      const bool last = offset + 1 == kBlockSlots;
      if (last && !next) next = std::make_unique_for_overwrite<Block>();
      if (!tail_.compare_exchange_weak(tail, tail + 1, std::memory_order_acq_rel)) continue;

      if (last) {
        block->next = next.release();
        tail_block_.store(block->next, std::memory_order_release);
        tail_.store(tail + 2, std::memory_order_release);
      }
      Slot& slot = block->slots[offset];
      std::construct_at(&slot.item, std::move(item));
      slot.published.store(true);
      return;
    }
  }

  Block* first_block() {
    const std::lock_guard lock{mutex_};
    if (tail_block_.load() == nullptr) {
      head_block_.store(new Block);
      tail_block_.store(head_block_.load());
    }
    return tail_block_.load();
  }

  Waker claim_waker() {
    if (!parked_.load()) return {};
    const std::lock_guard lock{mutex_};
    parked_.store(false);
    return std::exchange(waker_, {});
  }

  Slot* published_head() noexcept {
    Block* const block = head_block_.load();
    if (block == nullptr) return nullptr;
    Slot& slot = block->slots[head_ % kSpan];
    return slot.published.load() ? &slot : nullptr;
  }

  Slot* await_head() noexcept {
    for (int round = 0;; snooze(round), round = std::min(round + 1, 6)) {
      if (Slot* const slot = published_head()) return slot;
      if (tail_.load(std::memory_order_acquire) == head_) return nullptr;
    }
  }

  void retire(Slot& slot) noexcept {
    std::destroy_at(&slot.item);
    if (++head_ % kSpan != kBlockSlots) return;
    ++head_;
    const std::unique_ptr<Block> finished{head_block_.load(std::memory_order_relaxed)};
    head_block_.store(finished->next, std::memory_order_relaxed);
  }

  // Producers write these...
  alignas(kCacheLine) std::atomic<std::uint64_t> tail_ = 0;
  std::atomic<Block*> tail_block_ = nullptr;

  // ...the consumer these, but for the first block...
  alignas(kCacheLine) std::uint64_t head_ = 0;
  std::atomic<Block*> head_block_ = nullptr;

  // ...and these seldom change.
  alignas(kCacheLine) std::atomic<bool> parked_ = false;
  std::atomic<bool> closed_ = false;
  std::atomic<std::size_t> senders_ = 0;
  std::mutex mutex_;
  Waker waker_;
};

}  // namespace gyre::bench
