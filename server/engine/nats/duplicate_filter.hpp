#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <unordered_map>

#include "server/engine/nats/subscriptions.hpp"
#include "server/runtime/memory_shares.hpp"

namespace gyre::nats {

/// Merges the messages of two connections that temporarily have the same subscriptions. The old
/// connection's messages are delivered until the switch. Messages that only the new one has brought
/// are held until then, which keeps each publisher's order.
///
/// A NATS message has no id, so duplicates are matched by subscription, subject and payload. If a
/// message could be either a duplicate or an identical later message, the receiver gets a gap.
///
/// Threads: one. Ownership: borrows the subscriptions.
class DuplicateFilter {
 public:
  static std::size_t max_bytes() { return memory_shares::kBacklog.bytes(); }

  explicit DuplicateFilter(const Subscriptions& subscriptions) : subscriptions_{subscriptions} {}

  /// Only before the switch. `may_be_alone` means that the new connection may still miss messages.
  void on_old_message(Sid sid, const Message& message, bool may_be_alone);
  void on_new_message(Sid sid, const Message& message);
  void switch_over();

  /// Whether the digests and held messages exceed max_bytes().
  bool is_full() const { return bytes_ > max_bytes(); }

 private:
  struct Seen {
    // How many were delivered from the old connection and not yet seen on the new.
    std::uint32_t unpaired = 0;
    bool ambiguous = false;
  };
  struct Held {
    std::size_t digest;
    Sid sid;
    std::string subject;
    std::string payload;

    std::size_t bytes() const { return sizeof(Held) + subject.size() + payload.size(); }
  };

  /// Matches a message with an unpaired one from the old connection. Returns null if there is none.
  const Seen* pair_with_old(std::size_t digest);

  const Subscriptions& subscriptions_;
  std::unordered_map<std::size_t, Seen> seen_;  // By digest.
  std::deque<Held> held_;
  std::size_t bytes_ = 0;
  bool switched_ = false;
};

}  // namespace gyre::nats
