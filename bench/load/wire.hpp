#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// As much of WebSocket, HTTP and Protobuf as the generator and the floor need. They share none of
// it with the server, whose cost they are there to measure. Nothing here copies its input.

namespace gyre::load {

enum class Opcode : std::uint8_t { more = 0, text = 1, binary = 2, close = 8, ping = 9, pong = 10 };

struct Frame {
  Opcode opcode = Opcode::more;
  bool last = true;
  bool compressed = false;  // Set only in the first frame of a message.
  std::string_view mask;    // Empty in a server's frame.
  std::string_view payload;
};

/// Takes a frame off the front of `input`, if a whole one is there.
std::optional<Frame> take_frame(std::string_view& input);
void append_server_frame(std::string& out, Opcode opcode, std::string_view payload);
void append_client_frame(std::string& out, Opcode opcode, std::string_view payload);
/// Appends `bytes` masked, which is also how they are unmasked.
void append_masked(std::string& out, std::string_view bytes, std::string_view mask);

/// A request or a response.
struct HttpMessage {
  std::string_view head;
  std::string_view body;  // If it is chunked, the chunks' framing is still in it.

  std::string_view first_line() const { return head.substr(0, head.find('\r')); }
  /// The status code of a response, or 0 for anything else.
  int status() const;
  /// Empty if there is none. `name` is in lower case.
  std::string_view header(std::string_view name) const;
  bool is_chunked() const { return header("transfer-encoding") == "chunked"; }
};

/// Takes a message's head off the front of `input`, if all of it is there, and leaves its body.
std::optional<HttpMessage> take_http_head(std::string_view& input);
/// Takes a chunk of a chunked body off the front of `input`, if a whole one is there, and returns
/// its data. The last chunk is empty.
std::optional<std::string_view> take_chunk(std::string_view& input);
/// Takes a message off the front of `input`, if a whole one is there.
std::optional<HttpMessage> take_http(std::string_view& input);
/// The body without any chunks' framing.
std::string body_text(const HttpMessage& message);

/// Takes a varint length and that many bytes off the front of `input`, if they are there.
std::optional<std::string_view> take_delimited(std::string_view& input);
void append_varint(std::string& out, std::uint64_t value);

/// The number that `text` starts with; 0 if it starts with none.
std::size_t leading_number(std::string_view text, int base = 10);

}  // namespace gyre::load
