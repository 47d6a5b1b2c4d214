#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/auth/grant.hpp"
#include "server/auth/permissions.hpp"
#include "server/hub/channel_service.hpp"
#include "server/hub/subscriber.hpp"
#include "server/runtime/async.hpp"
#include "server/session/failure.hpp"
#include "server/session/reply_size.hpp"
#include "server/session/report.hpp"
#include "server/session/session_index.hpp"

namespace gyre {

class Session;

/// A subscription that has been allowed.
struct SubscriptionPlan {
  std::string channel;
  Source source;
  std::unique_ptr<const TokenId> token;  ///< Null unless a subscription token allowed it.
  const config::ChannelOptions& options;
  SubscriptionFeatures features;
  SubscriptionGrant grant;
  proto::SubscribeRequest request;  ///< For its position, deltas, filter and flags.
  config::RecoveryMode recovery_mode = options.force_recovery_mode;
  /// The reply that is to carry what is recovered. Null if there is none, so that all is pushed.
  ReplySize* reply = nullptr;
};

/// One connection in one channel. It is pending, with the name reserved, until start(). Destroying
/// it at any point undoes all that was done: delivery, presence and the join.
///
/// Threads: the session's loop. Ownership: the session's.
class Subscription final : public Subscriber {
 public:
  /// What to tell the client, and what to start with once it has been told.
  struct Prepared {
    proto::SubscribeResult result;
    StartOptions terms;
  };

  Subscription(Session& session, std::string channel, Source source, std::uint32_t generation);
  ~Subscription();

  /// Takes the place of `old` without a leave, and without missing what was on its way to it.
  void replace(std::unique_ptr<Subscription> old, const config::ChannelOptions& options);

  /// Registers first and reads the stream last, so that whatever is published meanwhile is in that
  /// read, or held back, or both. The plan's options are from `rules`, which outlive the coroutine.
  Async<Expected<Prepared, Failure>> prepare(const ChannelRules& rules, SubscriptionPlan& plan);

  /// All of prepare() that comes before the read. Await it first. The arguments outlive
  /// the coroutine.
  Async<Verdict> enter(const ChannelRules& rules, SubscriptionPlan& plan);

  /// Call it right after queueing the result. Pushes what was recovered and is not in that.
  void start(StartOptions terms);

  // Its destruction does these too, if they have not been done.

  void tell_observer_of_end();
  /// Ends delivery for good. Presence and the leave are left to its destruction.
  void detach();

  /// Renews presence, and checks the position if it is time.
  void tick();

  /// `token` is null unless the source is a subscription token.
  void set_source(Source source, std::unique_ptr<const TokenId> token);
  void set_info(std::string info) { info_ = std::move(info); }

  bool expired(std::int64_t unix_seconds) const {
    return expire_at_ != 0 && unix_seconds > expire_at_;
  }
  /// Zero is never.
  void refresh(std::int64_t expire_at) { expire_at_ = expire_at; }
  /// It does not expire while the backend is being asked.
  void await_refresh() { expire_at_ = 0; }

  const std::string& channel() const { return channel_; }
  const config::ChannelOptions& options() const { return *options_; }
  Source source() const { return source_; }
  bool client_side() const {
    return source_ >= Source::subscription_token && source_ <= Source::insecure_mode;
  }
  const TokenId* token() const { return token_.get(); }
  /// Tells it from earlier and later subscriptions of its session to the same channel.
  std::uint32_t generation() const { return generation_; }
  bool pending() const { return !started_; }
  proto::ClientInfo client_info() const;

 private:
  ChannelRef ref() const { return {channel_, *options_}; }

  Async<Verdict> locate(const ChannelRules& rules, const SubscriptionPlan& plan,
                        Prepared& prepared);
  std::optional<std::string> check_recovery_size(const ChannelRules& rules,
                                                 const SubscriptionPlan& plan,
                                                 const Publications& missed,
                                                 std::size_t bytes) const;
  bool add_to_reply(ReplySize& reply, const Publications& missed) const;
  void log_failed_recovery(const SubscriptionPlan& plan, std::string_view reason) const;
  void push_missed(const Publications& missed);
  Async<> check_position();
  enum class StreamCheck { unreadable, at_top, behind, other_stream };
  Async<StreamCheck> compare_with_stream();
  void on_fault(Fault fault) override;

  Session& session_;
  const std::string channel_;
  std::shared_ptr<const config::ChannelOptions> options_;  // Kept through reloads.
  std::string info_;
  std::int64_t expire_at_ = 0;
  std::unique_ptr<const TokenId> token_;
  std::unique_ptr<SessionIndex::Alias> token_alias_;
  Async<> position_check_;
  const std::uint32_t generation_;
  Source source_;
  bool started_ = false;
  bool has_presence_ = false;
  bool emits_join_leave_ = false;
  bool owes_leave_ = false;
  bool observed_ = false;
};

}  // namespace gyre
