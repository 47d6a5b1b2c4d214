#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bench/load/clock.hpp"
#include "bench/load/delivery_checker.hpp"
#include "bench/load/plan.hpp"
#include "bench/load/traffic_record.hpp"

namespace gyre::load {

/// The time and CPU that one phase of the run took.
struct Cost {
  Time began;
  Duration elapsed{};
  Duration generator_busy{};
  std::optional<Duration> server;
  std::vector<Duration> server_threads;      // The busiest first.
  std::map<int, Duration> server_processes;  // By id.
};

/// The server's resident bytes.
struct Memory {
  std::optional<std::uint64_t> before;
  std::optional<std::uint64_t> idle;
  std::optional<std::uint64_t> peak;
  std::optional<std::uint64_t> after;
};

/// The faults cover the whole run. The statistics leave out the warm-up.
struct Result {
  Faults faults;
  std::string first_trouble;

  std::uint32_t resumed = 0;  // Clients that resumed a TLS session.

  Cost connecting;
  Cost publishing;
  Cost pinging;
  Memory memory;

  DeliveryStats main;
  DeliveryStats quiet;
  Histogram lateness;
};

/// Connects the clients, warms up, measures and disconnects, all on this thread. Throws Failure if
/// the server cannot be reached, or refuses a client or the first message.
Result run(const Plan& plan);

}  // namespace gyre::load
