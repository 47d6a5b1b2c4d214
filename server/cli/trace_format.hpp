#pragma once

#include <string>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

namespace gyre::cli {

/// One line of a trace, for a person to read. Throws nlohmann::json::exception if `line` is not
/// one.
std::string format_trace_line(const nlohmann::json& line);

/// Writes each character of the UTF-8 `text` that could control a terminal, end a line or reorder
/// text as `\uXXXX`. So a line of JSON keeps its meaning.
std::string escape_controls(std::string_view text);

}  // namespace gyre::cli
