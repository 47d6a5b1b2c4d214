#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>

#include "server/hub/subscriber.hpp"
#include "server/poll/held_update.hpp"
#include "server/poll/messages.hpp"
#include "server/poll/tracker_index.hpp"
#include "server/runtime/async.hpp"

namespace gyre {

/// The keys that one subscription tracks. It decides what the client is sent of each update, and
/// drops the keys whose signatures have expired.
///
/// While the client's socket refuses bytes, each key holds only its newest update. The keys are
/// then sent in the order in which they began to wait, so that a busy one does not starve the
/// others.
///
/// Threads: the client's loop. Ownership: shared. It outlives its subscription, so that its keys
/// can be dropped in time slices. After end(), others may call only has_ended().
class TrackerSet : public ListHook {
 public:
  /// Keys are dropped `extra_delay` after their signatures have expired.
  TrackerSet(TrackerIndex& index, Subscriber& subscriber, Writer& writer, Duration extra_delay);

  std::size_t size() const { return trackers_.size(); }
  bool contains(std::string_view key) const { return trackers_.contains(key); }

  /// Has the node follow the key, but pushes nothing for it until track().
  void reserve(std::string_view key, std::int64_t expire_at);
  void track(std::string_view key, std::uint64_t version, std::int64_t expire_at);
  void untrack(std::string_view key);

  /// Pushes or holds the update, unless the client has its version. Pushing a removal destroys the
  /// tracker.
  void deliver(Tracker& tracker, OfferedUpdate& offered);

  /// The number of the epoch that the client was told.
  void set_epoch(std::uint64_t number) { epoch_ = number; }
  /// Fails the subscription if it tracks keys and was told an epoch other than this one.
  void check_epoch(std::uint64_t number);

  /// The subscription has ended, and nothing more is pushed.
  void end();
  bool has_ended() const { return subscriber_ == nullptr; }
  /// Requires size() > 0.
  void drop_one() { untrack(trackers_.begin()->first); }

 private:
  bool is_live() const { return !has_ended() && subscriber_->attached() && subscriber_->live(); }
  Tracker& find_or_add(std::string_view key);
  void push(Tracker& tracker, const KeyUpdate& update);
  void push_held();
  Waker unblocked_waker() { return Waker::to<&TrackerSet::push_held>(*this); }
  void set_expiry(Tracker& tracker, std::int64_t expire_at);
  Duration time_until_dropped(std::int64_t expire_at) const;
  void on_expiry();
  Async<> drop_expired();

  TrackerIndex& index_;
  Loop& loop_;
  Subscriber* subscriber_;
  Writer& writer_;  // Valid until end().
  const Duration extra_delay_;
  std::uint64_t epoch_ = 0;
  std::map<std::string_view, Tracker> trackers_;  // The index holds the names.
  std::optional<std::int64_t> earliest_expiry_;   // Set while `expiry_` is pending.
  IntrusiveList<Tracker> waiting_;
  Timer pushing_held_{unblocked_waker()};
  Timer expiry_{Waker::to<&TrackerSet::on_expiry>(*this)};
  Async<> dropping_expired_;
};

}  // namespace gyre
