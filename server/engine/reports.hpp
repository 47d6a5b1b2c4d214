#pragma once

#include <string_view>

#include "server/engine/engine.hpp"

// What every broker counts and logs alike. Threads: any.

namespace gyre {

/// Why a publish that succeeded has published nothing.
enum class Suppression { repeated_key, old_version };

void count_suppressed(Suppression why);

/// A join or a leave has no caller who could be told.
void log_lost_announcement(std::string_view channel, const EngineError& error);

}  // namespace gyre
