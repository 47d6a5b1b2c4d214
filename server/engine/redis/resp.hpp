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

// Redis's protocol, version 2.

namespace gyre::redis {

/// Some arguments of a command, encoded. They may hold any bytes.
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

/// A reply, or a part of one, which it borrows. Asked for what it is not, it gives nothing: an
/// empty text, zero, or a nil. So a reply of the wrong shape can be read without a check.
class Value {
 public:
  explicit Value(const redisReply* value = nullptr) : value_{value} {}

  bool is_error() const;
  bool is_nil() const;
  /// Of a string, a status or an error.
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
  /// Takes it over.
  explicit Reply(redisReply* reply);

 private:
  std::shared_ptr<redisReply> owned_;
};

class ReplyReader {
 public:
  ReplyReader();

  void feed(std::string_view bytes);
  /// Nothing until a whole reply has come. After an error the stream cannot be read on.
  EngineResult<std::optional<Reply>> next();

 private:
  std::unique_ptr<redisReader, void (*)(redisReader*)> reader_;
};

/// The first word of an error, such as "MOVED". Empty for any other reply.
std::string_view error_code(const Value& reply);

/// The number that `text` starts with, or 0.
std::int64_t number_in(std::string_view text);

/// The value of a `name:value` line in the answer to INFO, or nothing.
std::string_view info_field(std::string_view info, std::string_view name);

}  // namespace gyre::redis
