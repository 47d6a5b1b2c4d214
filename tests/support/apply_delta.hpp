#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace gyre::proto {

/// Applies a Fossil delta as an SDK does. Nothing if it is malformed or was made for another base.
inline std::optional<std::string> apply_delta(std::string_view base, std::string_view delta) {
  // Takes a number and the character after it. That character is zero if there is no number.
  const auto take_token = [&delta]() -> std::pair<std::uint64_t, char> {
    constexpr std::string_view kDigits =
        "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz~";
    const std::size_t size = delta.find_first_not_of(kDigits);
    if (size == 0 || size > 6) return {};
    std::pair<std::uint64_t, char> token{0, delta[size]};
    for (const char digit : delta.substr(0, size))
      token.first = token.first << 6 | kDigits.find(digit);
    delta.remove_prefix(size + 1);
    return token;
  };

  const auto [target_size, line_feed] = take_token();
  if (line_feed != '\n') return std::nullopt;
  std::string target;
  auto token = take_token();
  for (; token.second != ';'; token = take_token()) {
    const auto [size, instruction] = token;
    if (target.size() + size > target_size) return std::nullopt;
    if (instruction == ':' && size <= delta.size()) {
      target += delta.substr(0, size);
      delta.remove_prefix(size);
      continue;
    }
    const auto [offset, comma] = take_token();
    if (instruction != '@' || comma != ',' || offset + size > base.size()) return std::nullopt;
    target += base.substr(offset, size);
  }

  std::uint32_t checksum = 0;
  for (std::size_t i = 0; i < target.size(); ++i) {
    checksum += std::uint32_t{static_cast<unsigned char>(target[i])} << (24 - 8 * (i % 4));
  }
  if (!delta.empty() || target.size() != target_size || token.first != checksum)
    return std::nullopt;
  return target;
}

}  // namespace gyre::proto
