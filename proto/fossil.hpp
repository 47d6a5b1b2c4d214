#pragma once

#include <string>
#include <string_view>

// Deltas in the format of the Fossil version control system, which the SDKs can apply.

namespace gyre::proto {

/// A delta that turns `base` into `target`, both under 4 GiB. It may be longer than the target, and
/// then the target is the thing to send. If the target is valid UTF-8 so is the delta, so that it
/// survives to_json_string(). Takes time linear in the two sizes, whatever they hold.
std::string create_delta(std::string_view base, std::string_view target);

}  // namespace gyre::proto
