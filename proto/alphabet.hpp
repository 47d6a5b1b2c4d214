#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace gyre::proto {

/// The 64 digits of some base-64 notation, with the way back from digit to value.
class Alphabet {
 public:
  explicit constexpr Alphabet(std::string_view digits) : digits_{digits} {
    values_.fill(no_value);
    std::uint8_t next = 0;
    for (const char c : digits) values_[static_cast<unsigned char>(c)] = next++;
  }

  /// The digit for the lowest six bits.
  char digit(std::uint32_t bits) const { return digits_[bits & 63]; }

  bool contains(char c) const { return value(c) != no_value; }
  std::uint32_t value(char c) const { return values_[static_cast<unsigned char>(c)]; }

 private:
  static constexpr std::uint8_t no_value = 0xFF;

  std::string_view digits_;
  std::array<std::uint8_t, 256> values_{};
};

}  // namespace gyre::proto
