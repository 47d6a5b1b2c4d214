#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include <benchmark/benchmark.h>

#include "queue/channel.hpp"

namespace gyre::bench {

/// Values that one iteration moves from the producers to the consumers.
inline constexpr int kBatch = 16'384;

/// The shape of a comparison. Producers share a batch equally, as do consumers, and each producer
/// counts down to 1.
struct Traffic {
  std::size_t capacity;  // 0 for unbounded.
  int producers;
  int consumers;

  std::uint64_t per_producer() const { return kBatch / producers; }
  std::uint64_t per_consumer() const { return kBatch / consumers; }

  std::string name() const {
    return (capacity == 0 ? "unbounded/" : "bounded/") + std::to_string(producers) + "P" +
           std::to_string(consumers) + "C";
  }

  Channel<std::uint64_t> make_channel() const {
    return capacity == 0 ? Channel<std::uint64_t>::unbounded()
                         : Channel<std::uint64_t>::bounded(capacity);
  }

  /// Fails the run unless `sum` is that of every value sent in it.
  void verify(benchmark::State& state, std::uint64_t sum) const {
    const std::uint64_t per_batch = producers * per_producer() * (per_producer() + 1) / 2;
    if (sum != per_batch * state.iterations()) state.SkipWithError("values were lost or repeated");
  }
};

inline constexpr std::array<Traffic, 8> kChannelTraffic{
    {{64, 1, 1}, {64, 1, 8}, {64, 8, 1}, {64, 8, 8}, {0, 1, 1}, {0, 1, 8}, {0, 8, 1}, {0, 8, 8}}};

}  // namespace gyre::bench
