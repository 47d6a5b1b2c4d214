#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "server/trace/tracer.hpp"

namespace gyre {

/// The names of the values of TraceEvent::Kind, in their order.
inline constexpr auto kTraceKinds = std::to_array<std::string_view>(
    {"connect", "subscribe", "refusal", "recovery", "publish", "discard", "delivery", "skip",
     "unsubscribe", "close", "connected", "subscribed"});
static_assert(kTraceKinds.size() == static_cast<std::size_t>(TraceEvent::Kind::subscribed) + 1);

/// What one node has recorded for a trace since it was last asked.
struct TraceBatch {
  struct Event {
    std::int64_t time_ms = 0;
    std::string json;  ///< The line that the reader gets.
  };
  struct Dropped {
    std::string kind;
    std::uint64_t count = 0;
  };

  std::uint64_t number = 0;  ///< Counts from 1, so that the reader notices a lost batch.
  std::vector<Event> events;
  std::vector<Dropped> dropped;
};

}  // namespace gyre
