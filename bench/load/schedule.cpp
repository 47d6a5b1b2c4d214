#include "bench/load/schedule.hpp"

#include <cmath>

namespace gyre::load {

Schedule::Schedule(const Load& load, Time start, Time end) : load_{load}, start_{start}, end_{end} {
  constexpr double rounding = 1e-9;  // So that 0.07 s at 100 a second is 7, not 8.
  const double bursts = std::ceil(to_seconds(end - start) * load.rate / load.burst - rounding);
  if (bursts > 0) total_ = static_cast<std::uint64_t>(bursts) * load.burst;
}

void Schedule::advance(Time now, std::size_t outstanding) {
  for (Time time = next(); time <= now; time = next()) {
    lateness_.add(now - time);
    released_ += load_.burst;
  }
  while (now < end_ && outstanding + window_.size() < load_.outstanding) window_.push_back(now);
}

Time Schedule::take() {
  if (window_.empty()) return time_of(taken_++);
  const Time time = window_.front();
  window_.pop_front();
  return time;
}

void Schedule::clear() {
  total_ = released_ = taken_;
  window_.clear();
}

Time Schedule::time_of(std::uint64_t index) const {
  return start_ + from_seconds(static_cast<double>(index - index % load_.burst) / load_.rate);
}

}  // namespace gyre::load
