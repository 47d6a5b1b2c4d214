#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "queue/waker.hpp"
#include "server/poll/memory_use.hpp"
#include "server/poll/messages.hpp"
#include "server/runtime/timer_wheel.hpp"

namespace gyre {

class HeldUpdate;
class TrackerSet;
struct Tracker;

/// The trackers of each key of one shared poll on one loop, and a queue of the keys that the home
/// loop has yet to be told about. A key is in that queue at most once.
///
/// Threads: one. Ownership: borrows the trackers and `memory`.
class TrackerIndex {
 public:
  struct Key {
    std::vector<Tracker*> trackers;
    std::optional<std::uint64_t> lowest_version;
    bool is_queued = false;
  };
  using Keys = std::map<std::string, Key, std::less<>>;

  /// Roughly the most memory that one more tracker of this key takes, here and on the home loop.
  static std::size_t max_bytes_for(std::string_view key);

  /// `on_queued` is called whenever a report is queued.
  TrackerIndex(MemoryUse& memory, Waker on_queued) : memory_{memory}, on_queued_{on_queued} {}

  Keys::iterator find_or_add(std::string_view key);
  void add(Tracker& tracker);
  /// The key's last tracker takes its place in the list.
  void remove(Tracker& tracker);
  /// Has the home loop told of the tracker's version, so that it is sent whatever it lacks.
  void claim_version(const Tracker& tracker);
  std::span<Tracker* const> trackers_of(std::string_view key) const;

  std::size_t queued() const { return queue_.size(); }
  /// How many reports have ever been queued.
  std::uint64_t queued_total() const { return queued_total_; }
  KeyReport take_report();

 private:
  void queue(Keys::iterator entry);

  MemoryUse& memory_;
  const Waker on_queued_;
  Keys keys_;
  std::deque<Keys::iterator> queue_;
  std::uint64_t queued_total_ = 0;
};

/// One client's interest in one key. It is linked in its set's queue while it has `held`.
struct Tracker : ListHook {
  TrackerSet* set = nullptr;
  TrackerIndex::Keys::iterator key;
  std::shared_ptr<const HeldUpdate> held;  ///< What it is sent once the socket has room.
  std::uint64_t version = 0;               ///< The one that the client has.
  std::int64_t expire_at = 0;              ///< Its signature's, in Unix seconds. 0 means never.
  std::uint32_t place = 0;                 ///< In its key's list.
  bool is_started = false;                 ///< Nothing is pushed before the reply to its track.
  bool has_delta_base = false;
};

}  // namespace gyre
