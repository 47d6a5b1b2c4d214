#include "proto/protobuf_wire.hpp"

#include <array>

#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

namespace gyre::proto {
namespace {

constexpr int type_bits = 3;
constexpr std::uint64_t max_field_number = (1U << 29) - 1;

}  // namespace

void ProtobufWriter::tag(std::uint32_t number, WireType type) {
  protozero::add_varint_to_buffer(&out_, number << type_bits | static_cast<std::uint32_t>(type));
}

void ProtobufWriter::varint_field(std::uint32_t number, std::uint64_t value) {
  tag(number, WireType::varint);
  protozero::add_varint_to_buffer(&out_, value);
}

void ProtobufWriter::bytes_field(std::uint32_t number, std::string_view bytes) {
  tag(number, WireType::delimited);
  protozero::add_varint_to_buffer(&out_, bytes.size());
  out_ += bytes;
}

std::size_t ProtobufWriter::begin_delimited() {
  out_ += '\0';  // Room for a length below 128; a longer one moves the content up.
  return out_.size();
}

std::size_t ProtobufWriter::begin_delimited_field(std::uint32_t number) {
  tag(number, WireType::delimited);
  return begin_delimited();
}

void ProtobufWriter::end_delimited(std::size_t start) {
  std::array<char, protozero::max_varint_length> length;
  const int size = protozero::add_varint_to_buffer(length.data(), out_.size() - start);
  out_.replace(start - 1, 1, length.data(), static_cast<std::size_t>(size));
}

bool ProtobufReader::next_field() {
  if (!ok() || position_ == end_) return false;
  const std::uint64_t tag = take_varint();
  const std::uint64_t number = tag >> type_bits;
  if (number == 0 || number > max_field_number) fail("invalid field number");
  number_ = static_cast<std::uint32_t>(number);
  type_ = static_cast<WireType>(tag & ((1U << type_bits) - 1));
  return ok();
}

std::uint64_t ProtobufReader::read_varint() {
  expect(WireType::varint);
  return take_varint();
}

std::string_view ProtobufReader::read_bytes() {
  expect(WireType::delimited);
  return take(take_varint());
}

void ProtobufReader::skip() {
  switch (type_) {
    case WireType::varint:
      take_varint();
      return;
    case WireType::fixed64:
      take(8);
      return;
    case WireType::delimited:
      take(take_varint());
      return;
    case WireType::fixed32:
      take(4);
      return;
  }
  fail("unknown wire type");
}

std::size_t ProtobufReader::enter() {
  const std::size_t outer_end = end_;
  const std::size_t size = read_bytes().size();
  end_ = position_;
  position_ -= size;
  return outer_end;
}

void ProtobufReader::fail(std::string_view cause) {
  if (ok()) error_ = {cause, position_};
}

void ProtobufReader::expect(WireType type) {
  if (type_ != type) fail("wrong wire type for the field");
}

std::uint64_t ProtobufReader::take_varint() {
  try {
    const char* next = input_.data() + position_;
    const std::uint64_t value = protozero::decode_varint(&next, input_.data() + end_);
    position_ = static_cast<std::size_t>(next - input_.data());
    return value;
  } catch (const protozero::exception&) {
    fail("varint cut short or too long");
    return 0;
  }
}

std::string_view ProtobufReader::take(std::uint64_t size) {
  if (size > end_ - position_) {
    fail("length runs past the end");
    return {};
  }
  const std::string_view bytes = input_.substr(position_, size);
  position_ += bytes.size();
  return bytes;
}

}  // namespace gyre::proto
