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

  /// Optional. Sees the request before its body is read, and may refuse it.
  Check check_head;

  /// Optional. Sees it again with its body. For `take_over`, which has no way to refuse.
  Check check_body;

  /// Optional. Adds to every response that the route or its limits give.
  std::function<void(const HttpRequest&, HttpResponse&)> add_headers;

  /// Whether `check_head` lets only known callers pass. Their requests are not evicted for others'.
  bool authenticates = false;

  /// A longer body is refused with 413.
  std::size_t max_body_bytes = std::size_t{64} << 10;
  std::string max_body_option;  ///< The option that sets it, if any, for the log.

  /// The request outlives the coroutine.
  std::function<Async<HttpResponse>(Loop&, const HttpRequest&)> respond;

  /// In place of `respond`: takes the socket over, for good.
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

  /// Serves `path/`, which is another path than `path`. An empty one is the root.
  void add_directory(std::string_view path, Route route);

  const Route* find(std::string_view path) const;

 private:
  void insert(const std::string& path, Route route);

  std::map<std::string, Route, std::less<>> routes_;
};

}  // namespace gyre
