#include "server/hub/gap_notifier.hpp"

#include <algorithm>

#include "server/hub/subscriber.hpp"
#include "util/sharded.hpp"

namespace gyre {

void GapNotifier::add(Subscriber& subscriber) {
  if (is_waiting(subscriber)) return;
  Loop& loop = subscriber.loop();
  const Duration delay = reserve_delay(loop);
  if (delay <= Duration::zero()) return subscriber.notify_of_gap();

  const Waker notify = Waker::to<&Subscriber::notify_of_gap>(subscriber);
  loop.schedule(waiting_[loop.index()].try_emplace(&subscriber, notify).first->second, delay);
}

void GapNotifier::remove(const Subscriber& subscriber) {
  auto& waiting = waiting_[subscriber.loop().index()];
  if (waiting.erase(&subscriber) != 0) shrink_if_sparse(waiting);
}

bool GapNotifier::is_waiting(const Subscriber& subscriber) const {
  return waiting_[subscriber.loop().index()].contains(&subscriber);
}

// Reserved times are kSpacing apart. After a quiet period they start in the past, which is what
// lets the first kBurst through at once.
Duration GapNotifier::reserve_delay(Loop& loop) {
  const TimePoint now = loop.now();
  TimePoint last = last_reserved_;
  for (;;) {
    const TimePoint next = std::max<TimePoint>(last, now - kBurst * kSpacing) + kSpacing;
    if (next > now + kMaxDelay) return loop.jittered(2 * kMaxDelay) - kMaxDelay;
    if (last_reserved_.compare_exchange_weak(last, next)) return next - now;
  }
}

}  // namespace gyre
