#include "bench/load/crowd/api_client.hpp"

#include <utility>

#include <fmt/core.h>

#include "bench/load/protocol.hpp"

namespace gyre::load {

ApiClient::ApiClient(Poller& poller, const Endpoint& endpoint, std::string_view api_key)
    : TcpConnection{poller, endpoint},
      headers_{fmt::format("{}X-API-Key: {}\r\n", post_headers(endpoint.address), api_key)} {}

void ApiClient::call(std::string_view method, std::string_view body, OnResponse on_response) {
  std::string request;
  append_post(request, fmt::format("{}/{}", address().path, method), headers_, body.size());
  unanswered_.push_back(std::move(on_response));
  if (!is_open()) open();
  send(request.append(body));
}

void ApiClient::on_input(std::string_view& input) {
  while (const std::optional<HttpMessage> response = take_http(input)) {
    if (response->status() != 200 || unanswered_.empty()) {
      throw Failure{"the API answered " + quote(response->first_line())};
    }
    const OnResponse on_response = std::move(unanswered_.front());
    unanswered_.pop_front();
    on_response(body_text(*response));
  }
}

void ApiClient::on_lost(const std::string& reason) {
  if (!unanswered_.empty()) throw Failure{"a call of the API failed: " + reason};
}

void expect_success(std::string_view body) {
  const std::size_t at = body.find(R"("error":)");
  if (at != std::string_view::npos)
    throw CheckFailure{"the API answered " + quote(body.substr(at))};
}

}  // namespace gyre::load
