#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "proto/decode_error.hpp"

// Protobuf's framing of fields, below any schema. Private to proto/.

namespace gyre::proto {

enum class WireType : std::uint8_t { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };

/// Appends to a string that it borrows.
class ProtobufWriter {
 public:
  explicit ProtobufWriter(std::string& out) : out_{out} {}

  void varint_field(std::uint32_t number, std::uint64_t value);
  void bytes_field(std::uint32_t number, std::string_view bytes);

  /// A begin_ function returns the value to pass to end_delimited(), which puts the length before
  /// all that was written in between.
  std::size_t begin_delimited();
  std::size_t begin_delimited_field(std::uint32_t number);
  void end_delimited(std::size_t start);

 private:
  void tag(std::uint32_t number, WireType type);

  std::string& out_;
};

/// Walks the fields of a message and of those nested in it. It borrows the input. As in JsonReader,
/// the first error is kept, and makes next_field() return false.
///
/// Only varints are left to protozero. Its own reader cuts tags and lengths to 32 bits, and so
/// would take a length of 2^32 + 1 for 1.
class ProtobufReader {
 public:
  explicit ProtobufReader(std::string_view input) : input_{input}, end_{input.size()} {}

  /// Moves to the next field of the current message, whose value must then be read or skipped.
  bool next_field();
  std::uint32_t number() const { return number_; }

  // These fail if the field has another wire type.
  std::uint64_t read_varint();
  std::string_view read_bytes();
  void skip();

  /// Makes the field's value the current message, until leave() is given the result. Before the
  /// first field, enters the message that follows a length at the start of the input.
  std::size_t enter();
  void leave(std::size_t outer_end) { end_ = outer_end; }

  void fail(std::string_view cause);
  bool ok() const { return error_.cause.empty(); }
  const DecodeError& error() const { return error_; }
  std::size_t offset() const { return position_; }

 private:
  void expect(WireType type);
  std::uint64_t take_varint();
  std::string_view take(std::uint64_t size);

  std::string_view input_;
  std::size_t position_ = 0;
  std::size_t end_;  // Of the current message.
  std::uint32_t number_ = 0;
  WireType type_ = WireType::delimited;
  DecodeError error_;
};

}  // namespace gyre::proto
