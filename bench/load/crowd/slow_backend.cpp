#include "bench/load/crowd/slow_backend.hpp"

#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include <fmt/core.h>

#include "proto/json_reader.hpp"

namespace gyre::load {

SlowBackend::SlowBackend(CrowdRun& run, Duration delay)
    : run_{run},
      delay_{delay},
      endpoint_{{.host = "127.0.0.1", .port = run.plan().backend_port}, ""},
      listener_{socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)} {
  const int on = 1;
  setsockopt(listener_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  const auto* address = reinterpret_cast<const sockaddr*>(&endpoint_.resolved);
  if (bind(listener_, address, endpoint_.resolved_size) < 0 || listen(listener_, SOMAXCONN) < 0) {
    const std::string cause = std::strerror(errno);
    ::close(listener_);
    throw Failure{"--backend-port: cannot listen at " + endpoint_.address.authority() + ": " +
                  cause};
  }
  run.urgent_poller().add(listener_, *this, EPOLLIN);
}

SlowBackend::~SlowBackend() { ::close(listener_); }

void SlowBackend::report() const {
  const auto calls = static_cast<double>(answered_);
  run_.report("backend_calls", calls);
  run_.report("backend_most_at_once", static_cast<double>(most_at_once_));
  run_.report("backend_mean_ms", 1e3 * to_seconds(time_to_answer_) / std::max(calls, 1.0));
}

void SlowBackend::on_ready(std::uint32_t /*events*/) {
  for (int socket = 0;
       (socket = accept4(listener_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0;) {
    connections_.emplace_back(*this, socket);
  }
}

void SlowBackend::answer_later(Connection& connection, std::string_view request) {
  std::string_view data;
  proto::JsonReader json{request};
  json.enter_object();
  while (json.next_key()) json.key_is("data") ? json.read_raw(data) : json.skip();
  const std::string body = fmt::format(R"({{"result":{{"user":{0},"data":{0}}}}})", data);

  most_at_once_ = std::max(most_at_once_, ++in_flight_);
  run_.after(delay_, [this, &connection, body, asked = Clock::now()] {
    --in_flight_;
    ++answered_;
    time_to_answer_ += Clock::now() - asked;
    connection.send(
        fmt::format("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{}", body.size(), body));
  });
}

SlowBackend::Connection::Connection(SlowBackend& backend, int socket)
    : TcpConnection{backend.run_.urgent_poller(), backend.endpoint_}, backend_{backend} {
  adopt(socket);
}

void SlowBackend::Connection::on_input(std::string_view& input) {
  while (const std::optional<HttpMessage> request = take_http(input)) {
    backend_.answer_later(*this, body_text(*request));
  }
}

}  // namespace gyre::load
