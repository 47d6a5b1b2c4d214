#pragma once

#include <atomic>

#include "server/api/context.hpp"
#include "server/transport/monitor_stream.hpp"

namespace gyre::admin {

/// Streams a channel's events to the page as they happen, as one line of JSON each:
///
///     {"publication":{…}}, {"join":{…}}, {"leave":{…}}
///     {"skipped":120}   that many events were left out here, so that the page can keep up
///     {"gap":true}      the node itself may have missed events here
///     {}                nothing is new, and the stream is alive
///
/// A tail is not a client. No permission is checked for it, and it does not appear in subscriber
/// counts, presence or joins.
///
/// Threads: any loop. Ownership: borrows its parts, and outlives the tails.
class LiveTails {
 public:
  static constexpr int kMaxOpen = 32;

  LiveTails(const ApiContext& node, Hub& hub) : node_{node}, hub_{hub} {}

  /// Starts streaming the request's `channel`. Once the response's head is sent, every later event
  /// is either shown or counted as skipped.
  void open(MonitorRequest request);

 private:
  class Tail;

  const ApiContext& node_;
  Hub& hub_;
  std::atomic<int> open_count_ = 0;
};

}  // namespace gyre::admin
