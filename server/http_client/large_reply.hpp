#pragma once

#include <cstddef>
#include <list>

#include "server/runtime/held_bytes.hpp"

namespace gyre {

/// Counts a large body while it arrives. Such bodies, and those of the responses that have not been
/// destroyed yet, share one limit for the whole process.
///
/// Threads: one for each object.
class LargeReply {
 public:
  /// A body of up to this size is not counted, and never waits.
  static constexpr std::size_t kMaxSmallBytes = std::size_t{64} << 10;

  LargeReply();
  ~LargeReply();
  LargeReply(const LargeReply&) = delete;
  LargeReply& operator=(const LargeReply&) = delete;

  void set_size(std::size_t bytes) { bytes_.set(bytes); }

  /// Past the limit only the oldest may grow, and only once the finished responses are gone. So the
  /// total is at most one body over the limit, and each gets its turn.
  bool may_grow() const;

 private:
  HeldBytes<LargeReply> bytes_;
  std::list<const LargeReply*>::iterator place_;
};

}  // namespace gyre
