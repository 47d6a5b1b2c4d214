#pragma once

#include <algorithm>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "server/cluster/messages.hpp"

namespace gyre::api {

/// Yields channels in order of name, by a merge sort whose steps are short. A channel with
/// subscribers on several nodes occurs in several runs, and its counts are added up.
class ChannelMerger {
 public:
  using Entry = cluster::ChannelCounts::Entry;

  void add_run(std::vector<Entry> run) {
    if (run.empty()) return;
    std::ranges::sort(run, std::greater{}, &Entry::channel);
    runs_.push_back(std::move(run));
    std::ranges::push_heap(runs_, std::greater{}, next_name);
  }

  bool empty() const { return runs_.empty(); }

  /// Takes the channel whose name comes first.
  Entry take() {
    Entry first = pop();
    while (!empty() && next_name(runs_.front()) == first.channel) {
      first.subscribers += pop().subscribers;
    }
    return first;
  }

 private:
  static std::string_view next_name(const std::vector<Entry>& run) { return run.back().channel; }

  Entry pop() {
    std::ranges::pop_heap(runs_, std::greater{}, next_name);
    std::vector<Entry>& run = runs_.back();
    Entry entry = std::move(run.back());
    run.pop_back();
    if (run.empty()) {
      runs_.pop_back();
    } else {
      std::ranges::push_heap(runs_, std::greater{}, next_name);
    }
    return entry;
  }

  std::vector<std::vector<Entry>> runs_;  // A heap of non-empty runs, each in descending order.
};

}  // namespace gyre::api
