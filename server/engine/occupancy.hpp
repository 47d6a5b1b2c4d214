#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "server/engine/engine.hpp"

// Which users are online and which channels are occupied, over all the nodes that share a store.

namespace gyre {

/// The first byte of a subject, whose rest is a user's id or a channel's name.
enum class SubjectKind : char { user = 'u', channel = 'c' };

/// Something that the store has decided, and keeps until a node says that the backend has it.
struct Notice {
  /// The letters are stored format.
  enum class Kind : char {
    online = 'U',
    offline = 'u',
    occupied = 'C',
    vacated = 'c',
    overflow = 'O',   ///< Events were dropped.
    reset = 'R',      ///< The store is new, or may have lost what it knew.
    node_lost = 'N',  ///< A lease ran out.
  };

  Kind kind = Kind::reset;
  std::int64_t version = 0;  ///< Above that of every earlier notice, and below 2^53.
  std::int64_t time_ms = 0;
  std::string author;  ///< The holder in whose call it was decided.
  std::string text;    ///< The user or the channel; with `overflow`, the number of events.
};

/// A subject is present while some node holds it, and for a grace after the last has let go. The
/// step that makes it come or go also puts the notice of that in an outbox.
///
/// A node holds under a lease, which each of its reports renews. A report says how things are, not
/// what to do, so one whose outcome is unknown is simply made again.
class OccupancyStore {
 public:
  /// How many changes a report may have. The store's own work in one call is bounded likewise.
  static constexpr std::size_t kMaxChanges = 500;
  static constexpr std::size_t kMaxNotices = 250;

  /// The same on every node.
  struct Rules {
    std::chrono::milliseconds grace{};
    std::chrono::milliseconds lease{};
    std::chrono::milliseconds claim{};  ///< How long no other node is handed the same notices.
    std::size_t max_outbox_bytes = 0;   ///< Past it, notices are dropped and counted.
    std::string wanted;                 ///< The kinds of notice to make.
  };

  struct Change {
    std::string subject;
    bool arrived = false;  ///< It has come to the node since the last report, if only for a moment.
    bool held = false;     ///< It is there now.
  };

  struct Report {
    std::string holder;          ///< Has no space.
    std::int64_t sequence = 0;   ///< Rises, so that a report which comes late does nothing.
    std::int64_t confirmed = 0;  ///< That of the holder's last report to be answered.
    std::int64_t version = 0;    ///< The highest that the node has seen.
    std::string origin;          ///< That of the node's last receipt.
    std::vector<Change> changes;
    std::int64_t delivered = 0;  ///< The backend has the notices up to this version.
    std::uint64_t lost = 0;      ///< Events that the node had to drop and cannot tell of itself.
    bool wants_notices = false;
    /// The node holds nothing, and gives up its lease. If it is the last, every grace ends now;
    /// if not, it is handed no notices.
    bool closing = false;
  };

  struct Receipt {
    /// The lease ran out, or the store lost a confirmed report. This one did nothing, and the node
    /// has to begin again as another holder.
    bool forgotten = false;
    bool has_more_work = false;
    std::int64_t version = 0;
    std::string origin;       ///< Which copy of a replicated store has answered.
    std::int64_t oldest = 0;  ///< The outbox has nothing below this version.
    std::uint64_t outbox_size = 0;
    std::uint64_t dropped = 0;    ///< In this call.
    std::vector<Notice> notices;  ///< The outbox's first.
  };

  struct Page {
    std::vector<std::string> names;
    std::int64_t version = 0;  ///< Later notices are above it.
    std::int64_t next = 0;     ///< Zero after the last page.
  };

  virtual ~OccupancyStore() = default;

  /// A node makes one at a time.
  virtual void report(const Rules& rules, const Report& report, EngineCompletion<Receipt> done) = 0;

  /// Those present, in the order of their coming, starting with a `cursor` of zero. Whatever is
  /// present when the last page is read has been on some page.
  virtual void list(SubjectKind kind, std::int64_t cursor, std::size_t limit,
                    EngineCompletion<Page> done) = 0;
};

}  // namespace gyre
