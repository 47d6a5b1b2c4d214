#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <thread>

namespace gyre::detail {

/// Lets one thread sleep until another calls set(). Each set() ends one wait.
///
/// It is a bare futex because the standard's tools each lack something: atomic waits have no
/// deadline, and a semaphore or condition variable on the sleeper's stack must outlive the call
/// that wakes it. This may be destroyed as soon as wait_until() has returned true.
class ThreadSignal {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr Clock::time_point kNever = Clock::time_point::max();

  void set() noexcept {
    // The kernel uses only the address. If that has a new owner, it gets a spurious wake-up,
    // which every user of a futex must expect.
    void* const address = &state_;
    if (state_.exchange(kSet, std::memory_order_release) == kAsleep) {
      syscall(SYS_futex, address, FUTEX_WAKE_PRIVATE, 1);
    }
  }

  /// Returns false if `deadline` came first.
  bool wait_until(Clock::time_point deadline) noexcept {
    // While the other side is busy the signal is microseconds away, and setting it for a thread
    // that has not gone to sleep costs no system call.
    for (int i = 0; i < kYields && !is_set() && !passed(deadline); ++i) std::this_thread::yield();

    std::uint32_t awake = kAwake;
    state_.compare_exchange_strong(awake, kAsleep, std::memory_order_relaxed);
    while (!is_set()) {
      if (passed(deadline)) return false;
      sleep(deadline);
    }
    state_.store(kAwake, std::memory_order_relaxed);
    return true;
  }

 private:
  enum : std::uint32_t { kAwake, kAsleep, kSet };
  static constexpr int kYields = 16;

  static bool passed(Clock::time_point deadline) noexcept {
    return deadline != kNever && Clock::now() >= deadline;
  }

  bool is_set() const noexcept { return state_.load(std::memory_order_acquire) == kSet; }

  void sleep(Clock::time_point deadline) noexcept {
    const std::chrono::nanoseconds at = deadline.time_since_epoch();
    const std::timespec until{.tv_sec = at.count() / std::nano::den,
                              .tv_nsec = at.count() % std::nano::den};
    syscall(SYS_futex, &state_, FUTEX_WAIT_BITSET_PRIVATE, kAsleep,
            deadline == kNever ? nullptr : &until, nullptr, FUTEX_BITSET_MATCH_ANY);
  }

  std::atomic<std::uint32_t> state_ = kAwake;
};

}  // namespace gyre::detail
