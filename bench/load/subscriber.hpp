#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "bench/load/client.hpp"
#include "bench/load/tally.hpp"

namespace gyre::load {

/// A client that enters what it gets in a tally, which it borrows. If the server turns it away,
/// the poll throws Failure.
class Subscriber final : public Client {
 public:
  Subscriber(Poller& poller, const Endpoint& endpoint, const Dialect& dialect, Greeting greeting,
             Tally& tally, std::uint32_t index)
      : Client{poller, endpoint, dialect, std::move(greeting)}, tally_{tally}, index_{index} {}

 private:
  void on_joined() override { ++tally_.joined; }

  void on_input(std::string_view& input) override {
    const std::uint64_t before = tally_.figures.deliveries;
    read_at_ = Clock::now();
    Client::on_input(input);
    if (tally_.figures.deliveries == before) return;
    ++tally_.figures.reads;
    tally_.last_delivery = read_at_;
  }

  bool deliver(std::string_view envelope) override {
    if (!is_open()) return true;  // The ledger has written this client off.
    std::uint64_t number = 0;
    const Payloads::Found found = tally_.payloads.find(envelope, number);
    if (found == Payloads::Found::nothing) return false;
    if (found == Payloads::Found::damaged) {
      tally_.ledger.receive_damaged();
    } else if (const auto scheduled = tally_.ledger.receive(index_, number)) {
      ++tally_.figures.deliveries;
      tally_.figures.latency.add(read_at_ - *scheduled);
    }
    return true;
  }

  void on_lost(const std::string& reason) override {
    const std::string trouble = "client " + std::to_string(index_ + 1) + ": " + reason;
    if (!has_joined()) throw Failure{trouble};
    tally_.note(trouble);
    tally_.ledger.disconnect(index_);
  }

  Tally& tally_;
  std::uint32_t index_;
  Time read_at_;
};

}  // namespace gyre::load
