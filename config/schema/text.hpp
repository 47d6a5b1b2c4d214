#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.hpp"
#include "util/regex.hpp"
#include "util/strings.hpp"

/// How scalars are spelled, and small helpers for keys and messages.
namespace gyre::config {

/// `true`, `t`, `1` and their opposites, in any case.
std::optional<bool> parse_bool(std::string_view text);

/// Decimal, or with the prefix `0x`, `0o`, `0b` or `0` (octal). Underscores may group the digits,
/// and a whole number may be written like `8000.0` or `1e6`.
std::optional<std::int64_t> parse_integer(std::string_view text);

/// A sign, then pairs of number and unit (`ns us µs ms s m h`), such as `1m30s` or `-1.5h`; or `0`.
std::optional<Duration> parse_duration(std::string_view text);

/// The shortest spelling with one unit and no fraction.
std::string format_duration(Duration duration);

/// Leaves out empty pieces.
std::vector<std::string> split(std::string_view text, char separator);

bool is_header_name(std::string_view text);

/// `text` in quotes for a message, or "the value" if it is so long that a slip in the file's
/// syntax could have drawn a neighbouring secret into it.
std::string shown(std::string_view text);

}  // namespace gyre::config
