#include "bench/load/crowd/api_client.hpp"

#include <utility>

#include <fmt/core.h>

#include "bench/load/protocol.hpp"

namespace gyre::load {

ApiClient::ApiClient(Poller& poller, const Endpoint& endpoint, std::string_view api_key)
    : connection_{poller, endpoint},
      headers_{fmt::format("{}X-API-Key: {}\r\n", post_headers(endpoint.address), api_key)} {
  connection_.on_message = [this](const HttpMessage& response) {
    if (response.status() != 200 || unanswered_.empty()) {
      throw Failure{"the API answered " + quote(response.first_line())};
    }
    const OnResponse on_response = std::move(unanswered_.front());
    unanswered_.pop_front();
    on_response(body_text(response));
  };
  connection_.on_closed = [this](const std::string& reason) {
    if (!unanswered_.empty()) throw Failure{"a call of the API failed: " + reason};
  };
}

void ApiClient::call(std::string_view method, std::string_view body, OnResponse on_response) {
  const std::string path = fmt::format("{}/{}", connection_.address().path, method);
  std::string request;
  append_post(request, path, headers_, body.size());
  unanswered_.push_back(std::move(on_response));
  if (!connection_.is_open()) connection_.open();
  connection_.send(request.append(body));
}

std::string batch_request(const std::vector<std::string>& channels, const Payloads& payloads,
                          std::size_t first, std::size_t end) {
  std::string body = R"({"commands":[)";
  for (std::size_t number = first; number < end; ++number) {
    body += R"({"publish":{"channel":")" + channels[number % channels.size()] + R"(","data":)";
    payloads.append(body, number);
    body += number + 1 < end ? "}}," : "}}]}";
  }
  return body;
}

void expect_success(std::string_view body) {
  const std::size_t at = body.find(R"("error":)");
  if (at != std::string_view::npos)
    throw CheckFailure{"the API answered " + quote(body.substr(at))};
}

}  // namespace gyre::load
