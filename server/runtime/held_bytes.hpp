#pragma once

#include <atomic>
#include <cstddef>
#include <utility>

namespace gyre {

/// Counts the bytes that one owner holds. They are part of a process-wide total for the tag type
/// `Purpose` until this object is destroyed.
///
/// Threads: one for each object; total() from any.
template <class Purpose>
class HeldBytes {
 public:
  HeldBytes() = default;
  explicit HeldBytes(std::size_t bytes) { set(bytes); }
  HeldBytes(const HeldBytes& other) { set(other.bytes_); }
  HeldBytes(HeldBytes&& other) noexcept : bytes_{std::exchange(other.bytes_, 0)} {}
  HeldBytes& operator=(HeldBytes other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~HeldBytes() { set(0); }

  static std::size_t total() { return total_; }

  std::size_t get() const { return bytes_; }
  void set(std::size_t bytes) {
    // For a decrease the unsigned difference wraps around, which still gives the right sum.
    if (bytes != bytes_) total_ += bytes - std::exchange(bytes_, bytes);
  }

 private:
  static inline std::atomic<std::size_t> total_ = 0;

  std::size_t bytes_ = 0;
};

}  // namespace gyre
