#include "server/node/heap_trimmer.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace gyre {
namespace {

constexpr std::chrono::seconds kSampleInterval{1};
// After a change, the heap is trimmed after 1, 2, 4 and so on samples, up to this many.
constexpr std::size_t kLongestPause = 64;

// Smaller changes do not justify a trim.
constexpr std::size_t kNotableBytes = std::size_t{1} << 20;
constexpr std::size_t kNotableClients = 256;

bool is_notably_above(std::size_t bytes, std::size_t base) {
  return bytes > base + std::max(kNotableBytes, base / 8);
}

}  // namespace

HeapTrimmer::HeapTrimmer(Loop& loop, std::function<Usage()> usage, Task release)
    : loop_{loop},
      usage_{std::move(usage)},
      release_{std::move(release)},
      samples_since_change_{kLongestPause} {}

void HeapTrimmer::start() {
  initial_bytes_ = least_bytes_ = usage_().resident_bytes;
  loop_.schedule(next_sample_, kSampleInterval);
}

void HeapTrimmer::sample() {
  const auto [bytes, clients] = usage_();
  least_bytes_ = std::min(least_bytes_, bytes);
  most_clients_ = std::max(most_clients_, clients);

  if (is_notably_above(bytes, least_bytes_) ||
      most_clients_ - clients > std::max(kNotableClients, most_clients_ / 4)) {
    least_bytes_ = bytes;
    most_clients_ = clients;
    samples_since_change_ = 0;
  } else if (++samples_since_change_ <= kLongestPause) {
    if (std::has_single_bit(samples_since_change_)) release_();
  } else if (samples_since_change_ % kLongestPause == 0 &&
             is_notably_above(bytes, initial_bytes_)) {
    release_();  // Neither figure shows when a long burst has ended.
  }
  loop_.schedule(next_sample_, kSampleInterval);
}

}  // namespace gyre
