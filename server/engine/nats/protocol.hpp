#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

// The client's side of the core NATS protocol, without headers. No I/O.

namespace gyre::nats {

struct Server;

/// The client's number for a subscription.
using Sid = std::uint64_t;

/// One message from the server. It borrows the input.
struct Frame {
  enum class Kind { incomplete, malformed, info, message, ping, pong, ok, error };

  static constexpr std::size_t kMaxLine = std::size_t{64} << 10;
  static constexpr std::size_t kMaxPayload = std::size_t{64} << 20;

  Kind kind = Kind::incomplete;
  /// The JSON of an INFO, the payload of a message, or the text of an error.
  std::string_view body;
  std::string_view subject;
  Sid sid = 0;
};

/// Removes the first frame from `input`, unless it is incomplete or malformed.
Frame take_frame(std::string_view& input);

struct ServerInfo {
  std::string id;  ///< Changes each time the server starts.
  std::size_t max_payload = Frame::kMaxPayload;
  bool tls_required = false;
  bool tls_available = false;
  bool lame_duck = false;
};

/// Updates the fields that `json` has. Returns false if it is malformed.
[[nodiscard]] bool read_info(std::string_view json, ServerInfo& info);

/// Whether an error concerns only the command that the server was working on.
bool refuses_one_command(std::string_view error);

inline constexpr std::string_view kPing = "PING\r\n";
inline constexpr std::string_view kPong = "PONG\r\n";

// These do not check or escape subjects, so take them from Subjects.

void append_connect(const Server& server, std::string_view client_name, std::string& out);
void append_publish(std::string_view subject, std::string_view payload, std::string& out);
void append_subscribe(std::string_view subject, Sid sid, std::string& out);
void append_unsubscribe(Sid sid, std::string& out);

}  // namespace gyre::nats
