#pragma once

#include <string_view>

#include "server/api/call.hpp"
#include "server/trace/trace_target.hpp"
#include "server/transport/monitor_stream.hpp"

namespace gyre::api {

/// Reads `{"user":"...","channel":"..."}`.
ApiResult<TraceTarget> read_trace_target(const Call& call, std::string_view body);

/// Streams a trace of all nodes until its reader leaves. If `target` is an error or cannot be
/// traced, it responds with that error and its HTTP status. docs/tracing.md describes the lines.
void stream_trace(const Call& call, const ApiResult<TraceTarget>& target, MonitorRequest request);

}  // namespace gyre::api
