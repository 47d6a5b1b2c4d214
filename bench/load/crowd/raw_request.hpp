#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "bench/load/tcp_connection.hpp"
#include "bench/load/wire.hpp"

namespace gyre::load {

/// A connection that sends any bytes as an HTTP request. It closes when it has a response.
///
/// Ownership: borrows the poller and the endpoint.
class RawRequest final : public TcpConnection {
 public:
  RawRequest(Poller& poller, const Endpoint& endpoint, std::string_view bytes)
      : TcpConnection{poller, endpoint} {
    open();
    send(bytes);
  }

  /// The response's status code, or 0 if there was none.
  int status() const { return status_; }
  const std::string& body() const { return body_; }

 private:
  void on_input(std::string_view& input) override {
    const std::optional<HttpMessage> response = take_http(input);
    if (!response) return;
    status_ = response->status();
    body_ = body_text(*response);
    close();
  }

  void on_lost(const std::string& /*reason*/) override {}

  int status_ = 0;
  std::string body_;
};

}  // namespace gyre::load
