#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace gyre::proto {

/// Appends one JSON value to a string, placing the commas and colons and adding no whitespace.
/// What it writes is valid UTF-8 without line ends. The caller keeps the brackets balanced.
///
///     JsonWriter json{out};
///     json.begin_object().key("offset").number(7).key("epoch").string(epoch).end_object();
///
/// Ownership: borrows the string.
class JsonWriter {
 public:
  explicit JsonWriter(std::string& out) : out_{out} {}

  JsonWriter& begin_object() { return open('{'); }
  JsonWriter& end_object() { return close('}'); }
  JsonWriter& begin_array() { return open('['); }
  JsonWriter& end_array() { return close(']'); }

  /// Escaped like a string, so it may be anyone's text.
  JsonWriter& key(std::string_view name);

  /// Escapes what JSON requires, and also <, >, &, U+2028 and U+2029, so that the text is inert in
  /// a page or a script. Each byte of invalid UTF-8 becomes \ufffd.
  JsonWriter& string(std::string_view text);
  JsonWriter& boolean(bool value);
  JsonWriter& null();

  template <std::integral Integer>
  JsonWriter& number(Integer value) {
    if constexpr (std::is_signed_v<Integer>) {
      return signed_number(value);
    } else {
      return unsigned_number(value);
    }
  }
  /// The shortest text that reads back the same; null if it is not finite.
  JsonWriter& number(double value);

  // These two copy text that is already JSON. Unless is_json(text), they write nothing and return
  // false.

  /// Copies the text without its LF and CR bytes, which in valid JSON can only be whitespace.
  [[nodiscard]] bool raw(std::string_view text);
  /// Copies the text without the whitespace between tokens, and escapes <, >, &, U+2028 and U+2029.
  [[nodiscard]] bool compact(std::string_view text);

  // The same with a key before the value. If they return false, the key is not written either.

  [[nodiscard]] bool raw_member(std::string_view name, std::string_view text);
  [[nodiscard]] bool compact_member(std::string_view name, std::string_view text);

 private:
  void append_raw(std::string_view json);
  void append_compact(std::string_view json);
  JsonWriter& open(char bracket);
  JsonWriter& close(char bracket);
  JsonWriter& signed_number(std::int64_t value);
  JsonWriter& unsigned_number(std::uint64_t value);
  std::string& begin_value();

  std::string& out_;
  bool needs_comma_ = false;
};

/// A JSON string that holds exactly `bytes`, as JSON clients get the payloads of a subscription
/// with deltas. Nothing if the bytes are not valid UTF-8, since no JSON string holds those.
[[nodiscard]] std::optional<std::string> to_json_string(std::string_view bytes);

}  // namespace gyre::proto
