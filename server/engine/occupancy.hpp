#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "server/engine/engine.hpp"

// Tracks which users are online and which channels are occupied, on all nodes that share a store.

namespace gyre {

/// A subject is a user or a channel. It is written as this byte, followed by the id or name.
enum class SubjectKind : char { user = 'u', channel = 'c' };

/// A change that the store has detected. It stays in the store's outbox until a node reports that
/// the backend has received it.
struct OccupancyEvent {
  /// The letters are stored, so they must not change.
  enum class Kind : char {
    online = 'U',
    offline = 'u',
    occupied = 'C',
    vacated = 'c',
    overflow = 'O',   ///< Events were dropped.
    reset = 'R',      ///< The store is new, or may have lost its state.
    node_lost = 'N',  ///< A node's lease has expired.
  };

  Kind kind = Kind::reset;
  std::int64_t version = 0;  ///< Greater than that of every earlier event, and below 2^53.
  std::int64_t time_ms = 0;
  std::string author;  ///< The holder whose report caused the event.
  std::string text;    ///< The user or the channel; with `overflow`, the number of events.
};

/// A subject is present while some node holds it, and for a grace period after the last one has
/// released it. Whenever a subject appears or disappears, the store atomically adds an event to its
/// outbox.
///
/// A node holds subjects under a lease, which each of its reports renews. A report describes a
/// state, not an action, so a report whose result is unknown can simply be sent again.
class OccupancyStore {
 public:
  /// These bound a report and a receipt. The store's own work in one call has similar bounds.
  static constexpr std::size_t kMaxChanges = 500;
  static constexpr std::size_t kMaxEvents = 250;

  /// These must be the same on every node.
  struct Rules {
    std::chrono::milliseconds grace{};
    std::chrono::milliseconds lease{};
    /// For this long, events handed to one node go to no other.
    std::chrono::milliseconds claim{};
    std::size_t max_outbox_bytes = 0;  ///< Beyond this, events are dropped and counted.
    std::string wanted;                ///< The letters of the event kinds to produce.
  };

  struct Change {
    std::string subject;
    bool arrived = false;  ///< It has appeared on the node since the last report, if only briefly.
    bool held = false;     ///< It is on the node now.
  };

  struct Report {
    std::string holder;          ///< Identifies the node's lease. It contains no space.
    std::int64_t sequence = 0;   ///< Increases with each report, so that a late one is ignored.
    std::int64_t confirmed = 0;  ///< The sequence of this holder's last answered report.
    std::int64_t version = 0;    ///< The highest event version that the node has seen.
    std::string origin;          ///< The `origin` of the node's last receipt.
    std::vector<Change> changes;
    std::int64_t delivered = 0;  ///< The backend has received the events up to this version.
    /// How many events the node dropped and cannot report to the backend itself.
    std::uint64_t lost = 0;
    bool wants_events = false;
    /// The node holds nothing and gives up its lease. If it is the last node, all grace periods end
    /// now. Otherwise it is handed no events.
    bool closing = false;
  };

  struct Receipt {
    /// The lease has expired, or the store has lost a confirmed report. This report had no effect,
    /// and the node must start again as a new holder.
    bool forgotten = false;
    bool has_more_work = false;
    std::int64_t version = 0;
    std::string origin;       ///< Identifies the replica of the store that answered.
    std::int64_t oldest = 0;  ///< The outbox has nothing below this version.
    std::uint64_t outbox_size = 0;
    std::uint64_t dropped = 0;           ///< How many events this call dropped.
    std::vector<OccupancyEvent> events;  ///< The oldest events in the outbox.
  };

  struct Page {
    std::vector<std::string> names;
    std::int64_t version = 0;  ///< Later events have a higher version.
    std::int64_t next = 0;     ///< The cursor of the next page, or zero after the last.
  };

  virtual ~OccupancyStore() = default;

  /// A node has at most one report in flight.
  virtual void report(const Rules& rules, const Report& report, EngineCompletion<Receipt> done) = 0;

  /// Lists the present subjects in order of arrival. Pass a `cursor` of zero for the first page.
  /// Every subject that is present when the last page is read has appeared on some page.
  virtual void list(SubjectKind kind, std::int64_t cursor, std::size_t limit,
                    EngineCompletion<Page> done) = 0;
};

}  // namespace gyre
