// The whole input, as JSON and as Protobuf: commands, a connect request and an emulation request.

#include <nlohmann/json.hpp>

#include "proto/codec.hpp"
#include "proto/json_reader.hpp"
#include "proto/json_writer.hpp"
#include "tests/fuzz/targets.hpp"
#include "util/utf8.hpp"

namespace gyre::fuzz {
namespace {

void compare_with_nlohmann(std::string_view text) {
  using Json = nlohmann::json;
  const bool valid = proto::is_json(text);
  // It skips a byte order mark, and takes a zero byte for the end.
  if (text.starts_with('\xEF') || text.find('\0') != std::string_view::npos) {
    return require(!valid, "that is not JSON", text);
  }
  if (!valid) return require(!Json::accept(text), "what is refused is not JSON", text);

  Json value;
  try {
    value = Json::parse(text);
  } catch (const Json::out_of_range&) {
    return;  // The grammar has no largest number.
  } catch (const Json::parse_error& error) {
    const std::string_view cause = error.what();
    return require(cause.find("surrogate") != cause.npos, "what is accepted is JSON", cause);
  }
  if (value.is_string()) {
    require(proto::parse_json_string(text) == value.get<std::string>(), "a string reads alike");
  }
  std::string compact;
  require(proto::JsonWriter{compact}.compact(text) && Json::parse(compact) == value,
          "compacting keeps the value", compact);
}

template <class Message>
bool read_one(proto::Format format, std::string_view bytes, Message& message) {
  if constexpr (std::is_same_v<Message, proto::Command>) {
    proto::CommandReader reader{format, bytes};
    return reader.next(message) == proto::ReadStatus::message && reader.rest().empty();
  } else {
    return !proto::decode(format, bytes, message);
  }
}

// `exact` is false if the message may hold invalid UTF-8, which JSON replaces.
template <class Message>
void check_round_trip(proto::Format format, const Message& message, bool exact) {
  std::string written;
  if (!proto::encode(format, message, written)) return require(!exact, "it can be written");
  Message again;
  require(read_one(format, written, again), "what is written can be read", written);
  std::string rewritten;
  require(proto::encode(format, again, rewritten) && (!exact || rewritten == written),
          "a message survives a round trip", written);
}

}  // namespace

void fuzz_commands(std::string_view input) {
  compare_with_nlohmann(input);
  for (const proto::Format format : {proto::Format::json, proto::Format::protobuf}) {
    const auto check = [&](const auto& message) {
      check_round_trip(proto::Format::protobuf, message, true);
      check_round_trip(proto::Format::json, message,
                       format == proto::Format::json && is_utf8(input));
    };
    proto::CommandReader reader{format, input};
    for (proto::Command command; reader.next(command) == proto::ReadStatus::message;)
      check(command);
    require(reader.error().offset <= input.size(), "an error lies within the input");

    if (proto::ConnectRequest request; read_one(format, input, request)) check(request);
    if (proto::EmulationRequest request; read_one(format, input, request)) check(request);
  }
}

}  // namespace gyre::fuzz
