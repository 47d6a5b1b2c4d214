#pragma once

#include <deque>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "bench/load/crowd/http_peer.hpp"
#include "bench/load/payloads.hpp"

namespace gyre::load {

/// A connection to the server API. Calls are pipelined. If one gets any status but 200, or no
/// response, the poll throws Failure.
///
/// Ownership: borrows the poller and the endpoint.
class ApiClient {
 public:
  using OnResponse = std::function<void(std::string body)>;

  ApiClient(Poller& poller, const Endpoint& endpoint, std::string_view api_key);

  void call(std::string_view method, std::string_view body, OnResponse on_response);

 private:
  HttpPeer connection_;
  std::string headers_;
  std::deque<OnResponse> unanswered_;
};

/// The body of a call of `batch`. It publishes the payloads numbered from `first` up to `end`. Each
/// goes to the channel whose index is its number, wrapping round.
std::string batch_request(const std::vector<std::string>& channels, const Payloads& payloads,
                          std::size_t first, std::size_t end);

/// Throws CheckFailure if there is an error anywhere in the body of a response.
void expect_success(std::string_view body);

}  // namespace gyre::load
