#pragma once

#include <cstdint>
#include <string>

#include "bench/load/clock.hpp"
#include "bench/load/delivery_checker.hpp"
#include "bench/load/histogram.hpp"
#include "bench/load/payloads.hpp"

namespace gyre::load {

/// The statistics of one period, such as the warm-up.
struct DeliveryStats {
  std::uint64_t published = 0;
  std::uint64_t deliveries = 0;
  std::uint64_t reads = 0;  // Reads that brought at least one delivery.
  std::uint64_t bytes = 0;  // What subscribers have read, with its framing but without TLS.
  std::uint64_t pings = 0;  // Pings that subscribers have answered.
  Histogram latency;
};

/// The state that the subscribers and publishers of one Traffic share and update.
struct TrafficRecord {
  Payloads payloads;
  DeliveryChecker checker;
  DeliveryStats stats;

  std::uint32_t joined = 0;   // Subscribers whose handshake is complete.
  std::uint32_t resumed = 0;  // Those of them that resumed a TLS session.
  std::uint32_t pinged = 0;   // Subscribers that have answered a ping.
  bool accepted = false;      // Whether the server has acknowledged any message.
  Time last_delivery;
  std::string first_trouble;

  void note_trouble(const std::string& trouble) {
    if (first_trouble.empty()) first_trouble = trouble;
  }
};

}  // namespace gyre::load
