#pragma once

#include <chrono>
#include <cstdint>

#include "server/http_client/client.hpp"

namespace gyre::events {

/// A longer `Retry-After` is cut to this, so that a mistaken one cannot stop events for days.
inline constexpr std::chrono::seconds kMaxRetryAfter{300};

/// The wait that the response's `Retry-After` asks for (RFC 9110, section 10.2.3), or zero if it
/// has no valid one. A date is measured from the response's own `Date`, since the two clocks may
/// differ, and from `unix_now` if there is none.
std::chrono::seconds retry_after(const HttpClient::Response& response, std::int64_t unix_now);

}  // namespace gyre::events
