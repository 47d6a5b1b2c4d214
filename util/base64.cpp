#include "util/base64.hpp"

#include <cstdint>

#include "proto/alphabet.hpp"

namespace gyre {
namespace {

constexpr proto::Alphabet standard{
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"};
constexpr proto::Alphabet url{"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"};

std::string encode_unpadded(const proto::Alphabet& alphabet, std::string_view bytes) {
  std::string text;
  text.reserve((bytes.size() + 2) / 3 * 4);
  std::uint32_t bits = 0;
  int pending = 0;
  for (const char byte : bytes) {
    bits = bits << 8 | static_cast<unsigned char>(byte);
    for (pending += 8; pending >= 6; pending -= 6) text += alphabet.digit(bits >> (pending - 6));
  }
  if (pending > 0) text += alphabet.digit(bits << (6 - pending));
  return text;
}

std::optional<std::string> decode_unpadded(const proto::Alphabet& alphabet, std::string_view text) {
  std::string bytes;
  bytes.reserve(text.size() * 3 / 4);
  std::uint32_t bits = 0;
  int pending = 0;
  for (const char digit : text) {
    if (!alphabet.contains(digit)) return std::nullopt;
    bits = bits << 6 | alphabet.value(digit);
    pending += 6;
    if (pending >= 8) {
      pending -= 8;
      bytes += static_cast<char>(bits >> pending);
    }
  }
  const bool spare_digit = pending == 6;
  const bool spare_bits_set = (bits & ((1U << pending) - 1)) != 0;
  if (spare_digit || spare_bits_set) return std::nullopt;
  return bytes;
}

}  // namespace

std::string base64_encode(std::string_view bytes) {
  std::string text = encode_unpadded(standard, bytes);
  while (text.size() % 4 != 0) text += '=';
  return text;
}

std::optional<std::string> base64_decode(std::string_view text) {
  if (text.size() % 4 != 0) return std::nullopt;
  text.remove_suffix(text.ends_with("==") ? 2 : text.ends_with('=') ? 1 : 0);
  return decode_unpadded(standard, text);
}

std::string base64url_encode(std::string_view bytes) { return encode_unpadded(url, bytes); }

std::optional<std::string> base64url_decode(std::string_view text) {
  return decode_unpadded(url, text);
}

}  // namespace gyre
