#include "server/runtime/random.hpp"

#include <array>
#include <stdexcept>
#include <string_view>

#include <openssl/rand.h>

namespace gyre {
namespace {

// A call to OpenSSL costs about a microsecond whatever its length, so bytes are fetched in bulk.
unsigned char random_byte() {
  thread_local std::array<unsigned char, 512> pool;
  thread_local std::size_t left = 0;
  if (left == 0) {
    if (RAND_bytes(pool.data(), static_cast<int>(pool.size())) != 1) {
      throw std::runtime_error{"the system has no source of random numbers"};
    }
    left = pool.size();
  }
  return pool[--left];
}

}  // namespace

std::string random_uuid() {
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string uuid = "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx";
  for (char& c : uuid) {
    if (c == 'x') c = kHex[random_byte() % 16];
    if (c == 'y') c = kHex[8 + random_byte() % 4];
  }
  return uuid;
}

std::string random_letters(std::size_t length) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  std::string text;
  while (text.size() < length) {
    if (const std::size_t pick = random_byte() % 64; pick < kLetters.size()) text += kLetters[pick];
  }
  return text;
}

std::uint64_t random_number() {
  std::uint64_t number = 0;
  for (std::size_t i = 0; i < sizeof number; ++i) number = number << 8 | random_byte();
  return number;
}

}  // namespace gyre
