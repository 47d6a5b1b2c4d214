#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "server/http_client/client.hpp"

namespace gyre {

/// Reads the reply to one request from bytes as they arrive. It holds at most 80 KiB besides the
/// body, which the request bounds.
///
/// Threads: one at a time.
class ReplyReader {
 public:
  enum class Progress { need_more, done };
  using Outcome = Expected<Progress, HttpClient::Error>;

  explicit ReplyReader(const HttpClient::Request& request);
  ~ReplyReader();

  /// Room for the next bytes, of which commit() then gives the count. 0 is the stream's end.
  std::span<char> prepare();
  [[nodiscard]] Outcome commit(std::size_t size);

  // Once done.

  /// Where the reply redirects to; else empty.
  std::string_view location() const;
  /// How long the connection may wait for another request. Zero: it cannot carry one.
  Duration keep_alive() const;
  HttpClient::Response take();

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace gyre
