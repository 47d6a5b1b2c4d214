#pragma once

#include <concepts>
#include <utility>

#include "proto/codec.hpp"
#include "proto/json_reader.hpp"
#include "proto/json_writer.hpp"
#include "proto/schema.hpp"

// The JSON encoding of whatever schema.hpp describes: one overload for each kind of value.
// Private to proto/.

namespace gyre::proto {

class JsonEncoder {
 public:
  explicit JsonEncoder(std::string& out) : json_{out} {}

  /// False if a payload was not JSON; what was written is then of no use.
  bool ok() const { return ok_; }

  template <class Message>
  void write(const Message& message) {
    json_.begin_object();
    std::apply([&](const auto&... field) { (write_field(field, field.find(message)), ...); },
               schema::fields<Message>);
    json_.end_object();
  }

 private:
  template <class Value>
  void write_field(const auto& field, const Value* value) {
    if (!value || (schema::is_zero(*value) && field.mark != schema::Mark::always)) return;
    if constexpr (std::same_as<Value, Raw>) {
      if (schema::is_payload(field.mark)) {
        ok_ = ok_ && (json_.raw_member(field.name, *value) || field.mark == schema::Mark::info);
        return;
      }
    }
    json_.key(field.name);
    write(*value);
  }

  void write(bool value) { json_.boolean(value); }
  void write(const std::integral auto& value) { json_.number(value); }
  void write(const std::string& text) { json_.string(text); }
  void write(const SharedPublication& publication) { write(*publication); }

  template <class Message>
  void write(const std::optional<Message>& message) {
    write(*message);
  }

  template <class Value>
  void write(const std::vector<Value>& list) {
    json_.begin_array();
    for (const Value& value : list) write(value);
    json_.end_array();
  }

  template <class Value>
  void write(const std::map<std::string, Value>& map) {
    json_.begin_object();
    for (const auto& [key, value] : map) {
      json_.key(key);
      write(value);
    }
    json_.end_object();
  }

  JsonWriter json_;
  bool ok_ = true;
};

/// Errors are left in the reader. Outside payloads, null stands for a value that is not there.
class JsonDecoder {
 public:
  explicit JsonDecoder(JsonReader& json) : json_{json} {}

  template <class Message>
  void read(Message& message) {
    if (json_.skip_null()) return;
    if (++depth_ > max_message_depth) json_.fail("messages nested too deeply");
    json_.enter_object();
    while (json_.next_key()) {
      const bool known = schema::any_field<Message>([&](const auto& field) {
        if (!json_.key_is(field.name)) return false;
        read_field(field, message);
        return true;
      });
      if (!known) json_.skip();
    }
    --depth_;
  }

 private:
  void read_field(const auto& field, auto& message) {
    field.clear(message);  // Of a repeated key, only the last counts.
    if constexpr (std::same_as<decltype(field.make(message)), Raw&>) {
      if (schema::is_payload(field.mark)) {
        json_.read_raw(field.make(message));
        return;
      }
    }
    if (!json_.skip_null()) read(field.make(message));
  }

  void read(std::integral auto& value) { json_.read(value); }
  void read(std::string& text) { json_.read(text); }

  void read(SharedPublication& shared) {
    auto publication = std::make_shared<Publication>();
    read(*publication);
    shared = std::move(publication);
  }

  template <class Message>
  void read(std::optional<Message>& message) {
    read(message.emplace());
  }

  template <class Value>
  void read(std::vector<Value>& list) {
    json_.enter_array();
    while (json_.next_element()) {
      if (!json_.skip_null()) read(list.emplace_back());
    }
  }

  /// Here null becomes an empty element, which is invalid. Leaving it out would change what a
  /// filter matches, or which keys a signature covers.
  template <class Value>
    requires std::is_same_v<Value, FilterNode> || std::is_same_v<Value, TrackBatch> ||
             std::is_same_v<Value, KeyedItem>
  void read(std::vector<Value>& list) {
    json_.enter_array();
    while (json_.next_element()) read(list.emplace_back());
  }

  template <class Value>
  void read(std::map<std::string, Value>& map) {
    json_.enter_object();
    while (json_.next_key()) {
      std::string key{json_.key()};
      map.erase(key);
      if (!json_.skip_null()) read(map[std::move(key)]);
    }
  }

  JsonReader& json_;
  int depth_ = 0;
};

}  // namespace gyre::proto
