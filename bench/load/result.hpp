#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "bench/load/clock.hpp"
#include "bench/load/ledger.hpp"
#include "bench/load/tally.hpp"

namespace gyre::load {

/// What a stretch of the run cost.
struct Cost {
  Time began;
  Duration elapsed{};
  Duration generator_busy{};
  std::optional<Duration> server;
  std::vector<Duration> server_threads;  // The busiest first.
};

/// The server's resident bytes.
struct Memory {
  std::optional<std::uint64_t> before;
  std::optional<std::uint64_t> idle;
  std::optional<std::uint64_t> peak;
  std::optional<std::uint64_t> after;
};

/// What a run saw. The faults are those of all of it; the figures leave out the warm-up.
struct Result {
  Faults faults;
  std::string first_trouble;

  Cost connecting;
  Cost publishing;
  Memory memory;

  Figures main;
  Figures quiet;
  Histogram lateness;
};

}  // namespace gyre::load
