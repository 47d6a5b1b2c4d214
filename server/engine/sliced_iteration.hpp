#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>

#include "server/runtime/loop.hpp"

namespace gyre {

/// Visits the entries of a large map, such as one with an entry for each channel, a time slice at a
/// time. The map may change between two slices, but not during a visit.
///
/// Threads: the loop's. Ownership: borrows the loop and the map.
template <class T>
class SlicedIteration {
 public:
  using Visitor = std::function<void(const std::string& name, T& value)>;

  SlicedIteration(Loop& loop, std::map<std::string, T>& map, Visitor visit)
      : loop_{loop}, map_{map}, visit_{std::move(visit)} {}

  /// Visits every entry that is in the map now and stays there. An iteration in progress is
  /// finished before the next begins, so that frequent calls cannot starve the last entries.
  void start() {
    if (job_.pending()) {
      again_ = true;
    } else {
      step();
    }
  }

 private:
  void step() {
    for (auto entry = map_.lower_bound(next_); entry != map_.end();) {
      visit_(entry->first, entry->second);
      if (++entry != map_.end() && loop_.slice_is_over()) {
        next_ = entry->first;
        return loop_.enqueue(Work::maintenance, job_);
      }
    }
    next_.clear();
    if (std::exchange(again_, false)) loop_.enqueue(Work::maintenance, job_);
  }

  Loop& loop_;
  std::map<std::string, T>& map_;
  const Visitor visit_;
  std::string next_;
  bool again_ = false;
  Timer job_{Waker::to<&SlicedIteration::step>(*this)};
};

}  // namespace gyre
