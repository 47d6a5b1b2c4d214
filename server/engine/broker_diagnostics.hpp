#pragma once

#include <string_view>

#include "server/engine/engine.hpp"

// Metrics and log lines that all brokers share. Any thread may call these.

namespace gyre {

/// Why a successful publish published nothing.
enum class Suppression { repeated_key, old_version };

void count_suppressed(Suppression why);

/// Logs a failed join or leave, since those have no caller to report to.
void log_lost_join_or_leave(std::string_view channel, const EngineError& error);

}  // namespace gyre
