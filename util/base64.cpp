#include "util/base64.hpp"

#include <algorithm>

#include <openssl/evp.h>

namespace gyre {
namespace {

/// Turns the standard alphabet into the URL alphabet, or back.
std::string swap_alphabet(std::string text) {
  for (char& c : text) c = c == '+' ? '-' : c == '-' ? '+' : c == '/' ? '_' : c == '_' ? '/' : c;
  return text;
}

}  // namespace

std::string base64_encode(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                  reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return text;
}

std::optional<std::string> base64_decode(std::string_view text) {
  if (text.size() % 4 != 0) return std::nullopt;
  std::string bytes(text.size() / 4 * 3, '\0');
  EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                  reinterpret_cast<const unsigned char*>(text.data()),
                  static_cast<int>(text.size()));
  if (text.ends_with('=')) bytes.pop_back();
  if (text.ends_with("==")) bytes.pop_back();
  // Encoding the result again rejects invalid text, and the variants that OpenSSL tolerates.
  if (base64_encode(bytes) != text) return std::nullopt;
  return bytes;
}

std::string base64url_encode(std::string_view bytes) {
  std::string text = swap_alphabet(base64_encode(bytes));
  text.resize(std::min(text.find('='), text.size()));
  return text;
}

std::optional<std::string> base64url_decode(std::string_view text) {
  if (text.ends_with('=')) return std::nullopt;
  return base64_decode(swap_alphabet(std::string{text}).append((4 - text.size() % 4) % 4, '='));
}

}  // namespace gyre
