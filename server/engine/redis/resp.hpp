#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "server/engine/engine.hpp"

struct redisReader;
struct redisReply;

// RESP2, the Redis protocol.

namespace gyre::redis {

/// Encoded arguments of a command. They may hold any bytes.
class Arguments {
 public:
  Arguments() = default;
  Arguments(std::initializer_list<std::string_view> arguments) { add(arguments); }

  void add(std::string_view argument);
  void add(std::initializer_list<std::string_view> arguments);

  std::size_t count() const { return count_; }
  std::string_view bytes() const { return bytes_; }

 private:
  std::size_t count_ = 0;
  std::string bytes_;
};

/// The parts of one command, in order. It borrows them.
using Command = std::initializer_list<std::reference_wrapper<const Arguments>>;

void append_command(std::string& out, Command command);

/// A view of a reply or a part of one. Reading it as the wrong type gives an empty text, zero or
/// nil, so a reply of an unexpected shape can be read without checks.
class Value {
 public:
  explicit Value(const redisReply* value = nullptr) : value_{value} {}

  bool is_error() const;
  bool is_nil() const;
  /// The text of a string, a status or an error.
  std::string_view text() const;
  std::int64_t integer() const;
  std::size_t size() const;
  Value operator[](std::size_t index) const;

 private:
  const redisReply* value_;
};

/// A whole reply. Copies share it.
class Reply : public Value {
 public:
  /// Takes ownership.
  explicit Reply(redisReply* reply);

 private:
  std::shared_ptr<redisReply> owned_;
};

class ReplyReader {
 public:
  ReplyReader();

  void feed(std::string_view bytes);
  /// Returns nothing until a whole reply has arrived. After an error the reader is unusable.
  EngineResult<std::optional<Reply>> next();

 private:
  std::unique_ptr<redisReader, void (*)(redisReader*)> reader_;
};

/// The first word of an error, such as "MOVED". Empty for any other reply.
std::string_view error_code(const Value& reply);

/// The number that `text` starts with, or 0.
std::int64_t leading_number(std::string_view text);

/// The value of a `name:value` line in the reply to INFO. Empty if there is none.
std::string_view info_field(std::string_view info, std::string_view name);

}  // namespace gyre::redis
