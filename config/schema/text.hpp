#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/schema/types.hpp"
#include "util/regex.hpp"

/// How scalars are spelled, and small helpers for keys and messages.
namespace gyre::config {

/// `true`, `t`, `1` and their opposites, in any case.
std::optional<bool> parse_bool(std::string_view text);

/// Decimal, or with the prefix `0x`, `0o`, `0b` or `0` (octal). Underscores may group the digits,
/// and a whole number may be written like `8000.0` or `1e6`.
std::optional<std::int64_t> parse_whole_number(std::string_view text);

/// A sign, then pairs of number and unit (`ns us µs ms s m h`), such as `1m30s` or `-1.5h`; or `0`.
std::optional<Duration> parse_duration(std::string_view text);

/// The shortest spelling with one unit and no fraction.
std::string format_duration(Duration duration);

/// Splits at each `separator`, and leaves out the empty pieces.
std::vector<std::string> split(std::string_view text, char separator);

/// Compiles a regular expression that is known to be valid.
Regex compile_constant(const std::string& pattern);

bool is_header_name(std::string_view text);

/// For a message: `text` in quotes, or "the value" if it is so long that a syntax mistake in the
/// file could have made a neighbouring secret part of it.
std::string quote_if_short(std::string_view text);

}  // namespace gyre::config
