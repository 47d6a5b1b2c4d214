#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "server/http_client/client.hpp"
#include "server/http_client/request.hpp"

// The server's own ways of dialling, for a program that does one thing at a time.

namespace gyre::cli {

/// Makes calls one after another, over one connection for as long as that lasts.
class HttpCaller {
 public:
  HttpCaller();
  ~HttpCaller();

  HttpClient::Result call(HttpClient::Request request);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// A connection. Each member throws RetryableError, with the cause alone, if it is lost.
class ByteStream {
 public:
  /// `timeout` bounds each wait: those of connecting, and each read and write.
  ByteStream(const Origin& origin, Duration timeout);
  ~ByteStream();

  /// After a failure, reading may go on and writing does nothing but throw again.
  void write(std::string_view bytes);

  /// Some bytes, valid until the next call; or nothing if none came in time.
  std::optional<std::string_view> read();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gyre::cli
