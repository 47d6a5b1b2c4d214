#pragma once

#include <string_view>

#include "server/engine/engine.hpp"

// Metrics and log lines that all brokers share. Any thread may call these.

namespace gyre {

/// Counts it in the metrics, and tells `listener` unless that is empty.
void report_suppressed(Suppression why, const SuppressionListener& listener);

/// Logs a failed join or leave, since those have no caller to report to.
void log_lost_join_or_leave(std::string_view channel, const EngineError& error);

}  // namespace gyre
