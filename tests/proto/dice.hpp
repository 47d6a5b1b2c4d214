#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <random>
#include <string>
#include <string_view>

#include <gtest/gtest.h>

namespace gyre::proto::testing {

/// Random inputs. A seed gives the same ones with every standard library.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_{seed} {}

  std::size_t below(std::size_t limit) { return engine_() % limit; }
  bool one_in(std::size_t chances) { return below(chances) == 0; }

  /// Every width is as likely as any other.
  std::uint64_t number() {
    const std::size_t shift = below(64);
    return engine_() >> shift;
  }

  std::string_view pick(std::initializer_list<std::string_view> choices) {
    return choices.begin()[below(choices.size())];
  }

  std::string bytes(std::size_t max_size) {
    std::string out(below(max_size + 1), '\0');
    for (char& byte : out) byte = static_cast<char>(below(256));
    return out;
  }

  /// Valid UTF-8, rich in what needs escaping and in characters that share some of their bytes.
  std::string text(std::size_t max_characters) {
    std::string out;
    for (std::size_t left = below(max_characters + 1); left > 0; --left) {
      out +=
          pick({"a",    "b",    "Z",       "7", " ", "\"", "\\", "/", "<",      "&",  "\n", "\r",
                "\x1F", "\x7F", {"\0", 1}, "é", "è", "ĩ",  "€",  "₭", "\u2028", "😀", "😁", "🐀"});
    }
    return out;
  }

  /// One JSON value, with spaces and tabs but no line ends within it.
  std::string json(int depth = 3) {
    if (depth == 0 || one_in(3)) {
      return std::string{pick({"null", "true", "false", "0", "-0", "1.0", "-12.5e+3", "1E-2",
                               "123456789012345678901234567890", R"("")", R"("é😀 <b>")",
                               R"("longer than one word of eight bytes")", R"("\"\\\/\b\f\n\r\t")",
                               R"("\u00e9\uD83D\ude00")"})};
    }
    const bool object = one_in(2);
    std::string out = object ? "{" : "[";
    for (std::size_t left = below(4); left > 0; --left) {
      out += pick({"", "", " ", "\t"});
      if (object) out += pick({R"("a":)", R"("b" : )", R"("":)", R"("\u0063":)"});
      out += json(depth - 1);
      if (left > 1) out += pick({",", " ,"});
    }
    return out + (object ? "}" : "]");
  }

  /// `input` with a few bytes overwritten, inserted, removed or repeated.
  std::string mutated(std::string input) {
    for (std::size_t left = 1 + below(2); left > 0; --left) {
      const std::size_t at = below(input.size() + 1);
      std::string replacement;
      if (one_in(2)) {
        replacement = pick({"", "{", "}", "[", "]", ",", ":", "\"", "\\", "-", ".", "e", "0", " "});
      } else if (one_in(2)) {
        replacement = input.substr(at / 2, below(8));
      } else {
        replacement = bytes(1);
      }
      input.replace(at, one_in(20) ? input.size() : below(3), replacement);
    }
    return input;
  }

 private:
  std::mt19937_64 engine_;
};

/// Checks the property with seed after seed, and stops at the first that fails, naming it.
void for_each_seed(int seeds, auto property) {
  for (int seed = 0; seed < seeds && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Dice dice{static_cast<std::uint64_t>(seed)};
    property(dice);
  }
}

}  // namespace gyre::proto::testing
