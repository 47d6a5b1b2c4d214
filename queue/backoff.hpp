#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>

namespace gyre::detail {

/// Idles the processor for `count` short pauses, without giving it up.
inline void relax(int count) noexcept {
  for (int i = 0; i < count; ++i) {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
  }
}

/// A mutex for critical sections of a few nanoseconds, where std::mutex costs more than the work:
/// two atomic instructions at best, and a system call on both sides of any collision.
///
/// This mutex keeps no list of waiters, so unlocking is a plain store. A thread that finds it
/// locked retries at doubling intervals, during which the holder keeps the cache line and completes
/// many operations. If that fails, the holder has probably been descheduled, and the thread sleeps
/// between further retries.
class BackoffMutex {
 public:
  void lock() noexcept {
    if (locked_.exchange(true, std::memory_order_acquire)) lock_contended();
  }
  void unlock() noexcept { locked_.store(false, std::memory_order_release); }

 private:
  static constexpr int kFirstPauses = 32;
  static constexpr int kLastPauses = 512;
  static constexpr std::chrono::microseconds kFirstSleep{16};
  static constexpr std::chrono::microseconds kLongestSleep{512};

  bool try_lock() noexcept {
    return !locked_.load(std::memory_order_relaxed) &&
           !locked_.exchange(true, std::memory_order_acquire);
  }

  [[gnu::noinline]] void lock_contended() noexcept {
    for (int pauses = kFirstPauses; pauses <= kLastPauses; pauses *= 2) {
      relax(pauses);
      if (try_lock()) return;
    }
    for (auto sleep = kFirstSleep; !try_lock(); sleep = std::min(2 * sleep, kLongestSleep)) {
      std::this_thread::sleep_for(sleep);
    }
  }

  std::atomic<bool> locked_ = false;
};

}  // namespace gyre::detail
