#pragma once

#include <cstddef>
#include <random>
#include <string>

#include "server/transport/deflate.hpp"

namespace gyre::testing {

/// Text that compresses about as well as JSON does.
inline std::string prose(std::size_t size, unsigned seed = 1) {
  std::minstd_rand random{seed};
  std::string text;
  while (text.size() < size) text += R"({"price":)" + std::to_string(random() % 100) + "},";
  return text.substr(0, size);
}

/// Bytes that do not compress.
inline std::string noise(std::size_t size) {
  std::minstd_rand random{1};
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random() >> 8);
  return bytes;
}

/// The payload of a compressed message that holds `bytes` in one stored block.
inline std::string stored(const std::string& bytes) { return stored_block(bytes) + '\0'; }

}  // namespace gyre::testing
