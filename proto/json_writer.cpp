#include "proto/json_writer.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "proto/json_reader.hpp"
#include "util/utf8.hpp"

namespace gyre::proto {
namespace {

constexpr std::string_view line_separator = "\xE2\x80\xA8";
constexpr std::string_view paragraph_separator = "\xE2\x80\xA9";

/// The bytes that stand for themselves in a string, whatever follows them.
constexpr auto plain_bytes = [] {
  std::array<bool, 256> plain{};
  std::fill(plain.begin() + ' ', plain.begin() + 0x80, true);
  for (const unsigned char c : std::string_view{"\"\\<>&"}) plain[c] = false;
  return plain;
}();

/// Copies the plain bytes that `text` starts with, and consumes them.
void copy_plain(std::string_view& text, std::string& out) {
  std::size_t size = 0;
  while (size < text.size() && plain_bytes[static_cast<unsigned char>(text[size])]) ++size;
  out += text.substr(0, size);
  text.remove_prefix(size);
}

void append_ascii_escape(char c, std::string& out) {
  constexpr std::string_view meanings = "\"\\\n\r\t";
  constexpr std::string_view letters = "\"\\nrt";
  constexpr std::string_view hex = "0123456789abcdef";
  if (const std::size_t index = meanings.find(c); index != std::string_view::npos) {
    out += {'\\', letters[index]};
  } else {
    out += {'\\', 'u', '0', '0', hex[c >> 4], hex[c & 15]};
  }
}

/// Writes the character that `text` starts with, which is not a plain byte, and consumes it.
void copy_special(std::string_view& text, std::string& out) {
  const std::string_view character = text.substr(0, utf8_character_size(text));
  if (character.empty()) {
    out += "\\ufffd";
  } else if (character.size() == 1) {
    append_ascii_escape(character.front(), out);
  } else if (character == line_separator) {
    out += "\\u2028";
  } else if (character == paragraph_separator) {
    out += "\\u2029";
  } else {
    out += character;
  }
  text.remove_prefix(std::max<std::size_t>(character.size(), 1));
}

/// Copies the valid string that `json` starts with, keeping its own escapes, and consumes it.
void copy_string_token(std::string_view& json, std::string& out) {
  const auto copy = [&](std::size_t size) {
    out += json.substr(0, size);
    json.remove_prefix(size);
  };
  copy(1);
  for (copy_plain(json, out); json.front() != '"'; copy_plain(json, out)) {
    if (json.front() == '\\') {
      copy(2);
    } else {
      copy_special(json, out);
    }
  }
  copy(1);
}

template <class Number>
void append_number(Number value, std::string& out) {
  std::array<char, 32> text;  // The longest, a double, takes 24.
  out.append(text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr);
}

bool is_line_end(char c) { return c == '\n' || c == '\r'; }

}  // namespace

std::string& JsonWriter::begin_value() {
  if (needs_comma_) out_ += ',';
  needs_comma_ = true;
  return out_;
}

JsonWriter& JsonWriter::open(char bracket) {
  begin_value() += bracket;
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::close(char bracket) {
  out_ += bracket;
  needs_comma_ = true;
  return *this;
}

JsonWriter& JsonWriter::key(std::string_view name) {
  string(name);
  out_ += ':';
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::string(std::string_view text) {
  begin_value() += '"';
  for (copy_plain(text, out_); !text.empty(); copy_plain(text, out_)) copy_special(text, out_);
  out_ += '"';
  return *this;
}

JsonWriter& JsonWriter::boolean(bool value) {
  begin_value() += value ? "true" : "false";
  return *this;
}

JsonWriter& JsonWriter::null() {
  begin_value() += "null";
  return *this;
}

JsonWriter& JsonWriter::signed_number(std::int64_t value) {
  append_number(value, begin_value());
  return *this;
}

JsonWriter& JsonWriter::unsigned_number(std::uint64_t value) {
  append_number(value, begin_value());
  return *this;
}

JsonWriter& JsonWriter::number(double value) {
  if (!std::isfinite(value)) return null();
  append_number(value, begin_value());
  return *this;
}

bool JsonWriter::raw(std::string_view text) {
  if (!is_json(text)) return false;
  append_raw(text);
  return true;
}

bool JsonWriter::compact(std::string_view text) {
  if (!is_json(text)) return false;
  append_compact(text);
  return true;
}

bool JsonWriter::raw_member(std::string_view name, std::string_view text) {
  if (!is_json(text)) return false;
  key(name).append_raw(text);
  return true;
}

bool JsonWriter::compact_member(std::string_view name, std::string_view text) {
  if (!is_json(text)) return false;
  key(name).append_compact(text);
  return true;
}

void JsonWriter::append_raw(std::string_view json) {
  begin_value() += json;
  // Line ends are rare, and find() is much faster than a loop that looks for both.
  if (json.find('\n') != std::string_view::npos || json.find('\r') != std::string_view::npos) {
    const auto start = out_.end() - std::ssize(json);
    out_.erase(std::remove_if(start, out_.end(), is_line_end), out_.end());
  }
}

void JsonWriter::append_compact(std::string_view json) {
  begin_value();
  while (!json.empty()) {
    if (json.front() == '"') {
      copy_string_token(json, out_);
    } else {
      if (json.front() > ' ') out_ += json.front();
      json.remove_prefix(1);
    }
  }
}

std::optional<std::string> to_json_string(std::string_view bytes) {
  if (!is_utf8(bytes)) return std::nullopt;
  std::string text;
  JsonWriter{text}.string(bytes);
  return text;
}

}  // namespace gyre::proto
