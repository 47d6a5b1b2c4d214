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

/// Counts the connections of each user and channel on this node, and keeps what the store has yet
/// to hear: one change for each subject, however often it came and went.
///
/// Threads: one.
class Tally {
 public:
  using Change = OccupancyStore::Change;

  /// While more changes than this are waiting, a subject that comes and goes leaves no trace.
  static constexpr std::size_t kMaxWaiting = 100'000;

  void add(const std::string& subject);
  /// False if that was such a visit.
  [[nodiscard]] bool remove(const std::string& subject);

  bool has_changes() const { return !waiting_.empty() || resend_from_; }
  /// The oldest.
  std::vector<Change> take(std::size_t limit);
  /// For changes that the store may or may not have.
  void put_back(const std::vector<Change>& changes);
  /// For a store that knows nothing of this node. Each take() then adds some of the subjects.
  void start_over() { resend_from_ = ""; }

 private:
  struct Waiting {
    std::string subject;
    bool arrived = false;
    bool unknown_to_store = false;
  };

  Waiting& note(const std::string& subject);

  // Trees, because a hash table of this size would hold up the loop when it grows.
  std::map<std::string, std::size_t> counts_;
  std::optional<std::string> resend_from_;
  std::list<Waiting> waiting_;
  std::map<std::string_view, std::list<Waiting>::iterator> index_;  // Keys are theirs.
};

}  // namespace gyre::events
