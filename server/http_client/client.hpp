#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/net/tls_context.hpp"
#include "server/runtime/clock.hpp"
#include "server/runtime/completion.hpp"
#include "server/runtime/held_bytes.hpp"
#include "util/expected.hpp"

namespace boost::asio {
class io_context;
}

namespace gyre {

/// Makes outbound HTTP and HTTPS calls.
///
/// Threads: any.
class HttpClient {
 public:
  using Headers = std::vector<std::pair<std::string, std::string>>;

  struct Request {
    std::string method = "GET";
    /// A user and password in the URL are sent as Basic authorization, unless `headers` has an
    /// Authorization header.
    std::string url;
    Headers headers;  ///< `User-Agent: gyre` is added, unless they have a User-Agent.
    std::string body;
    /// For the whole call: name resolution, connecting, redirects and the reply's last byte.
    Duration timeout = std::chrono::seconds{1};
    std::size_t max_body_size = std::size_t{1} << 20;
    /// If the status is not 200, the call ends with the reply's head, and the body is left empty.
    bool skip_error_body = false;
    /// A redirect that is not followed becomes the reply. A redirect that would change the method,
    /// as 301, 302 and 303 do to a POST, is never followed.
    bool follow_redirects = true;
    TlsContext tls;  ///< From make_client_tls_context(). Null trusts the system's roots.
  };

  struct Response {
    int status = 0;
    Headers headers;  ///< Only those that ReplyHead keeps, with their names in lower case.
    std::string body;
    HeldBytes<Response> large_body_bytes;  ///< See LargeReply.

    /// The first value under this name, in any letter case; empty if there is none.
    std::string_view header(const char* name) const;
  };

  /// The call did not get a complete reply. The message never holds the URL's credentials or query.
  struct Error {
    std::string message;
    bool too_large = false;        ///< The reply's body is over `max_body_size`.
    bool invalid_request = false;  ///< Its URL, method or a header cannot be sent.
  };

  using Result = Expected<Response, Error>;

  virtual ~HttpClient() = default;

  virtual void send(Request request, Completion<Result> done) = 0;

  /// Limits the idle connections of all origins together. Call it on the context's thread, or
  /// before that thread runs.
  virtual void limit_idle_connections(std::size_t /*count*/) {}
};

/// A client whose calls run and complete on `context`, and never block it. It keeps up to 256 idle
/// connections for each origin and TLS context, and never sends a request twice. A call follows up
/// to five redirects, but not from HTTPS to HTTP.
///
/// Threads: one thread runs `context`.
/// Ownership: `context` must outlive the client. Calls in flight outlive the client and end by
/// their timeout. If `context` is destroyed first, they are dropped without completing.
std::unique_ptr<HttpClient> make_http_client(boost::asio::io_context& context);

/// A client for command-line tools: send() returns after the call has completed.
std::unique_ptr<HttpClient> make_blocking_http_client();

/// Whether `url` is an absolute http or https URL with a host and a usable port.
bool is_http_url(std::string_view url);

/// `url` without its user, password and query, for messages.
std::string redact_url(std::string_view url);

}  // namespace gyre
