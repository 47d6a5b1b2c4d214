#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "server/http/message.hpp"
#include "server/http/parser_window.hpp"

namespace gyre {

/// Parses HTTP/1 requests as their bytes arrive. It stops after each head, so that the caller can
/// refuse the request or choose a limit before any of the body is stored.
///
/// A request that it accepts has at most one each of Host, Origin and Authorization. Host is valid,
/// is missing only in HTTP/1.0, and is taken from the target if that is a whole URL.
///
/// Ownership: borrows the request object, and overwrites it for each request.
class RequestParser {
 public:
  /// This is also the most input that it needs at once, for a chunk's header or the trailers.
  static constexpr std::size_t kMaxHeadBytes = ParserWindow::kBytes;

  enum class Step { need_more, head, request, failed };

  struct Failure {
    int status = 0;
    std::string reason;
  };

  explicit RequestParser(HttpRequest& request);
  ~RequestParser();

  /// Removes the consumed bytes from `input`. Pass the rest again, with the bytes that follow it.
  Step parse(std::string_view& input);

  // These may be called after Step::head.

  /// False if the declared length is already over the limit.
  [[nodiscard]] bool limit_body(std::size_t max_bytes);
  bool has_body() const;
  /// Zero if the body is chunked.
  std::size_t declared_length() const;
  bool keep_alive() const;

  /// Valid after Step::failed, or after limit_body() has returned false.
  const Failure& failure() const { return failure_; }

  /// Prepares for the next request.
  void reset();

 private:
  struct State;

  Step fail(int status, std::string reason);

  HttpRequest& request_;
  std::unique_ptr<State> state_;
  Failure failure_;
};

}  // namespace gyre
