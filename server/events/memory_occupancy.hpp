#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "server/engine/occupancy.hpp"
#include "server/runtime/clock.hpp"

namespace gyre::events {

/// The store of a node that shares none. It begins with a `reset`, since an earlier process may
/// have died with users online. Versions never fall behind the clock in microseconds, so they go on
/// rising after a restart.
///
/// Threads: one. Ownership: borrows the clock.
class MemoryOccupancy final : public OccupancyStore {
 public:
  explicit MemoryOccupancy(const Clock& clock) : clock_{clock} {}

  void report(const Rules& rules, const Report& report, EngineCompletion<Receipt> done) override;
  void list(SubjectKind kind, std::int64_t cursor, std::size_t limit,
            EngineCompletion<Page> done) override;

 private:
  struct Grace {
    std::string_view subject;
    TimePoint end;
  };
  struct Presence {
    std::int64_t since = 0;  // A version.
    std::optional<std::list<Grace>::iterator> grace;
  };
  using ByVersion = std::map<std::int64_t, std::string_view>;

  ByVersion& present(SubjectKind kind) { return kind == SubjectKind::user ? users_ : channels_; }
  void catch_up_with_clock();
  bool clear_delivered(std::int64_t version);
  void apply(const Rules& rules, const Change& change);
  bool end_graces(const Rules& rules, TimePoint deadline);
  void announce(const Rules& rules, OccupancyEvent::Kind kind, std::string_view name);
  void push(OccupancyEvent::Kind kind, std::string_view text);

  const Clock& clock_;
  std::string author_;
  std::int64_t version_ = 0;

  // A tree, because a hash table of this size would hold up the loop when it grows.
  std::map<std::string, Presence> subjects_;  // The three below borrow its keys.
  ByVersion users_;
  ByVersion channels_;
  std::list<Grace> graces_;

  std::deque<OccupancyEvent> outbox_;
  std::size_t outbox_bytes_ = 0;
  std::uint64_t untold_ = 0;
};

}  // namespace gyre::events
