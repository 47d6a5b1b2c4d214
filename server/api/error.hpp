#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "util/expected.hpp"

namespace gyre::api {

/// Why a call of the server API failed.
struct ApiError {
  /// Returns a copy with this cause.
  ApiError because(std::string text) const {
    return {code, message, http_status, temporary, std::move(text)};
  }

  std::uint32_t code;
  std::string_view message;
  int http_status;  ///< Used in the transport error mode.
  /// Whether the same call may succeed later. Decide on a retry by this, not by the code.
  bool temporary = false;
  std::optional<std::string> cause;  ///< Appended to the message, if the caller can act on it.
  /// What the log was told. It is set only for a trace or a consumer, and never sent to a caller.
  std::optional<std::string> traced_reason;
};

template <class T>
using ApiResult = Expected<T, ApiError>;

inline constexpr ApiError kInternal{100, "internal server error", 500, /*temporary=*/true};
/// Looks the same on the wire. It is for the permanent refusals that the protocol reports as 100.
inline constexpr ApiError kPermanentInternal{100, "internal server error", 500};
inline constexpr ApiError kUnknownChannel{102, "unknown channel", 404};
inline constexpr ApiError kNotFound{104, "not found", 404};
inline constexpr ApiError kTooLarge{106, "larger than channel.max_publication_size", 400};
inline constexpr ApiError kBadRequest{107, "bad request", 400};
inline constexpr ApiError kNotAvailable{108, "not available", 400};
inline constexpr ApiError kTooManyRequests{111, "too many requests", 429, /*temporary=*/true};
inline constexpr ApiError kUnrecoverablePosition{112, "unrecoverable position", 416};

}  // namespace gyre::api
