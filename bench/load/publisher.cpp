#include "bench/load/publisher.hpp"

#include <string>
#include <vector>

#include "bench/load/client.hpp"

namespace gyre::load {
namespace {

class HttpPublisher final : public Publisher, Link {
 public:
  HttpPublisher(Poller& poller, const Endpoint& endpoint, const Dialect& dialect, Tally& tally)
      : Link{poller, endpoint}, dialect_{dialect}, tally_{tally} {
    open();
  }

  bool can_publish() const override { return under_way_.empty(); }
  bool awaits_answer() const override { return !under_way_.empty(); }

  void publish(std::span<const Outgoing> messages) override {
    under_way_.assign(messages.begin(), messages.end());
    request_.clear();
    dialect_.publish(messages, tally_.payloads, request_);
    if (!is_open()) open();
    send(request_);
  }

 private:
  void on_input(std::string_view& input) override {
    const std::optional<HttpMessage> response = take_http(input);
    if (!response) return;
    const Refusal refusal = dialect_.check(*response, under_way_.size());
    if (refusal.positions.size() < under_way_.size()) tally_.accepted = true;
    for (const std::size_t position : refusal.positions) {
      if (position < under_way_.size()) refuse(under_way_[position], refusal.reason);
    }
    under_way_.clear();
    if (response->header("connection") == "close") close();
  }

  void on_lost(const std::string& reason) override {
    for (const Outgoing& message : under_way_) refuse(message, reason);
    under_way_.clear();
  }

  void refuse(const Outgoing& message, const std::string& reason) {
    const std::string trouble =
        "a publish to " + std::string{message.channel} + " failed: " + reason;
    if (!tally_.accepted) throw Failure{trouble};
    tally_.note(trouble);
    tally_.ledger.refuse(message.number);
  }

  const Dialect& dialect_;
  Tally& tally_;
  std::vector<Outgoing> under_way_;
  std::string request_;
};

class WebSocketPublisher final : public Publisher, Client {
 public:
  WebSocketPublisher(Poller& poller, const Endpoint& endpoint, const Dialect& dialect, Tally& tally)
      : Client{poller, endpoint, dialect, dialect.greet({}, {})}, speaks_{dialect}, tally_{tally} {
    join();
  }

  bool can_publish() const override { return is_open() && has_joined() && !has_unsent(); }
  bool awaits_answer() const override { return is_open() && !has_joined(); }

  void publish(std::span<const Outgoing> messages) override {
    frame_.clear();
    speaks_.publish(messages, tally_.payloads, frame_);
    send(frame_);
  }

 private:
  void on_joined() override {}
  bool deliver(std::string_view /*envelope*/) override { return false; }

  void on_lost(const std::string& reason) override {
    const std::string trouble = "a publisher: " + reason;
    if (tally_.last_delivery == Time{}) throw Failure{trouble};
    tally_.note(trouble);
  }

  const Dialect& speaks_;
  Tally& tally_;
  std::string frame_;
};

}  // namespace

std::unique_ptr<Publisher> make_publisher(Poller& poller, const Endpoint& endpoint,
                                          const Dialect& dialect, Tally& tally) {
  if (dialect.publishes_by_http()) {
    return std::make_unique<HttpPublisher>(poller, endpoint, dialect, tally);
  }
  return std::make_unique<WebSocketPublisher>(poller, endpoint, dialect, tally);
}

}  // namespace gyre::load
