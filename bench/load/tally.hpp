#pragma once

#include <cstdint>
#include <string>

#include "bench/load/clock.hpp"
#include "bench/load/histogram.hpp"
#include "bench/load/ledger.hpp"
#include "bench/load/payloads.hpp"

namespace gyre::load {

/// The figures of one period.
struct Figures {
  std::uint64_t published = 0;
  std::uint64_t deliveries = 0;
  std::uint64_t reads = 0;  // Those that brought a delivery.
  Histogram latency;
};

/// Where the subscribers and publishers of one Traffic write down what happens to them.
struct Tally {
  Payloads payloads;
  Ledger ledger;
  Figures figures;

  std::uint32_t joined = 0;  // Subscribers.
  bool accepted = false;     // Whether the server has acknowledged any message.
  Time last_delivery;
  std::string first_trouble;

  void note(const std::string& trouble) {
    if (first_trouble.empty()) first_trouble = trouble;
  }
};

}  // namespace gyre::load
