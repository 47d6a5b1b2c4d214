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

/// The OccupancyStore of a node that shares none with others. Its first event is a `reset`, since
/// an earlier process may have died with users online. Versions never fall behind the clock in
/// microseconds, so they keep rising after a restart.
///
/// Threads: one. Ownership: borrows the clock.
class MemoryOccupancy final : public OccupancyStore {
 public:
  explicit MemoryOccupancy(const Clock& clock) : clock_{clock} {}

  void report(const Rules& rules, const Report& report, EngineCompletion<Receipt> done) override;
  void list(SubjectKind kind, std::int64_t cursor, std::size_t limit,
            EngineCompletion<Page> done) override;

 private:
  struct GracePeriod {
    std::string_view subject;
    TimePoint end;
  };
  struct Presence {
    std::int64_t since = 0;  // The version at which it appeared.
    std::optional<std::list<GracePeriod>::iterator> grace;
  };
  using ByVersion = std::map<std::int64_t, std::string_view>;

  ByVersion& present(SubjectKind kind) { return kind == SubjectKind::user ? users_ : channels_; }
  void catch_up_with_clock();
  bool clear_delivered(std::int64_t version);
  void apply(const Rules& rules, const Change& change);
  bool end_grace_periods(const Rules& rules, TimePoint deadline);
  void record_change(const Rules& rules, OccupancyEvent::Kind kind, std::string_view name);
  void push(OccupancyEvent::Kind kind, std::string_view text);

  const Clock& clock_;
  std::string author_;
  std::int64_t version_ = 0;

  // This is a tree because rehashing a table of this size would stall the loop.
  std::map<std::string, Presence> subjects_;  // The three below borrow its keys.
  ByVersion users_;
  ByVersion channels_;
  std::list<GracePeriod> grace_periods_;

  std::deque<OccupancyEvent> outbox_;
  std::size_t outbox_bytes_ = 0;
  std::uint64_t unreported_losses_ = 0;
};

}  // namespace gyre::events
