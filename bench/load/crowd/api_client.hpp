#pragma once

#include <deque>
#include <functional>
#include <string>
#include <string_view>

#include "bench/load/tcp_connection.hpp"

namespace gyre::load {

/// A connection to the server API. Calls are pipelined. If one gets any status but 200, or no
/// response, the poll throws Failure.
///
/// Ownership: borrows the poller and the endpoint.
class ApiClient final : TcpConnection {
 public:
  using OnResponse = std::function<void(std::string body)>;

  ApiClient(Poller& poller, const Endpoint& endpoint, std::string_view api_key);

  void call(std::string_view method, std::string_view body, OnResponse on_response);

 private:
  void on_input(std::string_view& input) override;
  void on_lost(const std::string& reason) override;

  std::string headers_;
  std::deque<OnResponse> unanswered_;
};

/// Throws CheckFailure if there is an error anywhere in the body of a response.
void expect_success(std::string_view body);

}  // namespace gyre::load
