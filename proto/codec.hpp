#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/decode_error.hpp"
#include "proto/messages.hpp"

// Encodes and decodes messages, in JSON and in Protobuf. Nothing here has shared state, so any
// thread may call it. Decoding takes time and memory in proportion to the input, never to a length
// that the input declares.

namespace gyre::proto {

enum class Format { json, protobuf };

/// How deep decoded messages may nest. Only a FilterNode can reach the limit, and it has at least
/// 60 levels. Payloads and unknown fields are under JsonReader's own limit.
inline constexpr int max_message_depth = 64;

enum class ReadStatus { message, end, malformed };

/// Decodes the messages of one input one at a time, so that those before a bad one take effect.
/// In JSON each is a line; in Protobuf each follows its length. An empty input is malformed.
///
/// Ownership: borrows the input. The messages own their contents.
template <class Envelope>
class MessageReader {
 public:
  MessageReader(Format format, std::string_view input) : format_{format}, input_{input} {}

  /// Replaces `message` with the next one. Once it has returned `end` or `malformed`, it always
  /// does.
  [[nodiscard]] ReadStatus next(Envelope& message);

  /// The unread input. If it is not empty, a new reader can continue from it.
  std::string_view rest() const { return input_.substr(position_); }

  /// Why next() returned `malformed`.
  const DecodeError& error() const { return error_; }

 private:
  Format format_;
  std::string_view input_;
  std::size_t position_ = 0;
  DecodeError error_;
};

// The server's side.

using CommandReader = MessageReader<Command>;

/// Decodes a request that is the whole input: no length before it, and in JSON free to span lines.
/// Returns what is wrong with it, if anything.
[[nodiscard]] std::optional<DecodeError> decode(Format format, std::string_view input,
                                                ConnectRequest& request);
[[nodiscard]] std::optional<DecodeError> decode(Format format, std::string_view input,
                                                FilterNode& filter);
[[nodiscard]] std::optional<DecodeError> decode(Format format, std::string_view input,
                                                EmulationRequest& request);

/// Appends one message: in Protobuf after its length, in JSON as valid UTF-8 with no line end in
/// it or after it. Payloads pass byte for byte, except that JSON ones lose their LF and CR bytes.
/// In a string, each byte that is not UTF-8 becomes U+FFFD. JSON leaves out a client's info that is
/// not is_json().
///
/// Fails, leaving `out` as it was, only in JSON and only if some `data` is not is_json().
[[nodiscard]] bool encode(Format format, const Reply& reply, std::string& out);
[[nodiscard]] bool encode(Format format, const Push& push, std::string& out);

/// Encodes the replies to `presence` one client at a time, in such a way that they differ only in a
/// short prefix. A prefix and the rest make what encode() makes of the same reply.
class PresenceEncoder {
 public:
  explicit PresenceEncoder(Format format) : format_{format} {}

  void add(const ClientInfo& client);
  /// What follows the prefix.
  std::string finish() &&;

  static std::string prefix(Format format, std::uint32_t id, std::size_t rest_bytes);

 private:
  Format format_;
  std::string entries_;
};

// These two encode a reply with a page of a map's state in two parts, so that replies can share the
// second. Together they are what encode() makes of the same reply.

/// `page` has a `type`, and nothing after its `cursor`.
std::string encode_before_state(Format format, std::uint32_t id, const SubscribeResult& page,
                                std::size_t state_bytes);
/// Requires at least one entry. It returns nothing where encode() would fail.
std::optional<std::string> encode_state(Format format, std::vector<SharedPublication> entries);

// Messages as an engine stores them: in Protobuf, with no length before them.

void append_record(const Publication& publication, std::string& out);
void append_record(const ClientInfo& client, std::string& out);

/// False if the bytes are not such a record.
[[nodiscard]] bool read_record(std::string_view bytes, Publication& publication);
[[nodiscard]] bool read_record(std::string_view bytes, ClientInfo& client);

// The client's side, with the same rules, except that Protobuf strings are sent as they are.

using ReplyReader = MessageReader<Reply>;

[[nodiscard]] bool encode(Format format, const Command& command, std::string& out);

/// These two have no length before them.
[[nodiscard]] bool encode(Format format, const ConnectRequest& request, std::string& out);
[[nodiscard]] bool encode(Format format, const EmulationRequest& request, std::string& out);

}  // namespace gyre::proto
