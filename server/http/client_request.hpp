#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "server/http/client.hpp"

/// The part of the HTTP client that needs no socket.
namespace gyre {

struct PreparedRequest {
  bool secure = false;
  std::string host;  ///< A name, or an address without brackets.
  std::uint16_t port = 0;
  std::string bytes;  ///< The whole HTTP/1.1 message.
};

/// Fails for a bad URL, and for a method or header that would change the message's framing.
Expected<PreparedRequest, HttpClient::Error> prepare_request(const HttpClient::Request& request);

/// Points `request` at a reply's `location`. Headers may be secrets, so they are not taken along to
/// another origin.
[[nodiscard]] std::optional<HttpClient::Error> redirect_request(HttpClient::Request& request,
                                                                std::string_view location);

}  // namespace gyre
