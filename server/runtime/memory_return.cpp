#include "server/runtime/memory_return.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace gyre {
namespace {

constexpr std::chrono::seconds kLookInterval{1};
constexpr unsigned kLastRelease = 64;  // In looks after a change. The others are at 1, 2, 4 and on.

// Smaller changes are not worth it.
constexpr std::size_t kNotableBytes = std::size_t{1} << 20;
constexpr std::size_t kNotableClients = 256;

}  // namespace

MemoryReturn::MemoryReturn(Loop& loop, std::function<Usage()> usage, Task release)
    : loop_{loop},
      usage_{std::move(usage)},
      release_{std::move(release)},
      looks_since_change_{kLastRelease} {}

void MemoryReturn::start() {
  least_bytes_ = usage_().resident_bytes;
  loop_.schedule(next_look_, kLookInterval);
}

void MemoryReturn::look() {
  const auto [bytes, clients] = usage_();
  least_bytes_ = std::min(least_bytes_, bytes);
  most_clients_ = std::max(most_clients_, clients);

  if (bytes - least_bytes_ > std::max(kNotableBytes, least_bytes_ / 8) ||
      most_clients_ - clients > std::max(kNotableClients, most_clients_ / 4)) {
    least_bytes_ = bytes;
    most_clients_ = clients;
    looks_since_change_ = 0;
  } else if (looks_since_change_ < kLastRelease && std::has_single_bit(++looks_since_change_)) {
    release_();
  }
  loop_.schedule(next_look_, kLookInterval);
}

}  // namespace gyre
