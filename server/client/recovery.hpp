#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "server/client/history_reader.hpp"
#include "server/client/subscription.hpp"

namespace gyre {

/// Prepares a subscription to a stream: finds its starting position and, if the client asks to
/// recover, whether history holds all that it has missed. What fits goes in the result, and the
/// rest is left to a Replay. It writes all this into `prepared`.
///
/// Threads: the client's loop. Ownership: borrows its arguments, and outlives its coroutine.
class Recovery {
 public:
  /// How many publications are read for the result, unless `client.recovery_max_publication_limit`
  /// is set.
  static constexpr int kResultPublications = 300;

  /// The last four are the arguments of Subscription::prepare().
  Recovery(Client& client, const Subscription& subscription, const ChannelRules& rules,
           const SubscriptionPlan& plan, std::size_t* reply_bytes, PreparedSubscription& prepared);

  Async<CommandResult> run();

 private:
  Async<CommandResult> read_stream();
  Async<EngineResult<HistoryReader::Result>> read_history(bool is_recovering) const;
  Async<EngineResult<HistoryReader::Result>> read_missed(int count,
                                                         HistoryReader::Purpose purpose) const;
  Async<CommandResult> recover_stream(const HistoryPage& page);
  Async<CommandResult> recover_cache(const HistoryPage& page);
  bool is_too_large_for_client(std::span<const SharedPublication> first, bool has_more) const;
  Async<> accept(std::span<const SharedPublication> missed, std::uint64_t unread);
  Async<std::size_t> add_to_result(std::span<const SharedPublication> missed,
                                   std::size_t max_bytes);
  bool is_for_client(const proto::Publication& publication);
  bool reserve_in_reply(std::size_t bytes, std::size_t max_bytes);
  void replay_from(proto::StreamPosition position);
  CommandResult refuse(std::string_view reason);
  void trace_success(std::uint64_t count) const;

  Client& client_;
  const Subscription& subscription_;
  const ChannelRules& rules_;
  const SubscriptionPlan& plan_;
  std::size_t* const reply_bytes_;
  PreparedSubscription& prepared_;
  const proto::StreamPosition since_;  // The client's own position.
  const int limit_;           // On the publications that it has missed. Negative means none.
  std::size_t filtered_ = 0;  // This and the next count what the result has left out.
  std::size_t excluded_ = 0;
};

}  // namespace gyre
