#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "server/cluster/messages.hpp"
#include "server/runtime/loop.hpp"

namespace gyre::cluster {

/// Remembers the orders that other nodes may still repeat, so that each is carried out once.
///
/// Threads: the home loop's. Ownership: borrows the loop.
class ReceivedOrders {
 public:
  /// A sender is forgotten after this long without an order. Repeats stop long before that.
  static constexpr std::chrono::minutes kRetention{1};

  explicit ReceivedOrders(Loop& home) : home_{home} {}

  /// Returns true if the order should be applied: it is new, and its sender still waits for it.
  bool admit(const Envelope& order) {
    Sender& sender = senders_[order.from];
    sender.heard = home_.now();
    if (!cleanup_timer_.pending()) home_.schedule(cleanup_timer_, kRetention);
    if (order.oldest_open > sender.oldest_open) {
      sender.oldest_open = order.oldest_open;
      sender.answers.erase(sender.answers.begin(), sender.answers.lower_bound(order.oldest_open));
    }
    return order.question >= sender.oldest_open &&
           sender.answers.try_emplace(order.question).second;
  }

  /// Keeps the answer, in case the order is repeated.
  void complete(const std::string& from, const Envelope& answer) {
    if (std::optional<std::string>* error = find(from, answer.question)) *error = answer.error;
  }

  /// Returns the saved answer, or nothing if the order has not been applied.
  std::optional<Envelope> answer_to(const Envelope& order) {
    const std::optional<std::string>* error = find(order.from, order.question);
    if (error == nullptr || !*error) return std::nullopt;
    return Envelope{.kind = std::string{kAnswerKind}, .question = order.question, .error = **error};
  }

 private:
  struct Sender {
    TimePoint heard;
    std::uint64_t oldest_open = 0;
    // By order number: the answer's `error`, or nothing while the order is being applied.
    std::map<std::uint64_t, std::optional<std::string>> answers;
  };

  std::optional<std::string>* find(const std::string& from, std::uint64_t number) {
    const auto sender = senders_.find(from);
    if (sender == senders_.end()) return nullptr;
    const auto answer = sender->second.answers.find(number);
    return answer == sender->second.answers.end() ? nullptr : &answer->second;
  }

  void clean_up() {
    std::erase_if(senders_, [this](const auto& entry) {
      return entry.second.heard + kRetention <= home_.now();
    });
    if (!senders_.empty()) home_.schedule(cleanup_timer_, kRetention);
  }

  Loop& home_;
  std::map<std::string, Sender> senders_;  // By id.
  Timer cleanup_timer_{Waker::to<&ReceivedOrders::clean_up>(*this)};
};

}  // namespace gyre::cluster
