#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/runtime/held_bytes.hpp"

namespace gyre {

class Socket;

/// A request's header fields, in one buffer that a connection reuses.
class HttpHeaders {
 public:
  void add(std::string_view name, std::string_view value);
  void clear();
  std::size_t allocated_bytes() const {
    return text_.capacity() + fields_.capacity() * sizeof(Field);
  }

  /// The first value of `name`, which is matched case-insensitively. Empty if there is none.
  std::string_view get(std::string_view name) const;

  std::vector<std::string_view> all(std::string_view name) const;

  /// The number of field lines that have `name`, including those with an empty value.
  std::size_t count(std::string_view name) const;

  /// The items of all the comma-separated values of `name`, trimmed.
  std::vector<std::string_view> list(std::string_view name) const;

  /// Whether list() contains `item`, ignoring case.
  bool list_contains(std::string_view name, std::string_view item) const;

 private:
  struct Field {
    std::size_t start, name_size, value_size;
  };

  std::optional<std::string_view> value_if_named(const Field& field, std::string_view name) const;

  std::string text_;
  std::vector<Field> fields_;
};

struct HttpRequest {
  std::string method;
  std::string path;   // Percent-decoded.
  std::string query;  // As sent, without the '?'.
  HttpHeaders headers;
  std::string body;
  bool http_1_0 = false;
  const Socket* socket = nullptr;  // The socket that the request arrived on.

  std::size_t allocated_bytes() const {
    return method.capacity() + path.capacity() + query.capacity() + headers.allocated_bytes() +
           body.capacity();
  }

  /// The first value of a query parameter, decoded. Empty if there is none.
  std::string query_parameter(std::string_view name) const;

  /// The IP address of the other end of the socket. Empty if it is not known.
  std::string peer_address() const;
};

/// Counts the bytes of long responses that are being built or sent.
using ResponseBytes = HeldBytes<struct HttpResponse>;

struct HttpResponse {
  int status = 200;
  std::string_view content_type;  // Must be a literal. If it is empty, the header is left out.
  std::string body;
  /// Names must be literals. A value that contains a line break is never sent.
  std::vector<std::pair<std::string_view, std::string>> headers;
  /// The rest of the body, in pieces. Each piece is freed as soon as it has been sent.
  std::vector<std::string> more_body;

  static HttpResponse json(std::string body, int status = 200) {
    return {status, "application/json", std::move(body)};
  }
  static HttpResponse text(int status, std::string body) {
    return {status, "text/plain; charset=utf-8", std::move(body)};
  }
  /// A response whose body is the reason phrase of the status.
  static HttpResponse plain(int status);
  /// A 503 that tells the peer to try again soon, on a new connection.
  static HttpResponse overloaded(std::string_view reason);

  /// Appends the status line and the header fields, without the empty line that ends them. The
  /// caller adds Content-Length or Transfer-Encoding.
  void append_head(std::string& out) const;
  /// Appends Content-Length, the empty line and `body`.
  void append_sized_body(std::string& out) const;
};

}  // namespace gyre
