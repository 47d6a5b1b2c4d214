#include "proto/json_reader.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>

#include "util/utf8.hpp"

namespace gyre::proto {
namespace {

constexpr std::string_view escape_letters = "\"\\/bfnrt";
constexpr std::string_view escape_meanings = "\"\\/\b\f\n\r\t";
constexpr std::size_t unicode_escape_size = 6;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_whitespace(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

/// The first quote, backslash or control character at or after `position`, else the end.
std::size_t end_of_plain_text(std::string_view text, std::size_t position) {
  if constexpr (std::endian::native == std::endian::little) {
    // Tests eight bytes at a time. The subtraction's borrow can flag a byte wrongly, but only after
    // one that is flagged rightly.
    constexpr std::uint64_t ones = 0x0101'0101'0101'0101;
    const auto bytes_below = [](std::uint64_t word, std::uint64_t limit) {
      return (word - ones * limit) & ~word & ones * 0x80;
    };
    for (std::uint64_t word = 0; position + sizeof word <= text.size(); position += sizeof word) {
      std::memcpy(&word, text.data() + position, sizeof word);
      const std::uint64_t found = bytes_below(word ^ ones * '"', 1) |
                                  bytes_below(word ^ ones * '\\', 1) | bytes_below(word, ' ');
      if (found != 0) return position + static_cast<std::size_t>(std::countr_zero(found)) / 8;
    }
  }
  for (; position < text.size(); ++position) {
    const auto c = static_cast<unsigned char>(text[position]);
    if (c == '"' || c == '\\' || c < ' ') break;
  }
  return position;
}

/// The UTF-16 unit, if `text` starts with \uXXXX.
std::optional<char32_t> unicode_escape(std::string_view text) {
  if (text.size() < unicode_escape_size || !text.starts_with("\\u")) return std::nullopt;
  std::uint16_t unit = 0;
  const char* const end = text.data() + unicode_escape_size;
  if (std::from_chars(text.data() + 2, end, unit, 16).ptr != end) return std::nullopt;
  return unit;
}

/// Consumes one \uXXXX, or the two of a surrogate pair.
char32_t take_code_point(std::string_view& text) {
  const char32_t first = *unicode_escape(text);
  text.remove_prefix(unicode_escape_size);
  if (first < 0xD800 || first > 0xDFFF) return first;

  const char32_t second = unicode_escape(text).value_or(0);
  if (first > 0xDBFF || second < 0xDC00 || second > 0xDFFF) return U'\uFFFD';
  text.remove_prefix(unicode_escape_size);
  return 0x10000 + ((first - 0xD800) << 10) + (second - 0xDC00);
}

/// `text` has passed scan_string().
void unescape(std::string_view text, std::string& out) {
  out.clear();
  for (;;) {
    const std::size_t backslash = text.find('\\');
    out += text.substr(0, backslash);
    if (backslash == std::string_view::npos) return;
    text.remove_prefix(backslash);
    if (text[1] == 'u') {
      append_utf8(take_code_point(text), out);
    } else {
      out += escape_meanings[escape_letters.find(text[1])];
      text.remove_prefix(2);
    }
  }
}

}  // namespace

// Tokens.

inline char JsonReader::next_token() {
  while (is_whitespace(current())) ++position_;
  return current();
}

inline bool JsonReader::take(char token) {
  if (next_token() != token) return false;
  ++position_;
  return true;
}

inline bool JsonReader::take_word(std::string_view word) {
  if (next_token() != word.front() || !input_.substr(position_).starts_with(word)) return false;
  position_ += word.size();
  return true;
}

inline bool JsonReader::scan_string(std::string_view& text, bool& escaped) {
  if (!take('"')) return fail("expected a string");
  const std::size_t start = position_;
  for (;;) {
    position_ = end_of_plain_text(input_, position_);
    if (current() == '"') break;
    if (position_ == input_.size()) return fail("unterminated string");
    if (current() != '\\') return fail("control character in a string");
    if (!scan_escape()) return false;
    escaped = true;
  }
  text = input_.substr(start, position_ - start);
  ++position_;
  return true;
}

bool JsonReader::scan_escape() {
  const std::string_view rest = input_.substr(position_);
  if (rest.size() >= 2 && escape_letters.find(rest[1]) != std::string_view::npos) {
    position_ += 2;
  } else if (unicode_escape(rest)) {
    position_ += unicode_escape_size;
  } else {
    return fail("invalid escape in a string");
  }
  return true;
}

inline bool JsonReader::scan_key(std::string_view& text, bool& escaped) {
  return scan_string(text, escaped) && (take(':') || fail("expected a colon"));
}

inline bool JsonReader::scan_digits() {
  if (!is_digit(current())) return fail("expected a digit");
  while (is_digit(current())) ++position_;
  return true;
}

bool JsonReader::scan_number(std::string_view& text) {
  if (next_token() != '-' && !is_digit(current())) return fail("expected a number");
  const std::size_t start = position_;
  const auto take_adjacent = [this](char c) {
    const bool found = current() == c;
    if (found) ++position_;
    return found;
  };

  take_adjacent('-');
  if (!take_adjacent('0')) {
    scan_digits();
  } else if (is_digit(current())) {
    fail("number with a leading zero");
  }
  if (take_adjacent('.')) scan_digits();
  if (take_adjacent('e') || take_adjacent('E')) {
    if (!take_adjacent('+')) take_adjacent('-');
    scan_digits();
  }
  text = input_.substr(start, position_ - start);
  return ok();
}

bool JsonReader::scan_scalar() {
  std::string_view text;
  bool escaped = false;
  const char first = next_token();
  if (first == '"') return scan_string(text, escaped);
  if (first == '-' || is_digit(first)) return scan_number(text);
  return take_word("true") || take_word("false") || take_word("null") || fail("expected a value");
}

// Structure.

JsonReader::Type JsonReader::peek() {
  switch (next_token()) {
    case '{':
      return Type::object;
    case '[':
      return Type::array;
    case '"':
      return Type::string;
    case 't':
    case 'f':
      return Type::boolean;
    case 'n':
      return Type::null;
    default:
      return current() == '-' || is_digit(current()) ? Type::number : Type::none;
  }
}

bool JsonReader::enter(char opener, std::string_view otherwise) {
  just_entered_ = take(opener);
  return just_entered_ || fail(otherwise);
}

bool JsonReader::enter_object() { return enter('{', "expected an object"); }

bool JsonReader::enter_array() { return enter('[', "expected an array"); }

inline bool JsonReader::next_item(char closer) {
  const bool first = just_entered_;
  just_entered_ = false;
  if (take(closer)) return false;
  if (first) return ok();
  return take(',') || fail("expected a comma or a closing bracket");
}

bool JsonReader::next_element() { return next_item(']'); }

bool JsonReader::next_key() {
  bool escaped = false;
  if (!next_item('}') || !scan_key(key_, escaped)) return false;
  if (escaped) {
    unescape(key_, unescaped_key_);
    key_ = unescaped_key_;
  }
  return true;
}

bool JsonReader::key_folds_to(std::string_view name) const {
  return std::ranges::equal(key_, name, [](char given, char lower) {
    return (given >= 'A' && given <= 'Z' ? given - 'A' + 'a' : given) == lower;
  });
}

bool JsonReader::skip() {
  std::string closers;  // One for each container that is open.
  do {
    const char first = next_token();
    if (first == '{' || first == '[') {
      if (closers.size() == max_depth) return fail("nested too deeply");
      closers += first == '{' ? '}' : ']';
      ++position_;
      just_entered_ = true;
    } else {
      scan_scalar();
    }

    while (!closers.empty() && !next_item(closers.back())) closers.pop_back();
    if (closers.ends_with('}')) {
      std::string_view key;
      bool escaped = false;
      scan_key(key, escaped);
    }
  } while (!closers.empty());
  return ok();
}

bool JsonReader::skip_null() { return take_word("null"); }

bool JsonReader::at_end() {
  next_token();
  return position_ == input_.size() && ok();
}

bool JsonReader::finish() { return at_end() || fail("text after the value"); }

bool JsonReader::fail(std::string_view cause) {
  if (ok()) error_ = {cause, position_};
  // With nothing left to read, every later call fails by itself.
  input_ = input_.substr(0, position_);
  return false;
}

// Values.

bool JsonReader::read(std::string& value) {
  std::string_view text;
  bool escaped = false;
  if (!scan_string(text, escaped)) return false;
  if (escaped) {
    unescape(text, value);
  } else {
    value = text;
  }
  return true;
}

bool JsonReader::read(bool& value) {
  const bool is_true = take_word("true");
  if (!is_true && !take_word("false")) return fail("expected true or false");
  value = is_true;
  return true;
}

bool JsonReader::read(double& value) {
  std::string_view text;
  if (!scan_number(text)) return false;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), value);
  return result.ec == std::errc{} || fail("number out of range");
}

