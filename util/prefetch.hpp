#pragma once

#include <cstddef>

namespace gyre {

/// Starts loading `bytes` from `address` on into the cache.
///
/// A fan-out visits thousands of connections, none of which is still in the cache. Without
/// prefetching, cache misses take most of its time outside the kernel.
inline void prefetch(const void* address, std::size_t bytes) {
  constexpr std::size_t kLine = 64;
  const char* first = static_cast<const char*>(address);
  for (std::size_t at = 0; at < bytes; at += kLine) __builtin_prefetch(first + at);
  __builtin_prefetch(first + bytes - 1);
}

}  // namespace gyre
