#pragma once

#include <mutex>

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

/// A mutex for critical sections of a few nanoseconds. std::mutex goes to the kernel at the first
/// collision, and makes the holder go there too. This one first retries at doubling intervals,
/// during which the holder keeps the cache line and gets many operations done.
class BackoffMutex {
 public:
  void lock() {
    if (!mutex_.try_lock()) lock_contended();
  }
  void unlock() { mutex_.unlock(); }

 private:
  static constexpr int kFirstPauses = 32;
  static constexpr int kLastPauses = 512;

  [[gnu::noinline]] void lock_contended() {
    for (int pauses = kFirstPauses; pauses <= kLastPauses; pauses *= 2) {
      relax(pauses);
      if (mutex_.try_lock()) return;
    }
    mutex_.lock();
  }

  std::mutex mutex_;
};

}  // namespace gyre::detail
