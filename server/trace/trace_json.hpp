#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "server/trace/tracer.hpp"

// The lines of a trace, which docs/tracing.md describes. Each is a JSON object.

namespace gyre {

/// A longer payload, name or reason is cut, and ends with an ellipsis.
inline constexpr std::size_t kMaxTraceDataBytes = 256;
inline constexpr std::size_t kMaxTraceTextBytes = 512;

/// No event has a field for a token. An application can still put one in a payload or a name, so
/// anything that looks like a JWT is replaced.
std::string trace_line(const TraceEvent& event, std::int64_t time_ms, std::string_view node);

/// A line about the trace itself: `start`, `gap`, `dropped` or `end`.
struct TraceNotice {
  std::string_view kind;
  std::string_view node;
  std::string_view reason;
  std::string_view event;  ///< The kind of the events that were dropped.
  std::uint64_t count = 0;
};

std::string trace_line(const TraceNotice& notice, std::int64_t time_ms);

}  // namespace gyre
