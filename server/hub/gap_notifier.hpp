#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <unordered_map>
#include <vector>

#include "server/runtime/loop.hpp"

namespace gyre {

class Subscriber;

/// Paces the notices that tell subscribers without a position that they may have missed something.
/// Each will subscribe again and reload from the backend, so only a few are told at a time.
///
/// Threads: call it on the subscriber's loop. The pace is shared by the whole node.
/// Ownership: borrows a subscriber from add() until it has been told or is removed.
class GapNotifier {
 public:
  /// This many are told at once, and the rest one in each `kSpacing`.
  static constexpr int kBurst = 20;
  static constexpr std::chrono::milliseconds kSpacing{2};
  /// Subscribers that would wait longer than this get a random delay within it.
  static constexpr std::chrono::seconds kMaxDelay{10};

  explicit GapNotifier(std::size_t loop_count) : waiting_(loop_count) {}

  /// Calls the subscriber's notify_of_gap(), now or later. A subscriber that is already waiting
  /// keeps its time and is told once.
  void add(Subscriber& subscriber);
  void remove(const Subscriber& subscriber);
  bool is_waiting(const Subscriber& subscriber) const;

 private:
  Duration reserve_delay(Loop& loop);

  std::atomic<TimePoint> last_reserved_ = TimePoint::min();
  std::vector<std::unordered_map<const Subscriber*, Timer>> waiting_;  // By loop.
};

}  // namespace gyre
