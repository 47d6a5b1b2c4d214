#pragma once

#include <functional>
#include <string_view>

#include "proto/messages.hpp"

namespace gyre {

class Tracer;

/// Records that the engine has discarded a publication, and why. Any thread may call it.
using DiscardTrace = std::function<void(std::string_view reason)>;

/// Records a publish. Call it before the engine has the publication, so that the event precedes
/// the deliveries. The result is empty if no trace follows it. The caller records a failure, as a
/// refusal with the code that it answers.
DiscardTrace trace_publish(Tracer& tracer, std::string_view channel,
                           const proto::Publication& publication);

}  // namespace gyre
