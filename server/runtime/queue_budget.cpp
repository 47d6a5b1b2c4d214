#include "server/runtime/queue_budget.hpp"

#include <functional>
#include <iterator>

#include "server/metrics/series.hpp"

namespace gyre {

bool QueueBudget::Booking::operator<(const Booking& other) const {
  return bytes != other.bytes ? bytes < other.bytes : std::less<>{}(writer, other.writer);
}

QueueBudget::QueueBudget(LoopGroup& loops, std::size_t limit)
    : loops_{loops}, limit_{limit}, condemned_(loops.size()) {
  for (std::size_t i = 0; i < loops.size(); ++i) loops[i].flushes().stalled().charge_to(*this, i);
}

void QueueBudget::set_limit(std::size_t limit) {
  Wakeups wakeups;
  const std::lock_guard lock{mutex_};
  limit_ = limit;
  condemn_excess(wakeups);
}

void QueueBudget::rebook(std::size_t loop_index, Writer& writer, std::size_t before,
                         std::size_t bytes) {
  {
    Wakeups wakeups;
    const std::lock_guard lock{mutex_};
    std::unordered_set<Writer*>& condemned = condemned_[loop_index];
    if (bookings_.erase({before, &writer, loop_index}) > 0) total_ -= before;
    if (bytes == 0) {
      condemned.erase(&writer);  // It has caught up just in time, or is gone.
    } else if (!condemned.contains(&writer)) {
      // Of equals, the one at hand goes: that frees memory at once, with no other loop's help.
      const bool is_furthest = !bookings_.empty() && bytes >= bookings_.rbegin()->bytes;
      if (is_furthest && bytes > before && total_ + bytes > limit_) {
        condemned.insert(&writer);
      } else {
        bookings_.insert({bytes, &writer, loop_index});
        total_ += bytes;
        condemn_excess(wakeups);
      }
    }
    if (bytes < before || condemned.empty()) return;
  }
  // Now, since the rest of this turn could take much more memory before the mailbox is read.
  evict_condemned(loop_index);
}

void QueueBudget::condemn_excess(Wakeups& wakeups) {
  while (total_ > limit_) {
    const Booking largest = bookings_.extract(std::prev(bookings_.end())).value();
    total_ -= largest.bytes;
    const std::size_t index = largest.loop_index;
    if (condemned_[index].empty()) {
      loops_[index].post([this, index] { evict_condemned(index); }, wakeups);
    }
    condemned_[index].insert(largest.writer);
  }
}

void QueueBudget::evict_condemned(std::size_t loop_index) {
  while (Writer* writer = take_condemned(loop_index)) {
    metrics::budget_disconnects.at().add();
    writer->evict();
  }
}

Writer* QueueBudget::take_condemned(std::size_t loop_index) {
  const std::lock_guard lock{mutex_};
  std::unordered_set<Writer*>& condemned = condemned_[loop_index];
  return condemned.empty() ? nullptr : condemned.extract(condemned.begin()).value();
}

}  // namespace gyre
