#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/event_id.hpp"
#include "queue/waker.hpp"

namespace gyre {

/// Gives the events of one stream their ids, as they are written.
///
/// An event is encoded once for all subscribers, with an id that has only its own channel's entry.
/// That is the whole id of a stream with one channel, so such a stream sends the event unchanged.
/// Any other stream puts the entries of all its channels in its place. Since this happens as the
/// event is written, an id never covers a publication that is still in a batch or has been dropped.
///
/// Threads: the stream's loop.
class EventIds {
 public:
  /// `on_end` is called once, from inside the writer, when the stream's last event is written.
  explicit EventIds(Waker on_end) : on_end_{on_end} {}

  /// Puts a channel in the id from the next event on, unless it is there already. The events of a
  /// channel that has not been added are sent with no id.
  void add(const proto::EventIdEntry& entry);
  /// Takes out the channels whose keys `is_wanted` rejects.
  void keep_only(const std::function<bool(std::string_view key)>& is_wanted);
  std::size_t size() const { return entries_.size(); }

  /// Whether the stream's last event has been written. Nothing may follow it.
  bool has_ended() const { return has_ended_; }

  /// Takes note of the events of one packet, if they can be sent as they are. Otherwise it does
  /// nothing, and each of them must go to append_id().
  bool pass_unchanged(std::string_view events);
  /// Appends the id line of the next event, if it gets one. `own_id` is the id that it came with.
  void append_id(std::string_view own_id, std::string& out);

 private:
  std::vector<std::string>::iterator place_of(std::string_view key);
  bool update(std::string_view entry);

  const Waker on_end_;
  std::vector<std::string> entries_;  // Sorted, which orders them by key.
  std::size_t final_count_ = 0;
  bool has_new_entry_ = false;  // No event has carried it yet.
  bool has_ended_ = false;
};

}  // namespace gyre
