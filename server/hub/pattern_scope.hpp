#pragma once

#include <functional>
#include <string_view>

namespace gyre {

/// Says whether a pattern's subscribers may get the publications of a channel that starts with its
/// prefix. It is called on the subscribers' loop, so that it can use the rules in force there.
using PatternScope = std::function<bool(std::string_view pattern, std::string_view channel)>;

}  // namespace gyre
