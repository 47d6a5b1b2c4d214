#include "server/runtime/timer_wheel.hpp"

#include <algorithm>
#include <bit>

namespace gyre {

using std::chrono::milliseconds;

void TimerWheel::schedule(Timer& timer, TimePoint deadline) {
  const auto tick = std::chrono::ceil<milliseconds>(std::max(deadline, origin_) - origin_).count();
  timer.cancel();
  timer.tick_ = std::max(static_cast<std::uint64_t>(tick), tick_ + 1);
  insert(timer);
}

// A timer goes to the level of the highest digit in which its tick differs from the present.
void TimerWheel::insert(Timer& timer) {
  const auto level = static_cast<unsigned>(std::bit_width(timer.tick_ ^ tick_) - 1) / kSlotBits;
  const auto slot = (timer.tick_ >> (level * kSlotBits)) % (1U << kSlotBits);
  levels_[level].slots[slot].push_back(timer);
  levels_[level].occupied |= std::uint64_t{1} << slot;
}

IntrusiveList<Timer> TimerWheel::advance(TimePoint now) {
  const auto target =
      static_cast<std::uint64_t>(std::chrono::floor<milliseconds>(now - origin_).count());
  IntrusiveList<Timer> due;
  if (target <= tick_) return due;

  for (auto next = next_slot(); next && next->tick <= target; next = next_slot()) {
    tick_ = next->tick;
    while (!next->timers->empty()) {
      Timer& timer = next->timers->front();
      timer.cancel();
      timer.tick_ > tick_ ? insert(timer) : due.push_back(timer);
    }
  }
  tick_ = target;
  return due;
}

std::optional<TimePoint> TimerWheel::next_deadline() {
  const auto next = next_slot();
  if (!next) return std::nullopt;
  return origin_ + milliseconds{next->tick};
}

std::optional<TimerWheel::NextSlot> TimerWheel::next_slot() {
  for (unsigned index = 0; index < kLevels; ++index) {
    Level& level = levels_[index];
    for (; level.occupied != 0; level.occupied &= level.occupied - 1) {
      const auto slot = static_cast<std::uint64_t>(std::countr_zero(level.occupied));
      if (level.slots[slot].empty()) continue;
      const unsigned shift = index * kSlotBits;
      const std::uint64_t level_start = tick_ >> (shift + kSlotBits) << (shift + kSlotBits);
      return NextSlot{&level.slots[slot], level_start + (slot << shift)};
    }
  }
  return std::nullopt;
}

}  // namespace gyre
