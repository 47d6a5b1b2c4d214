#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace gyre::load {

/// Writes the payloads of one run and finds them in any envelope, without parsing the envelope.
/// A payload is JSON of an exact size that holds the run's tag, the message's number and filler:
///
///     {"~":"kdbpfacmaaaaaaaabkxxxxxx"}
///
/// Numbers have the letters a to p for hexadecimal digits, which take no branch to read.
class Payloads {
 public:
  static constexpr std::size_t min_size = 32;

  enum class Found { nothing, intact, damaged };

  Payloads(std::size_t size, std::uint32_t tag) : opening_{R"({"~":")"} {
    append_number(opening_, tag, 8);
    closing_.assign(size - opening_.size() - digits - 2, 'x');
    closing_ += R"("})";
  }

  std::size_t size() const { return opening_.size() + digits + closing_.size(); }

  void append(std::string& out, std::uint64_t number) const {
    out += opening_;
    append_number(out, number, digits);
    out += closing_;
  }

  /// Looks for a payload of this run in `envelope`, checks each byte of it and sets `number`.
  Found find(std::string_view envelope, std::uint64_t& number) const {
    constexpr std::size_t lead = 2;  // What comes before the tilde.
    std::size_t at = lead - 1;
    do {
      at = envelope.find('~', at + 1);
      if (at == std::string_view::npos || envelope.size() - (at - lead) < opening_size) {
        return Found::nothing;
      }
    } while (std::memcmp(&envelope[at - lead], opening_.data(), opening_size) != 0);

    const std::string_view rest = envelope.substr(at - lead + opening_size);
    if (rest.size() < digits || !rest.substr(digits).starts_with(closing_)) return Found::damaged;
    std::uint64_t value = 0;
    unsigned all_digits = 0;
#pragma GCC unroll 10
    for (std::size_t i = 0; i < digits; ++i) {
      const auto digit = static_cast<unsigned>(rest[i] - 'a');
      all_digits |= digit;
      value |= std::uint64_t{digit} << 4 * (digits - 1 - i);
    }
    number = value;
    return all_digits < 16 ? Found::intact : Found::damaged;
  }

 private:
  static constexpr std::size_t opening_size = 14;  // A constant, so that comparing is no call.
  static constexpr std::size_t digits = 10;

  static void append_number(std::string& out, std::uint64_t number, std::size_t width) {
    while (width-- > 0) out += static_cast<char>('a' + (number >> (4 * width) & 15));
  }

  std::string opening_;
  std::string closing_;
};

}  // namespace gyre::load
