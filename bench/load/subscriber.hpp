#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "bench/load/client.hpp"
#include "bench/load/traffic_record.hpp"

namespace gyre::load {

/// A client that checks and counts its deliveries in a record, which it borrows. If the server
/// refuses its handshake, or its publish before anything has been delivered, the poll throws
/// Failure.
class Subscriber final : public Client {
 public:
  Subscriber(Poller& poller, const Endpoint& endpoint, const Protocol& protocol,
             ClientHandshake handshake, TrafficRecord& record, std::uint32_t index)
      : Client{poller, endpoint, protocol, std::move(handshake)}, record_{record}, index_{index} {}

  /// Publishes on its own connection. If that has been closed, the message counts as refused.
  void publish(const OutgoingMessage& message) {
    if (!is_open()) return record_.checker.refuse(message.number);
    has_published_ = true;
    std::string frame;
    protocol().publish_as_client(message, record_.payloads, frame);
    send(frame);
  }

 private:
  void on_joined() override {
    ++record_.joined;
    if (is_resumed()) ++record_.resumed;
  }

  void on_pinged() override {
    ++record_.stats.pings;
    if (!std::exchange(pinged_, true)) ++record_.pinged;
  }

  void on_input(std::string_view& input) override {
    const std::uint64_t before = record_.stats.deliveries;
    read_at_ = Clock::now();
    const std::size_t size = input.size();
    Client::on_input(input);
    record_.stats.bytes += size - input.size();
    if (record_.stats.deliveries == before) return;
    ++record_.stats.reads;
    record_.last_delivery = read_at_;
  }

  bool deliver(std::string_view envelope) override {
    if (!is_open()) return true;  // The checker no longer expects anything of this client.
    std::uint64_t number = 0;
    const Payloads::Found found = record_.payloads.find(envelope, number);
    if (found == Payloads::Found::nothing) return false;
    if (found == Payloads::Found::damaged) {
      record_.checker.receive_damaged();
    } else if (const auto scheduled = record_.checker.receive(index_, number)) {
      ++record_.stats.deliveries;
      record_.stats.latency.add(read_at_ - *scheduled);
    }
    return true;
  }

  void on_lost(const std::string& reason) override {
    const std::string trouble = "client " + std::to_string(index_ + 1) + ": " + reason;
    if (!has_joined() || (has_published_ && record_.last_delivery == Time{}))
      throw Failure{trouble};
    record_.note_trouble(trouble);
    record_.checker.disconnect(index_);
  }

  TrafficRecord& record_;
  std::uint32_t index_;
  bool has_published_ = false;
  bool pinged_ = false;
  Time read_at_;
};

}  // namespace gyre::load
