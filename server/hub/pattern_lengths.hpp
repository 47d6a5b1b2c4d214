#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "server/engine/engine.hpp"

namespace gyre {

/// Counts the node's open patterns by the length of their prefix. A channel matches at most one
/// pattern of each length, so finding its patterns takes one lookup for each length in use, however
/// many patterns there are.
///
/// Threads: any.
class PatternLengths {
 public:
  void add(std::string_view pattern) {
    ++counts_.at(pattern.size() - 1);
    ++total_;
  }
  void remove(std::string_view pattern) {
    --counts_.at(pattern.size() - 1);
    --total_;
  }
  bool empty() const { return total_ == 0; }

  /// Calls `visit` with each pattern that matches `channel` and may be open.
  void for_each_candidate(std::string_view channel, auto visit) const {
    std::string pattern;
    for (std::size_t length = 0; length < std::min(channel.size() + 1, counts_.size()); ++length) {
      if (counts_[length] > 0) visit(pattern.assign(channel, 0, length) += '*');
    }
  }

 private:
  std::array<std::atomic<std::uint32_t>, kMaxPatternBytes> counts_{};
  std::atomic<std::size_t> total_ = 0;
};

}  // namespace gyre
