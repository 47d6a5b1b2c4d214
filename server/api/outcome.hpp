#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "proto/json_reader.hpp"
#include "proto/json_writer.hpp"
#include "server/api/rope.hpp"
#include "server/http/message.hpp"
#include "util/expected.hpp"

// How a call of the server API ends, and how that is written.

namespace gyre::api {

struct Error {
  std::uint32_t code;
  std::string_view message;
  int http_status;                   // In the transport error mode.
  std::optional<std::string> cause;  // Follows the message, for a caller that can act on it.

  Error because(std::string text) const { return {code, message, http_status, std::move(text)}; }

  /// Whatever the causes.
  bool operator==(const Error& other) const {
    return code == other.code && message == other.message;
  }
};

inline constexpr Error kInternal{100, "internal server error", 500};
inline constexpr Error kUnknownChannel{102, "unknown channel", 404};
inline constexpr Error kNotFound{104, "not found", 404};
inline constexpr Error kTooLarge{106, "larger than channel.max_publication_size", 400};
inline constexpr Error kBadRequest{107, "bad request", 400};
inline constexpr Error kNotAvailable{108, "not available", 400};
inline constexpr Error kUnrecoverablePosition{112, "unrecoverable position", 416};

/// The result as JSON text, or the error.
struct Outcome : Expected<Rope, Error> {
  using Expected::Expected;
  Outcome(std::string text) : Expected{Rope{std::move(text)}} {}
};

inline Outcome empty_result() { return std::string{"{}"}; }

void append_error(std::string& out, const Error& error);

/// Appends the member `"<result_key>":{...}` or `"error":{...}`.
void append_outcome(Rope& out, std::string_view result_key, Outcome outcome);

HttpResponse json_response(Rope body, int status = 200);

/// Writes the member `name` if `payload` is JSON, `b64<name>` if it is other bytes, and nothing if
/// it is empty.
void write_payload(proto::JsonWriter& json, std::string_view name, std::string_view payload);

/// As much of a caller's text as a line of the log may hold.
inline std::string_view abridged(std::string_view text) { return text.substr(0, 256); }

/// A 400. Its body says nothing, so the reader's error goes to the log.
HttpResponse malformed_response(std::string_view method, const proto::JsonReader& json);

}  // namespace gyre::api
