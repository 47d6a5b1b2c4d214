#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "server/client/subscription.hpp"

namespace gyre {

/// Prepares a subscription to a stream: finds its starting position and, if the client asks to
/// recover, the publications that it has missed. It writes both into `prepared`.
///
/// Threads: the client's loop. Ownership: borrows its arguments, and outlives its coroutine.
class Recovery {
 public:
  /// The last four are the arguments of Subscription::prepare().
  Recovery(Client& client, const Subscription& subscription, const ChannelRules& rules,
           const SubscriptionPlan& plan, ReplySize* reply, PreparedSubscription& prepared);

  Async<CommandResult> run();

 private:
  Async<CommandResult> read_stream();
  HistoryQuery recovery_query() const;
  Async<CommandResult> recover_from(const HistoryPage& page);
  Expected<Publications, std::string_view> find_missed(const HistoryPage& page);
  Async<bool> convert_to_deltas(Publications& missed, std::size_t max_bytes) const;
  std::optional<std::string> check_recovered_size(const Publications& missed,
                                                  std::size_t bytes) const;
  void accept(Publications missed, std::size_t bytes);
  bool try_add_to_reply(const Publications& missed);
  void trace_success(std::size_t count) const;
  void log_failure(std::string_view reason) const;

  Client& client_;
  const Subscription& subscription_;
  const ChannelRules& rules_;
  const SubscriptionPlan& plan_;
  ReplySize* const reply_;
  PreparedSubscription& prepared_;
  const proto::StreamPosition since_;  // The client's own position.
  const bool is_cache_mode_;           // Only the newest publication is recovered.
  const int limit_;                    // On the publications that are read. Negative means none.
  std::size_t filtered_ = 0;           // This and the next count what find_missed() has left out.
  std::size_t excluded_ = 0;
};

}  // namespace gyre
