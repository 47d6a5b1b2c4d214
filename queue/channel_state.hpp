#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <exception>
#include <limits>
#include <mutex>
#include <optional>
#include <utility>

#include "backoff.hpp"
#include "ring.hpp"
#include "waiter.hpp"
#include "waker.hpp"

namespace gyre {

enum class ChannelStatus {
  ok,
  would_block,  ///< Full, for a send; empty, for a receive.
  timed_out,
  closed,  ///< No receiver is left, for a send; no sender and no value, for a receive.
};

namespace detail {

enum class Side { sending, receiving };

/// What the handles of one Channel share. Values, handle counts and waiters are under one lock, so
/// changing the buffer and choosing whom to wake is a single step.
///
/// After calling a waker, an operation touches only its locals: the waker may have dropped the last
/// handle. Retired storage is among those locals, and so is freed after the wake-up.
template <class T>
class ChannelState {
 public:
  static constexpr std::size_t kUnbounded = std::numeric_limits<std::size_t>::max();

  explicit ChannelState(std::size_t limit) noexcept : limit_{limit} {}

  /// Moves from `value` only on success. If the channel is full, lists `waiter`, if given.
  ChannelStatus send(T& value, Waiter* waiter) {
    Ring<T> retired;
    std::unique_lock lock{mutex_};
    if (waiter != nullptr) senders_.waiters.withdraw(*waiter);
    if (disconnected()) return ChannelStatus::closed;
    if (!has_room()) return senders_.park(waiter);

    if (values_.size() == values_.capacity()) {
      retired = values_.resize(std::min(limit_, std::max(kFirstSlots, values_.size() * 2)));
    }
    values_.push(std::move(value));
    publish_size();
    const Waker waker = receivers_.waiters.choose_first();
    lock.unlock();
    waker();
    return ChannelStatus::ok;
  }

  /// Fills `out`, which comes empty, only on success. If there is no value, lists `waiter`, if
  /// given.
  ChannelStatus receive(std::optional<T>& out, Waiter* waiter) {
    Ring<T> retired;
    std::unique_lock lock{mutex_};
    if (waiter != nullptr) receivers_.waiters.withdraw(*waiter);
    if (values_.empty()) return disconnected() ? ChannelStatus::closed : receivers_.park(waiter);

    out.emplace(values_.pop());
    publish_size();
    if (values_.empty() && values_.capacity() > kKeptSlots && limit_ == kUnbounded) {
      retired.swap(values_);
    }
    const Waker waker = senders_.waiters.choose_first();
    lock.unlock();
    waker();
    return ChannelStatus::ok;
  }

  /// Returns whether `waiter` was still listed.
  bool cancel(Side side, Waiter& waiter) {
    std::unique_lock lock{mutex_};
    WaiterList& waiters = party(side).waiters;
    const auto was = waiters.withdraw(waiter);
    if (was != WaiterList::State::chosen) return was == WaiterList::State::listed;

    const bool still_there = side == Side::sending ? has_room() : !values_.empty();
    const Waker next = still_there ? waiters.choose_first() : Waker{};
    lock.unlock();
    next();
    return false;
  }

  /// As cancel(), but a waiter that has been chosen stays so.
  bool leave_if_listed(Side side, Waiter& waiter) {
    const std::lock_guard lock{mutex_};
    if (!WaiterList::is_listed(waiter)) return false;
    party(side).waiters.withdraw(waiter);
    return true;
  }

  void add_handle(Side side) {
    const std::lock_guard lock{mutex_};
    ++party(side).handles;
  }

  /// The caller keeps this object alive throughout.
  void drop_handle(Side side) {
    Ring<T> undeliverable;
    {
      const std::lock_guard lock{mutex_};
      if (--party(side).handles > 0) return;
      if (side == Side::receiving) undeliverable.swap(values_);
      publish_size();
    }
    wake_all();
  }

  /// Read without the lock: it may be out of date at once.
  std::size_t size() const noexcept { return size_.load(std::memory_order_relaxed); }
  bool looks_blocked(Side side) const noexcept {
    return size() == (side == Side::sending ? limit_ : 0);
  }

 private:
  static constexpr std::size_t kFirstSlots = 4;
  // An unbounded channel that runs empty gives back storage beyond this.
  static constexpr std::size_t kKeptSlots = std::max(kFirstSlots, 64 * 1024 / sizeof(T));

  struct Party {
    ChannelStatus park(Waiter* waiter) noexcept {
      if (waiter != nullptr) waiters.push_back(*waiter);
      return ChannelStatus::would_block;
    }

    WaiterList waiters;
    std::size_t handles = 1;
  };

  Party& party(Side side) noexcept { return side == Side::sending ? senders_ : receivers_; }
  bool has_room() const noexcept { return values_.size() < limit_; }
  bool disconnected() const noexcept { return senders_.handles == 0 || receivers_.handles == 0; }
  void publish_size() noexcept { size_.store(values_.size(), std::memory_order_relaxed); }

  // Waiters are woken one at a time, since a waker may cancel and destroy any other waiter. The
  // loop ends because a closed channel accepts no new waiters.
  void wake_all() {
    std::exception_ptr first_failure;
    for (;;) {
      std::unique_lock lock{mutex_};
      WaiterList& waiters = senders_.waiters.empty() ? receivers_.waiters : senders_.waiters;
      if (waiters.empty()) break;
      const Waker waker = waiters.choose_first();
      lock.unlock();
      try {
        waker();
      } catch (...) {
        if (!first_failure) first_failure = std::current_exception();
      }
    }
    if (first_failure) std::rethrow_exception(first_failure);
  }

  BackoffMutex mutex_;
  Ring<T> values_;
  std::atomic<std::size_t> size_ = 0;
  Party senders_;
  Party receivers_;
  const std::size_t limit_;
};

}  // namespace detail
}  // namespace gyre
