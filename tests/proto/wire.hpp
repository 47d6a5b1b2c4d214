#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <gtest/gtest.h>

#include "proto/codec.hpp"

namespace gyre::proto::testing {

// Protobuf spelled out field by field, sharing nothing with the encoder under test.

inline std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value > 127; value /= 128) bytes += static_cast<char>(128 + value % 128);
  return bytes + static_cast<char>(value);
}

inline std::string sized(const std::string& bytes) { return varint(bytes.size()) + bytes; }

inline std::string num(std::uint64_t field, std::uint64_t value) {
  return varint(field * 8) + varint(value);
}

inline std::string len(std::uint64_t field, const std::string& bytes) {
  return varint(field * 8 + 2) + sized(bytes);
}

inline std::string entry(std::uint64_t field, const std::string& key, const std::string& value) {
  return len(field, len(1, key) + len(2, value));
}

inline SharedPublication shared(Publication publication) {
  return std::make_shared<const Publication>(std::move(publication));
}

std::string encoded(Format format, const auto& message) {
  std::string out;
  EXPECT_TRUE(encode(format, message, out));
  return out;
}

/// The message that is all of `input`.
template <class Message>
Message decoded(Format format, std::string_view input) {
  Message message;
  if constexpr (requires { decode(format, input, message); }) {
    const auto error = decode(format, input, message);
    EXPECT_FALSE(error) << error->describe() << " of " << input;
  } else {
    MessageReader<Message> reader{format, input};
    EXPECT_EQ(reader.next(message), ReadStatus::message)
        << reader.error().describe() << " of " << input;
    EXPECT_EQ(reader.rest(), "");
  }
  return message;
}

}  // namespace gyre::proto::testing
