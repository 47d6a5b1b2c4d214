#pragma once

#include <atomic>
#include <cstddef>

#include "server/runtime/memory_shares.hpp"

namespace gyre {

/// Counts the bytes that all loops use of one share of the node's memory.
///
/// Threads: any. Loops that find room at the same moment may together go a little over it.
class MemoryUse {
 public:
  explicit MemoryUse(MemoryShare share) : share_{share} {}

  bool has_room(std::size_t bytes = 0) const { return used_ + bytes < share_.bytes(); }
  void add(std::size_t bytes) { used_ += bytes; }
  void remove(std::size_t bytes) { used_ -= bytes; }

 private:
  const MemoryShare share_;
  std::atomic<std::size_t> used_ = 0;
};

}  // namespace gyre
