#pragma once

#include <concepts>
#include <utility>

#include "proto/codec.hpp"
#include "proto/protobuf_wire.hpp"
#include "proto/schema.hpp"
#include "util/utf8.hpp"

// The Protobuf encoding of whatever schema.hpp describes: one overload for each kind of value.
// Outside proto/, only the messages between nodes use it, with a schema of their own.

namespace gyre::proto {

// A map travels as a list of messages with these two fields.
inline constexpr std::uint32_t map_key_number = 1;
inline constexpr std::uint32_t map_value_number = 2;

class ProtobufEncoder {
 public:
  /// What to do with a string that is not UTF-8. Most Protobuf libraries refuse a whole message for
  /// one, so a user with such a name would otherwise break every client that hears of them.
  enum class InvalidUtf8 { keep, replace };

  explicit ProtobufEncoder(ProtobufWriter& wire, InvalidUtf8 invalid_utf8 = InvalidUtf8::keep)
      : wire_{wire}, invalid_utf8_{invalid_utf8} {}

  template <class Message>
  void write_fields(const Message& message) {
    std::apply([&](const auto&... field) { (write_field(field, field.find(message)), ...); },
               schema::fields<Message>);
  }

  /// One entry of the map in field `number`.
  void write_entry(std::uint32_t number, const std::string& key, const auto& value) {
    const std::size_t start = wire_.begin_delimited_field(number);
    write(map_key_number, key);
    write(map_value_number, value);
    wire_.end_delimited(start);
  }

 private:
  template <class Value>
  void write_field(const auto& field, const Value* value) {
    if (!value || schema::is_zero(*value)) return;
    if constexpr (std::same_as<Value, Raw>) {
      if (schema::is_payload(field.mark)) return wire_.bytes_field(field.number, *value);
    }
    write(field.number, *value);
  }

  template <class Message>
  void write(std::uint32_t number, const Message& message) {
    const std::size_t start = wire_.begin_delimited_field(number);
    write_fields(message);
    wire_.end_delimited(start);
  }

  /// The cast extends the sign, as Protobuf wants even of an int32.
  void write(std::uint32_t number, const std::integral auto& value) {
    wire_.varint_field(number, static_cast<std::uint64_t>(value));
  }

  void write(std::uint32_t number, const std::string& text) {
    if (invalid_utf8_ == InvalidUtf8::keep || is_utf8(text)) return wire_.bytes_field(number, text);
    wire_.bytes_field(number, replace_invalid_utf8(text));
  }

  void write(std::uint32_t number, const SharedPublication& shared) { write(number, *shared); }

  template <class Message>
  void write(std::uint32_t number, const std::optional<Message>& message) {
    write(number, *message);
  }

  template <class Value>
  void write(std::uint32_t number, const std::vector<Value>& list) {
    for (const Value& value : list) write(number, value);
  }

  template <class Value>
  void write(std::uint32_t number, const std::map<std::string, Value>& map) {
    for (const auto& [key, value] : map) write_entry(number, key, value);
  }

  ProtobufWriter& wire_;
  const InvalidUtf8 invalid_utf8_;
};

/// Errors are left in the reader. A field that comes again replaces a scalar, extends a list or a
/// map, and merges into a message, except a publication, which is immutable once read.
class ProtobufDecoder {
 public:
  explicit ProtobufDecoder(ProtobufReader& wire) : wire_{wire} {}

  template <class Message>
  void read_fields(Message& message) {
    if (++depth_ > max_message_depth) wire_.fail("messages nested too deeply");
    while (wire_.next_field()) {
      const bool known = schema::any_field<Message>([&](const auto& field) {
        if (field.number != wire_.number()) return false;
        read(field.make(message));
        return true;
      });
      if (!known) wire_.skip();
    }
    --depth_;
  }

  /// Reads a message that follows its length.
  template <class Message>
  void read(Message& message) {
    const std::size_t outer_end = wire_.enter();
    read_fields(message);
    wire_.leave(outer_end);
  }

 private:
  template <std::integral Integer>
  void read(Integer& value) {
    value = static_cast<Integer>(wire_.read_varint());
  }

  void read(std::string& bytes) { bytes = wire_.read_bytes(); }

  void read(SharedPublication& shared) {
    auto publication = std::make_shared<Publication>();
    read(*publication);
    shared = std::move(publication);
  }

  template <class Message>
  void read(std::optional<Message>& message) {
    read(message ? *message : message.emplace());
  }

  template <class Value>
  void read(std::vector<Value>& list) {
    read(list.emplace_back());
  }

  template <class Value>
  void read(std::map<std::string, Value>& map) {
    std::string key;
    Value value;
    const std::size_t outer_end = wire_.enter();
    while (wire_.next_field()) {
      if (wire_.number() == map_key_number) {
        read(key);
      } else if (wire_.number() == map_value_number) {
        read(value);
      } else {
        wire_.skip();
      }
    }
    wire_.leave(outer_end);
    map.insert_or_assign(std::move(key), std::move(value));
  }

  ProtobufReader& wire_;
  int depth_ = 0;
};

}  // namespace gyre::proto
