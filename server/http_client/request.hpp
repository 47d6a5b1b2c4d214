#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "server/http_client/client.hpp"

/// The part of the HTTP client that needs no socket.
namespace gyre {

/// Requests with the same origin may share a connection.
struct Origin {
  bool secure = false;
  std::string host;  ///< A name, or an address without brackets.
  std::uint16_t port = 0;
  TlsContext tls;  ///< Callers with different TLS settings must not share a connection.

  auto operator<=>(const Origin&) const = default;
};

struct PreparedRequest {
  Origin origin;
  std::string bytes;  ///< The whole HTTP/1.1 message.
};

/// Fails for a bad URL, and for a method or header that would change the message's framing. It
/// leaves out the caller's Host, Connection, Content-Length and Transfer-Encoding headers.
Expected<PreparedRequest, HttpClient::Error> prepare_request(const HttpClient::Request& request);

/// Whether the request wants redirects followed, and one with this status keeps its method.
bool may_follow_redirect(const HttpClient::Request& request, int status);

/// Points `request` at a redirect's `location`. Headers may hold secrets, so only Content-Type is
/// sent to another origin. The TLS settings, including any client certificate, are dropped if the
/// host changes.
[[nodiscard]] std::optional<HttpClient::Error> redirect_request(HttpClient::Request& request,
                                                                std::string_view location);

}  // namespace gyre
