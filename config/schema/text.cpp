#include "config/schema/text.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include <boost/algorithm/string/split.hpp>

#include "util/strings.hpp"

namespace gyre::config {
namespace {

struct Unit {
  std::string_view name;
  std::int64_t nanoseconds;
};

// Largest first. Unicode has two letters for "micro".
constexpr Unit kUnits[] = {
    {"h", 3'600'000'000'000},
    {"m", 60'000'000'000},
    {"s", 1'000'000'000},
    {"ms", 1'000'000},
    {"us", 1'000},
    {"\u00b5s", 1'000},
    {"\u03bcs", 1'000},
    {"ns", 1},
};

std::optional<double> parse_real(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end() ? std::optional{number} : std::nullopt;
}

/// Removes a leading sign, and returns it as 1 or -1.
int take_sign(std::string_view& text) {
  const int sign = text.starts_with('-') ? -1 : 1;
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  return sign;
}

std::string_view take(std::string_view& text, std::size_t count) {
  const std::string_view taken = text.substr(0, count);
  text.remove_prefix(taken.size());
  return taken;
}

std::optional<std::int64_t> parse_magnitude(std::string_view digits) {
  if (digits.find('-') != std::string_view::npos) return std::nullopt;
  if (digits.starts_with("0x")) return parse_integer<std::int64_t>(digits.substr(2), 16);
  if (digits.starts_with("0o")) return parse_integer<std::int64_t>(digits.substr(2), 8);
  if (digits.starts_with("0b")) return parse_integer<std::int64_t>(digits.substr(2), 2);
  if (digits.find_first_of(".e") == std::string_view::npos) {
    return parse_integer<std::int64_t>(digits, digits.starts_with('0') ? 8 : 10);
  }
  // "8.000" is eight to some and eight thousand to others.
  if (digits.size() > 4 && digits.size() < 8 && digits.ends_with(".000")) return std::nullopt;
  constexpr double kLargestExact = 0x1p53;
  const auto real = parse_real(digits);
  if (!real || *real > kLargestExact || *real != std::floor(*real)) return std::nullopt;
  return static_cast<std::int64_t>(*real);
}

}  // namespace

std::optional<bool> parse_bool(std::string_view text) {
  const std::string word = lower(text);
  if (word == "true" || word == "t" || word == "1") return true;
  if (word == "false" || word == "f" || word == "0") return false;
  return std::nullopt;
}

std::optional<std::int64_t> parse_whole_number(std::string_view text) {
  const int sign = take_sign(text);
  std::string digits = lower(text);
  std::erase(digits, '_');
  const auto magnitude = parse_magnitude(digits);
  if (!magnitude) return std::nullopt;
  return sign * *magnitude;
}

std::optional<Duration> parse_duration(std::string_view text) {
  constexpr std::string_view kNumber = "0123456789.";
  const int sign = take_sign(text);
  if (text == "0") return Duration::zero();
  if (text.empty()) return std::nullopt;

  std::int64_t total = 0;
  while (!text.empty()) {
    const std::string_view number = take(text, text.find_first_not_of(kNumber));
    const std::string_view name = take(text, text.find_first_of(kNumber));
    const auto* unit = std::ranges::find(kUnits, name, &Unit::name);
    if (unit == std::end(kUnits) || !parse_real(number)) return std::nullopt;

    // The whole part stays out of floating point, which is too coarse for years in nanoseconds.
    const std::size_t point = std::min(number.find('.'), number.size());
    const auto whole = point == 0 ? 0 : parse_integer<std::int64_t>(number.substr(0, point));
    const double fraction = parse_real(number.substr(point)).value_or(0);
    const std::int64_t rest = std::llround(fraction * static_cast<double>(unit->nanoseconds));
    std::int64_t part = 0;
    if (!whole || __builtin_mul_overflow(*whole, unit->nanoseconds, &part) ||
        __builtin_add_overflow(total, part, &total) ||
        __builtin_add_overflow(total, rest, &total)) {
      return std::nullopt;
    }
  }
  return Duration{sign * total};
}

std::string format_duration(Duration duration) {
  const std::int64_t count = duration.count();
  if (count == 0) return "0s";
  const auto* unit = std::ranges::find_if(
      kUnits, [count](const Unit& candidate) { return count % candidate.nanoseconds == 0; });
  return std::to_string(count / unit->nanoseconds).append(unit->name);
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  boost::split(pieces, text, [separator](char c) { return c == separator; });
  std::erase(pieces, "");
  return pieces;
}

Regex compile_constant(const std::string& pattern) {
  std::string cause;
  return Regex::compile(pattern, cause).value();
}

bool is_header_name(std::string_view text) {
  return regex_matches(R"(^[-\w!#$%&'*+.^`|~]+$)", text);
}

std::string quote_if_short(std::string_view text) {
  constexpr std::size_t kLongest = 24;
  return text.size() > kLongest ? "the value" : '"' + std::string{text} + '"';
}

}  // namespace gyre::config
