#pragma once

#include <array>
#include <cstdint>

#include "server/metrics/instruments.hpp"

namespace gyre::events {

extern const metrics::Counter delivered_events;
extern const metrics::Counter failed_posts;
extern const metrics::Counter lost_events;

/// Counts the events that are waiting for the backend, and keeps their gauge up to date.
///
/// Threads: one.
class BacklogGauge {
 public:
  enum class Queue { node, cluster };

  void set(Queue queue, std::uint64_t events);
  std::uint64_t total() const { return sizes_[0] + sizes_[1]; }

 private:
  std::array<std::uint64_t, 2> sizes_{};
};

}  // namespace gyre::events
