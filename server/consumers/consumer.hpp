#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "config/sections/consumers.hpp"
#include "server/consumers/message.hpp"
#include "server/runtime/async.hpp"

namespace gyre {
struct ApiContext;
}

namespace gyre::consumers {

/// The pause after the given number of failures in a row, which is at least 1. It doubles from
/// about 30 ms, and is at most 5 s.
Duration backoff(std::size_t failures);

/// The part of a consumer that is the same for every source: it runs messages as calls of the
/// server API, and keeps the consumer's metrics.
///
/// Threads: its loop's. Ownership: borrows its arguments.
class Consumer {
 public:
  Consumer(const config::Consumer& config, const ApiContext& node, Loop& loop);

  const config::Consumer& config() const { return config_; }
  const std::string& name() const { return config_.name; }
  const std::string& node_id() const;
  Loop& loop() const { return loop_; }
  /// run() drops a message whose body is longer than this.
  std::size_t max_body_bytes() const;

  /// Makes one attempt at `messages`, in their order and without a round trip for each. It waits
  /// while the mailboxes are full. It logs and counts each drop, and the failure if there is one.
  ///
  /// Returns how many of the first messages are finished, and can be acknowledged. If that is not
  /// all, the next has failed for now and no later one has taken effect: wait for backoff(), and
  /// pass the rest again. Calls for different partitions may overlap. The messages must stay in
  /// place until it returns. It begins no message after `deadline`.
  Async<std::size_t> run(std::span<Message> messages, TimePoint deadline = TimePoint::max());

  /// Counts a failed attempt to read from the source or to acknowledge.
  void count_error() const;
  /// These two set the metric of the source's state, and log each change of it or of its cause.
  void set_up();
  void set_down(std::string_view cause);
  /// Sets the metric of how many messages wait in the source.
  void set_lag(std::uint64_t messages) const;

 private:
  const config::Consumer& config_;
  const ApiContext& node_;
  Loop& loop_;
  std::optional<std::string> down_cause_;
};

}  // namespace gyre::consumers
