#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "server/http_client/client.hpp"

namespace gyre {

/// Parses the reply to one request as its bytes arrive. The head may have 1 MiB. The body's limit
/// is in the request, and holds both before and after a gzip body is decompressed.
///
/// Threads: one at a time.
class HttpReplyParser {
 public:
  enum class Progress { need_more, done };
  using Result = Expected<Progress, HttpClient::Error>;

  explicit HttpReplyParser(const HttpClient::Request& request);
  ~HttpReplyParser();

  /// Returns a buffer to read into. Pass the number of bytes read to commit(), or zero at the end
  /// of the stream.
  std::span<char> prepare();
  [[nodiscard]] Result commit(std::size_t size);

  /// The bytes of the body that have arrived.
  std::size_t body_size() const;

  // These two are for a reply that is read as a stream.

  /// Zero until the head has been parsed.
  int status() const;
  /// Removes what has arrived of the body, which then no longer counts towards its limit.
  std::string take_body();

  // These may be called after commit() has returned `done`.

  /// The target of a redirect. Empty if the reply is not a redirect.
  std::string_view location() const;
  /// How long the connection may stay idle before the next request. Zero if it cannot be reused.
  Duration keep_alive() const;
  /// Whether take() has to decompress the body, which may fail.
  bool is_compressed() const;
  HttpClient::Result take();

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace gyre
