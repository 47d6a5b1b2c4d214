#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/engine/occupancy.hpp"

namespace gyre::events {

/// Counts the connections of each user and channel on this node, and queues the changes that the
/// store has not been told of. A subject has at most one change, however often it came and went.
///
/// Threads: one.
class OccupancyCounts {
 public:
  using Change = OccupancyStore::Change;

  /// While more changes than this are waiting, a subject that arrives and leaves is not reported.
  static constexpr std::size_t kMaxWaiting = 100'000;

  void add(const std::string& subject);
  /// Returns false if the subject goes unreported because of kMaxWaiting.
  [[nodiscard]] bool remove(const std::string& subject);

  bool has_changes() const { return !waiting_.empty() || resend_from_; }
  /// Removes and returns the oldest changes.
  std::vector<Change> take(std::size_t limit);
  /// Queues changes again whose report failed, so the store may or may not have them.
  void put_back(const std::vector<Change>& changes);
  /// Call it when the store has forgotten this node. Each take() then queues some subjects again.
  void start_over() { resend_from_ = ""; }

 private:
  struct PendingChange {
    std::string subject;
    bool arrived = false;
    bool unknown_to_store = false;
  };

  PendingChange& find_or_queue(const std::string& subject);

  // These are trees because rehashing a table of this size would stall the loop.
  std::map<std::string, std::size_t> counts_;
  std::optional<std::string> resend_from_;
  std::list<PendingChange> waiting_;
  std::map<std::string_view, std::list<PendingChange>::iterator> index_;  // Borrows its keys.
};

}  // namespace gyre::events
