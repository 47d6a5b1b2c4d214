#pragma once

#include <cstddef>

namespace gyre {

/// Starts loading `bytes` from `address` on into the cache.
///
/// A fan-out visits thousands of connections, none of which is still cached from the last one.
/// Without looking ahead, waiting for them is most of the time that it spends outside the kernel.
inline void prefetch(const void* address, std::size_t bytes) {
  constexpr std::size_t kLine = 64;
  const char* first = static_cast<const char*>(address);
  for (std::size_t at = 0; at < bytes; at += kLine) __builtin_prefetch(first + at);
  __builtin_prefetch(first + bytes - 1);
}

}  // namespace gyre
