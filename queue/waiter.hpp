#pragma once

#include <cassert>

#include "waker.hpp"

namespace gyre {

namespace detail {
class WaiterList;
}

/// An entry in the list of waiters at one side of a Channel. It is its own list node, so adding and
/// removing it allocate nothing and take constant time.
///
/// Ownership: once parked, it stays alive until it has been woken and has tried again, or has been
/// cancelled. Its fields are guarded by the channel's lock.
class Waiter {
 public:
  explicit Waiter(Waker waker) noexcept : waker_{waker} {}
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  ~Waiter() { assert(state_ != State::listed); }

 private:
  friend detail::WaiterList;
  enum class State { idle, listed, chosen };

  Waiter* previous_ = nullptr;
  Waiter* next_ = nullptr;
  Waker waker_;
  State state_ = State::idle;
};

namespace detail {

/// Waiters in order of arrival. It has no lock, and calls no waker.
class WaiterList {
 public:
  using State = Waiter::State;

  void push_back(Waiter& waiter) noexcept {
    assert(waiter.state_ != State::listed);
    waiter.state_ = State::listed;
    waiter.previous_ = tail_;
    waiter.next_ = nullptr;
    (tail_ != nullptr ? tail_->next_ : head_) = &waiter;
    tail_ = &waiter;
  }

  /// Unlinks the first waiter and returns its waker, which is empty if nobody waits.
  [[nodiscard]] Waker choose_first() noexcept {
    if (head_ == nullptr) return {};
    Waiter& first = *head_;
    unlink(first);
    first.state_ = State::chosen;
    return first.waker_;
  }

  /// Makes `waiter` idle, and returns what it was.
  State withdraw(Waiter& waiter) noexcept {
    const State was = waiter.state_;
    if (was == State::listed) unlink(waiter);
    waiter.state_ = State::idle;
    return was;
  }

  static bool is_listed(const Waiter& waiter) noexcept { return waiter.state_ == State::listed; }
  bool empty() const noexcept { return head_ == nullptr; }

 private:
  void unlink(const Waiter& waiter) noexcept {
    (waiter.previous_ != nullptr ? waiter.previous_->next_ : head_) = waiter.next_;
    (waiter.next_ != nullptr ? waiter.next_->previous_ : tail_) = waiter.previous_;
  }

  Waiter* head_ = nullptr;
  Waiter* tail_ = nullptr;
};

}  // namespace detail
}  // namespace gyre
