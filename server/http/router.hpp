#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "server/http/message.hpp"
#include "server/runtime/async.hpp"

namespace gyre {

class Socket;

/// What is served at one path. Its functions are called on every loop.
struct Route {
  /// Returns the response that refuses a request, or nothing to let it pass.
  using Check = std::function<std::optional<HttpResponse>(const HttpRequest&)>;

  /// Optional. Runs before the body is read.
  Check check_head;

  /// Optional. Runs after the body has been read. It exists for `take_over`, which cannot refuse.
  Check check_body;

  /// Optional. Called for every response on this route, including refusals.
  std::function<void(const HttpRequest&, HttpResponse&)> add_headers;

  /// Whether `check_head` authenticates the caller. Authenticated requests are never evicted.
  bool authenticates = false;

  /// A longer body is refused with 413.
  std::size_t max_body_bytes = std::size_t{64} << 10;
  std::string max_body_option;  ///< The option that sets it, if any, for the log.

  /// The request outlives the coroutine.
  std::function<Async<HttpResponse>(Loop&, const HttpRequest&)> respond;

  /// An alternative to `respond`: takes permanent ownership of the socket.
  std::function<void(Loop&, const HttpRequest&, std::unique_ptr<Socket>)> take_over;

  std::string path;  ///< The router fills it in.
};

/// Routes by exact path.
///
/// Threads: add() during start-up; find() from any.
class Router {
 public:
  /// Trailing slashes of `path` are dropped. Throws if the path is taken.
  void add(std::string_view path, Route route);

  /// Serves `path/`, which is a different path from `path`. An empty `path` serves the root.
  void add_directory(std::string_view path, Route route);

  const Route* find(std::string_view path) const;

  /// The response to a request for which find() has no route. If the path names one but for
  /// repeated slashes or dot segments, that is a redirect to it. Serving the route at once would
  /// let the request past a proxy in front that blocks the route's path.
  HttpResponse respond_without_route(const HttpRequest& request) const;

 private:
  void insert(const std::string& path, Route route);

  std::map<std::string, Route, std::less<>> routes_;
};

}  // namespace gyre
