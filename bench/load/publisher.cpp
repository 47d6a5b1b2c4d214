#include "bench/load/publisher.hpp"

#include <string>
#include <vector>

#include "bench/load/client.hpp"

namespace gyre::load {
namespace {

class HttpPublisher final : public Publisher, TcpConnection {
 public:
  HttpPublisher(Poller& poller, const Endpoint& endpoint, const Protocol& protocol,
                TrafficRecord& record)
      : TcpConnection{poller, endpoint}, protocol_{protocol}, record_{record} {
    open();
  }

  bool can_publish() const override { return in_flight_.empty(); }
  bool awaits_response() const override { return !in_flight_.empty(); }

  void publish(std::span<const OutgoingMessage> messages) override {
    in_flight_.assign(messages.begin(), messages.end());
    request_.clear();
    protocol_.publish(messages, record_.payloads, request_);
    if (!is_open()) open();
    send(request_);
  }

 private:
  void on_input(std::string_view& input) override {
    const std::optional<HttpMessage> response = take_http(input);
    if (!response) return;
    const RejectedMessages rejected = protocol_.check(*response, in_flight_.size());
    if (rejected.positions.size() < in_flight_.size()) record_.accepted = true;
    for (const std::size_t position : rejected.positions) {
      if (position < in_flight_.size()) refuse(in_flight_[position], rejected.reason);
    }
    in_flight_.clear();
    if (response->header("connection") == "close") close();
  }

  void on_lost(const std::string& reason) override {
    for (const OutgoingMessage& message : in_flight_) refuse(message, reason);
    in_flight_.clear();
  }

  void refuse(const OutgoingMessage& message, const std::string& reason) {
    const std::string trouble =
        "a publish to " + std::string{message.channel} + " failed: " + reason;
    if (!record_.accepted) throw Failure{trouble};
    record_.note_trouble(trouble);
    record_.checker.refuse(message.number);
  }

  const Protocol& protocol_;
  TrafficRecord& record_;
  std::vector<OutgoingMessage> in_flight_;
  std::string request_;
};

class WebSocketPublisher final : public Publisher, Client {
 public:
  WebSocketPublisher(Poller& poller, const Endpoint& endpoint, const Protocol& protocol,
                     TrafficRecord& record)
      : Client{poller, endpoint, protocol, protocol.handshake_for({}, {})}, record_{record} {
    join();
  }

  bool can_publish() const override { return is_open() && has_joined() && !has_unsent(); }
  bool awaits_response() const override { return is_open() && !has_joined(); }

  void publish(std::span<const OutgoingMessage> messages) override {
    frame_.clear();
    protocol().publish(messages, record_.payloads, frame_);
    send(frame_);
  }

 private:
  void on_joined() override {}
  bool deliver(std::string_view /*envelope*/) override { return false; }

  void on_lost(const std::string& reason) override {
    const std::string trouble = "a publisher: " + reason;
    if (record_.last_delivery == Time{}) throw Failure{trouble};
    record_.note_trouble(trouble);
  }

  TrafficRecord& record_;
  std::string frame_;
};

}  // namespace

std::unique_ptr<Publisher> make_publisher(Poller& poller, const Endpoint& endpoint,
                                          const Protocol& protocol, TrafficRecord& record) {
  if (protocol.publishes_by_http()) {
    return std::make_unique<HttpPublisher>(poller, endpoint, protocol, record);
  }
  return std::make_unique<WebSocketPublisher>(poller, endpoint, protocol, record);
}

}  // namespace gyre::load
