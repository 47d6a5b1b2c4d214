#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "proto/decode_error.hpp"

namespace gyre::proto {

/// Reads JSON (RFC 8259) value by value, checking all that it passes and building no tree.
///
///     JsonReader json{body};
///     json.enter_object();
///     while (json.next_key()) {
///       if (json.key_is("data")) json.read_raw(data);
///       else if (json.skip_null()) continue;
///       else if (json.key_is("channel")) json.read(channel);
///       else json.skip();
///     }
///     if (!json.finish()) return json.error();
///
/// After the first error every call does nothing and returns false, so one check at the end is
/// enough. After each next_key() or next_element(), read or skip exactly one value. Values may
/// follow one another at the top level. Invalid UTF-8 within strings is passed through.
///
/// It is written here because a payload needs both its exact bytes and a full check. Boost.JSON's
/// events carry no positions, and it refuses the lone surrogates that JavaScript writes. simdjson
/// either refuses big numbers (DOM) or accepts `[1,tru]` (On-Demand).
///
/// Ownership: borrows the input.
class JsonReader {
 public:
  enum class Type { none, object, array, string, number, boolean, null };

  /// How deep a skipped or raw value may nest. Depth costs a byte a level, and no stack.
  static constexpr std::size_t max_depth = 10'000;

  explicit JsonReader(std::string_view input) : input_{input} {}

  /// The type of the next value, judged by its first character. It is `none` at the end, after an
  /// error, or if no value starts there.
  Type peek();

  bool enter_object();
  /// Moves to the next member's value, or leaves the object and returns false.
  bool next_key();
  /// The latest key, unescaped. Valid until the next next_key(), a nested object's included.
  std::string_view key() const { return key_; }
  /// Whether key() is `name`, in any ASCII letter case. `name` is in lower case.
  bool key_is(std::string_view name) const {
    return key_.size() == name.size() && (key_ == name || key_folds_to(name));
  }

  bool enter_array();
  /// Moves to the next element, or leaves the array and returns false.
  bool next_element();

  // Each of these fails on a value of another type, null included.

  /// Unescapes. An escaped surrogate without its partner becomes U+FFFD.
  bool read(std::string& value);
  bool read(bool& value);
  /// Fails on a number that a double is too small or too large for.
  bool read(double& value);
  /// Fails on a fraction, an exponent, or a number that does not fit.
  template <std::integral Integer>
  bool read(Integer& value) {
    using Limits = std::numeric_limits<Integer>;
    std::uint64_t bits = 0;
    if (!read_integer(Limits::max(), Limits::is_signed, bits)) return false;
    value = static_cast<Integer>(bits);
    return true;
  }

  /// The exact text of any value, without the whitespace around it.
  bool read_raw(std::string_view& text);
  bool read_raw(std::string& text);

  /// Skips a value of any type.
  bool skip();
  /// Skips a value whose end the caller has already found, without checking it.
  void skip_unchecked_to(std::size_t end) { position_ = end < input_.size() ? end : input_.size(); }
  /// Skips the next value if it is null, and returns whether it was.
  bool skip_null();

  /// Whether only whitespace is left and there has been no error.
  bool at_end();
  /// The same, but anything left is an error.
  bool finish();

  /// Records an error at the current position, unless there is one. `cause` must outlive error().
  /// Returns false.
  bool fail(std::string_view cause);

  bool ok() const { return error_.cause.empty(); }
  const DecodeError& error() const { return error_; }
  std::size_t offset() const { return position_; }

 private:
  char current() const { return position_ < input_.size() ? input_[position_] : '\0'; }
  char next_token();
  bool take(char token);
  bool take_word(std::string_view word);
  bool enter(char opener, std::string_view otherwise);
  bool next_item(char closer);
  bool key_folds_to(std::string_view name) const;
  bool read_integer(std::uint64_t max, bool is_signed, std::uint64_t& bits);
  bool scan_key(std::string_view& text, bool& escaped);
  bool scan_string(std::string_view& text, bool& escaped);
  bool scan_escape();
  bool scan_number(std::string_view& text);
  bool scan_digits();
  bool scan_scalar();

  std::string_view input_;
  std::size_t position_ = 0;
  bool just_entered_ = false;  // No comma is expected before the next item.
  std::string_view key_;       // Into the input, or into unescaped_key_.
  std::string unescaped_key_;
  DecodeError error_;
};

/// Whether `text` is exactly one JSON value, in valid UTF-8. Whitespace may surround it.
[[nodiscard]] bool is_json(std::string_view text);

/// The content of `text`, if that is exactly one JSON string.
[[nodiscard]] std::optional<std::string> parse_json_string(std::string_view text);

}  // namespace gyre::proto
