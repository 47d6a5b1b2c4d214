#pragma once

#include <future>
#include <memory>
#include <vector>

#include "config/sections/consumers.hpp"
#include "server/api/context.hpp"
#include "server/consumers/consumer.hpp"
#include "server/consumers/source.hpp"

namespace gyre::consumers {

/// A node's enabled consumers, each with its source. With none, it holds and starts nothing.
///
/// Threads: the loop's, except where marked. Ownership: borrows the configuration, the loop and the
/// parts of `node`. Construct it before the loop runs, and destroy it after the loop has stopped.
class Consumers {
 public:
  Consumers(const std::vector<config::Consumer>& config, ApiContext node, Loop& loop);
  ~Consumers();

  /// Contacts every source. An error names the consumer.
  Async<SourceResult<>> open();
  void start();

  /// Has the sources take no more messages, and waits until they have acknowledged those under way
  /// or `deadline` has passed. Returns false in the second case, and can then be called again. Call
  /// it on a thread that is not a loop's.
  bool stop(TimePoint deadline);

 private:
  struct Entry {
    std::unique_ptr<Consumer> consumer;
    std::unique_ptr<Source> source;
  };

  Async<> stop_sources();

  const ApiContext node_;
  Loop& loop_;
  std::vector<Entry> entries_;
  bool is_started_ = false;
  Async<> stopping_;
  std::promise<void> stopped_;
  std::future<void> has_stopped_;  // Only for the thread that calls stop().
};

}  // namespace gyre::consumers
