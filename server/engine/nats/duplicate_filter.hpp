#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <unordered_map>

#include "server/engine/nats/subscriptions.hpp"
#include "server/runtime/memory_shares.hpp"

namespace gyre::nats {

/// Makes one sequence of the messages of two connections that have the same subscriptions for a
/// while. The old one's are delivered until the switch. Of the new one's, those that the old one
/// did not bring are held until then, so each publisher's order is kept.
///
/// A NATS message has no id, so copies are paired by subscription, subject and payload. Where that
/// leaves a doubt whether a message is a copy or an equal later one, the receiver is told of a gap.
///
/// Threads: one. Ownership: borrows the subscriptions.
class DuplicateFilter {
 public:
  static std::size_t max_bytes() { return memory_shares::kBacklog.bytes(); }

  explicit DuplicateFilter(const Subscriptions& subscriptions) : subscriptions_{subscriptions} {}

  /// Before the switch. `may_be_alone` is for while the new connection may still miss messages.
  void on_old_message(Sid sid, const Message& message, bool may_be_alone);
  void on_new_message(Sid sid, const Message& message);
  void switch_over();

  /// Whether what it remembers and holds has passed max_bytes().
  bool is_full() const { return bytes_ > max_bytes(); }

 private:
  struct Seen {
    std::uint32_t unpaired = 0;  // Delivered from the old connection, with no copy on the new yet.
    bool doubtful = false;
  };
  struct Held {
    std::size_t digest;
    Sid sid;
    std::string subject;
    std::string payload;

    std::size_t bytes() const { return sizeof(Held) + subject.size() + payload.size(); }
  };

  /// Null if the old connection has delivered no such message that is still unpaired.
  const Seen* pair_with_old(std::size_t digest);
  void deliver_unless_copy(std::size_t digest, Sid sid, const Message& message);

  const Subscriptions& subscriptions_;
  std::unordered_map<std::size_t, Seen> seen_;  // By digest.
  std::deque<Held> held_;
  std::size_t bytes_ = 0;
  bool switched_ = false;
};

}  // namespace gyre::nats