bool JsonReader::read_integer(std::uint64_t max, bool is_signed, std::uint64_t& bits) {
  std::string_view text;
  if (!scan_number(text)) return false;
  const bool negative = text.starts_with('-');
  if (negative) text.remove_prefix(1);

  std::uint64_t magnitude = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), magnitude);
  if (end != text.data() + text.size()) return fail("expected an integer");
  const bool fits = negative ? is_signed && magnitude <= max + 1 : magnitude <= max;
  if (error != std::errc{} || !fits) return fail("integer out of range");
  bits = negative ? -magnitude : magnitude;
  return true;
}

bool JsonReader::read_raw(std::string_view& text) {
  next_token();
  const std::size_t start = position_;
  if (!skip()) return false;
  text = input_.substr(start, position_ - start);
  return true;
}

bool JsonReader::read_raw(std::string& text) {
  std::string_view view;
  if (!read_raw(view)) return false;
  text = view;
  return true;
}

bool is_json(std::string_view text) {
  JsonReader json{text};
  return json.skip() && json.at_end() && is_utf8(text);
}

std::optional<std::string> parse_json_string(std::string_view text) {
  JsonReader json{text};
  std::string content;
  if (!json.read(content) || !json.at_end()) return std::nullopt;
  return content;
}

}  // namespace gyre::proto
