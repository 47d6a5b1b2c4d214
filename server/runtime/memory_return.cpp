#include "server/runtime/memory_return.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace gyre {
namespace {

constexpr std::chrono::seconds kLookInterval{1};
// In looks. After a change, the releases are at 1, 2, 4 and so on up to this.
constexpr std::size_t kLongestPause = 64;

// Smaller changes are not worth it.
constexpr std::size_t kNotableBytes = std::size_t{1} << 20;
constexpr std::size_t kNotableClients = 256;

bool is_notably_above(std::size_t bytes, std::size_t base) {
  return bytes > base + std::max(kNotableBytes, base / 8);
}

}  // namespace

MemoryReturn::MemoryReturn(Loop& loop, std::function<Usage()> usage, Task release)
    : loop_{loop},
      usage_{std::move(usage)},
      release_{std::move(release)},
      looks_since_change_{kLongestPause} {}

void MemoryReturn::start() {
  first_bytes_ = least_bytes_ = usage_().resident_bytes;
  loop_.schedule(next_look_, kLookInterval);
}

void MemoryReturn::look() {
  const auto [bytes, clients] = usage_();
  least_bytes_ = std::min(least_bytes_, bytes);
  most_clients_ = std::max(most_clients_, clients);

  if (is_notably_above(bytes, least_bytes_) ||
      most_clients_ - clients > std::max(kNotableClients, most_clients_ / 4)) {
    least_bytes_ = bytes;
    most_clients_ = clients;
    looks_since_change_ = 0;
  } else if (++looks_since_change_ <= kLongestPause) {
    if (std::has_single_bit(looks_since_change_)) release_();
  } else if (looks_since_change_ % kLongestPause == 0 && is_notably_above(bytes, first_bytes_)) {
    release_();  // The end of a long burst shows in neither figure.
  }
  loop_.schedule(next_look_, kLookInterval);
}

}  // namespace gyre
