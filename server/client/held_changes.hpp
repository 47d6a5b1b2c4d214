#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include "server/client/reply_size.hpp"
#include "server/hub/delivery.hpp"
#include "server/hub/newest_by_key.hpp"
#include "server/hub/tag_filters.hpp"

namespace gyre {

/// The changes that a map has had during one client's load: the newest of each key, oldest first.
///
/// Threads: the client's loop. Ownership: a MapLoad's.
class HeldChanges {
 public:
  /// Takes a change or a gap. The filters come first, so that a change which the client will not be
  /// sent never replaces one that it needs. More than `max_bytes` of changes are all lost.
  void add(const SharedParcel& parcel, const TagFilters& filters, std::size_t max_bytes);
  /// Frees the changes, and takes no more.
  void lose();
  bool is_lost() const { return is_lost_; }
  bool empty() const { return changes_.empty(); }

  /// Removes the oldest. Requires that it is not empty.
  SharedParcel take_one() { return changes_.pop(); }
  /// Removes a page of the oldest, and leaves out those with an offset up to `since`.
  Publications take_page(std::size_t count, std::size_t bytes, std::uint64_t since = 0);

  // The rest is for a map with a stream.

  /// Whether there have been changes after `since`, and these make up for all of them.
  bool follow(const proto::StreamPosition& since) const;
  /// As take_page(). But if the changes have not shrunk since the last call, it takes them all,
  /// since pages would never catch up with them.
  Publications take_catch_up_page(std::size_t count, std::size_t bytes, std::uint64_t since);
  /// The offset from which a client goes on after the last page.
  std::uint64_t taken_offset() const { return taken_offset_; }

 private:
  NewestByKey<SharedParcel> changes_;
  proto::StreamPosition last_;  // Of the last change that has arrived.
  std::uint64_t taken_offset_ = 0;
  std::size_t bytes_at_last_page_ = std::numeric_limits<std::size_t>::max();
  bool is_lost_ = false;
};

}  // namespace gyre
