#include "server/engine/redis/resp.hpp"

#include <hiredis/hiredis.h>

#include <array>
#include <charconv>
#include <new>

namespace gyre::redis {
namespace {

constexpr std::size_t kLineBytes = 24;  // Enough for a type byte, any number and CRLF.

// Up to this size the reader reuses its buffer instead of allocating one for every read.
constexpr std::size_t kKeptReaderBytes = std::size_t{128} << 10;

void append_length(std::string& out, char mark, std::size_t length) {
  std::array<char, kLineBytes> line{mark};
  char* end = std::to_chars(line.begin() + 1, line.end(), length).ptr;
  out.append(line.data(), end).append("\r\n");
}

// hiredis allocates for an array's announced length before any item has arrived, so limit that.
void bound_arrays(redisReader& reader) {
  constexpr std::size_t kMaxItems = std::size_t{1} << 24;
  static const redisReplyObjectFunctions usual = *reader.fn;
  static redisReplyObjectFunctions bounded = [] {
    redisReplyObjectFunctions functions = usual;
    // The count's type differs between versions of hiredis.
    functions.createArray = [](const redisReadTask* task, auto count) -> void* {
      return static_cast<std::size_t>(count) > kMaxItems ? nullptr : usual.createArray(task, count);
    };
    return functions;
  }();
  reader.fn = &bounded;
}

}  // namespace

void Arguments::add(std::initializer_list<std::string_view> arguments) {
  std::size_t size = bytes_.size();
  for (const std::string_view argument : arguments) size += kLineBytes + argument.size();
  bytes_.reserve(size);
  for (const std::string_view argument : arguments) add(argument);
}

void Arguments::add(std::string_view argument) {
  ++count_;
  append_length(bytes_, '$', argument.size());
  bytes_.append(argument).append("\r\n");
}

void append_command(std::string& out, Command command) {
  std::size_t count = 0;
  for (const Arguments& part : command) count += part.count();
  append_length(out, '*', count);
  for (const Arguments& part : command) out.append(part.bytes());
}

bool Value::is_error() const { return value_ != nullptr && value_->type == REDIS_REPLY_ERROR; }

bool Value::is_nil() const { return value_ == nullptr || value_->type == REDIS_REPLY_NIL; }

// hiredis zeroes the members that a reply's type does not use.

std::string_view Value::text() const {
  return value_ != nullptr ? std::string_view{value_->str, value_->len} : std::string_view{};
}

std::int64_t Value::integer() const { return value_ != nullptr ? value_->integer : 0; }

std::size_t Value::size() const { return value_ != nullptr ? value_->elements : 0; }

Value Value::operator[](std::size_t index) const {
  return Value{index < size() ? value_->element[index] : nullptr};
}

Reply::Reply(redisReply* reply) : Value{reply}, owned_{reply, freeReplyObject} {}

ReplyReader::ReplyReader() : reader_{redisReaderCreate(), redisReaderFree} {
  if (!reader_) throw std::bad_alloc{};
  reader_->maxbuf = kKeptReaderBytes;
  bound_arrays(*reader_);
}

// A failure is kept in the reader, and next() reports it.
void ReplyReader::feed(std::string_view bytes) {
  redisReaderFeed(reader_.get(), bytes.data(), bytes.size());
}

EngineResult<std::optional<Reply>> ReplyReader::next() {
  void* reply = nullptr;
  if (redisReaderGetReply(reader_.get(), &reply) != REDIS_OK) {
    if (reader_->err == REDIS_ERR_OOM) {
      return EngineError{"the answer has over 16,777,216 items, or more than memory holds"};
    }
    return EngineError{std::string{"the answer is not Redis's ("} + reader_->errstr + ')'};
  }
  if (reply == nullptr) return std::optional<Reply>{};
  return std::optional{Reply{static_cast<redisReply*>(reply)}};
}

std::string_view error_code(const Value& reply) {
  return reply.is_error() ? reply.text().substr(0, reply.text().find(' ')) : std::string_view{};
}

std::int64_t leading_number(std::string_view text) {
  std::int64_t number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return number;
}

std::string_view info_field(std::string_view info, std::string_view name) {
  const std::string label = '\n' + std::string{name} + ':';
  const std::size_t start = info.find(label);
  if (start == std::string_view::npos) return {};
  info.remove_prefix(start + label.size());
  return info.substr(0, info.find('\r'));
}

}  // namespace gyre::redis
