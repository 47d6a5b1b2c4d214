#pragma once

#include <algorithm>
#include <concepts>

#include "proto/codec.hpp"
#include "proto/json_codec.hpp"
#include "proto/protobuf_codec.hpp"

// Where one message ends and the next begins, for the server's side and the client's alike.
// Private to proto/.

namespace gyre::proto {

/// Appends the message with no length before it.
bool encode_bare(Format format, const auto& message, std::string& out) {
  if (format == Format::protobuf) {
    ProtobufWriter wire{out};
    ProtobufEncoder{wire}.write_fields(message);
    return true;
  }
  const std::size_t size_before = out.size();
  JsonEncoder encoder{out};
  encoder.write(message);
  if (!encoder.ok()) out.resize(size_before);
  return encoder.ok();
}

/// Appends the message as one of a sequence. The line ends between JSON ones are the transport's.
template <class Envelope>
bool encode_framed(Format format, const Envelope& message, std::string& out) {
  using enum ProtobufEncoder::InvalidUtf8;
  if (format == Format::json) return encode_bare(format, message, out);
  ProtobufWriter wire{out};
  const std::size_t start = wire.begin_delimited();
  ProtobufEncoder{wire, std::same_as<Envelope, Command> ? keep : replace}.write_fields(message);
  wire.end_delimited(start);
  return true;
}

/// Decodes a message that is the whole input.
template <class Message>
std::optional<DecodeError> decode_bare(Format format, std::string_view input, Message& message) {
  message = Message{};
  if (format == Format::protobuf) {
    ProtobufReader wire{input};
    ProtobufDecoder{wire}.read_fields(message);
    return wire.ok() ? std::nullopt : std::optional{wire.error()};
  }
  JsonReader json{input};
  JsonDecoder{json}.read(message);
  return json.finish() ? std::nullopt : std::optional{json.error()};
}

/// Decodes the first message of a sequence into a fresh `message`. Returns the bytes it took up;
/// they mean nothing if `error` was set.
std::size_t decode_framed(Format format, std::string_view input, auto& message,
                          DecodeError& error) {
  if (format == Format::protobuf) {
    ProtobufReader wire{input};
    ProtobufDecoder{wire}.read(message);
    error = wire.error();
    return wire.offset();
  }
  // Whatever follows the first value on the line is ignored, as Centrifugo ignores it.
  const std::string_view line = input.substr(0, input.find('\n'));
  JsonReader json{line};
  if (json.at_end()) json.fail("empty line");
  JsonDecoder{json}.read(message);
  error = json.error();
  return std::min(line.size() + 1, input.size());
}

/// The same for a command. If it holds several requests, this picks the one that runs.
std::size_t decode_framed(Format format, std::string_view input, Command& command,
                          DecodeError& error);

template <class Envelope>
ReadStatus MessageReader<Envelope>::next(Envelope& message) {
  if (input_.empty()) error_ = {"empty input"};
  if (!error_.cause.empty()) return ReadStatus::malformed;
  if (rest().empty()) return ReadStatus::end;

  message = Envelope{};
  const std::size_t size = decode_framed(format_, rest(), message, error_);
  if (!error_.cause.empty()) {
    error_.offset += position_;
    return ReadStatus::malformed;
  }
  position_ += size;
  return ReadStatus::message;
}

}  // namespace gyre::proto
