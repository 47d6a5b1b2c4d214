#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "proto/messages.hpp"
#include "server/backend/proxy.hpp"
#include "server/runtime/async.hpp"
#include "server/session/clients.hpp"
#include "server/session/context.hpp"
#include "server/session/failure.hpp"
#include "server/session/history_reads.hpp"
#include "server/session/keep_alive.hpp"
#include "server/session/meter.hpp"
#include "server/session/rate_limits.hpp"
#include "server/session/settings.hpp"
#include "server/session/subscription_set.hpp"
#include "server/session/task_set.hpp"
#include "server/session/transport.hpp"
#include "server/session/waiting_input.hpp"

namespace gyre {

/// The client protocol for one connection. Bytes come in, packets go to the writer; it has no
/// socket, and its time is the loop's.
///
/// Each command is a coroutine that the session owns, so closing cancels what is under way and no
/// late answer finds it gone. Whatever would pull the ground from under a caller (dropping
/// subscriptions or coroutines, reading on) is left to settle() or to a job, which the loop calls.
///
/// Threads: its loop's. Ownership: the transport's, which outlives it, as the writer does.
class Session : public SessionIndex::Entry {
 public:
  Session(const SessionContext& node, Loop& loop, Writer& writer, Transport& transport,
          TransportTraits traits, Greeting greeting = {});
  ~Session();

  // For the transport.

  /// If not, it calls Transport::resume_input() when it does.
  bool accepts_input() const { return !waiting_input_ && !saturated(); }
  /// It is waiting for the backend, who need not be asked about a client that has left. So the
  /// transport should look out for that.
  bool awaits_backend() const { return backend_calls_ > 0; }
  /// Runs the commands in one message. Only while accepts_input(). With `has_turn`, the message
  /// has already waited for its turn as Work::input.
  void receive(std::string_view input, bool has_turn = false);
  /// A one-way transport's only input.
  void connect(proto::ConnectRequest request);

  /// The first close wins. `reason` names the cause for the log, with any variable text in quotes.
  void close(const proto::Disconnect& why, std::string_view reason = {});
  void on_writer_event(WriterEvent event);

  bool connected() const { return state_ == State::connected; }
  bool closed() const { return state_ == State::closed; }
  /// It is closed, and its teardown is waiting in the queue for Work::close. Destroying it before
  /// that has ended is correct, but does all the rest in one step.
  bool is_tearing_down() const { return teardown_.pending(); }
  const SessionMeter& meter() const { return meter_; }

  // For the server API: server_orders.cpp. Only while connected().

  void order_subscribe(SubscribeOrder order, std::shared_ptr<Clients::Errand> errand);
  void order_unsubscribe(std::string channel, std::shared_ptr<Clients::Errand> errand);
  void order_refresh(const RefreshOrder& order);
  ClientReport report() const;
  std::int64_t connected_at_ms() const { return connected_at_ms_; }
  bool has_subscription(std::string_view channel) const { return subscriptions_.contains(channel); }
  /// Ends whatever the node's bans no longer allow. Also while connecting.
  void obey_bans();
  /// For the order that has just closed it.
  void hold_until_torn_down(std::shared_ptr<Clients::Errand> errand) {
    profile().closed_by = std::move(errand);
  }

  // For its parts.

  const SessionContext& node() const { return node_; }
  Loop& loop() const { return loop_; }
  Writer& writer() const { return writer_; }
  Dialect dialect() const { return traits_.dialect; }
  const std::string& client_id() const { return client_id_; }
  const std::string& user() const { return user_; }
  const std::string& app_name() const { return known().app_name; }
  std::string_view session_id() const { return transport_.session_id(); }
  proto::ClientInfo client_info() const { return {user_, client_id_, info_}; }
  bool backed_up() const { return backed_up_; }
  std::optional<std::string_view> check_token_of(const Subscription& subscription) const;
  void on_fault(const Subscription& subscription, Subscriber::Fault fault);
  /// A recovery that holds a publication over 1 MiB is about to be sent.
  void on_large_recovery() { profile().large_recovery_at = loop_.now(); }
  /// For whatever is about to add to a channel. Await it only if Hub::must_wait().
  Async<> wait_for_room(std::string_view channel);
  /// Enqueues the events that still wait for it in the backlogs of its channels, so that nothing
  /// overtakes them. It may be closed afterwards.
  void catch_up();
  /// Reads history for a pending subscription, at a moment when its reply can be sent at once.
  Async<EngineResult<HistoryReads::Read>> read_stream(const Subscription& subscription,
                                                      HistoryQuery query,
                                                      HistoryReads::Purpose purpose);

 private:
  enum class State : std::uint8_t { opened, connecting, connected, failed, closed };
  using Id = std::uint32_t;
  using ReplyBody = decltype(proto::Reply::body);
  using PushBody = decltype(proto::Push::body);
  struct Admission;

  // Who allowed a subscription that the client asked for, and on what terms.
  struct Authorization {
    Source source = Source::namespace_rule;
    SubscriptionGrant grant;
    std::unique_ptr<const TokenId> token;  // Null unless a subscription token allowed it.
  };

  // The subscribe commands that may be in progress at once, unless client.concurrency is set.
  static constexpr std::int64_t kMaxParallelSubscribes = 128;

  // What a bare, anonymous client has no need of.
  struct Profile {
    std::string app_name;
    std::string app_version;
    std::string meta;
    std::optional<TokenId> token;
    std::unique_ptr<SessionIndex::Alias> token_alias;
    ClientHeaders headers;
    Allowance allowance;
    std::optional<TimePoint> large_recovery_at;
    std::unique_ptr<Semaphore> rereads;  // Lets one recovery at a time read its history again.
    std::shared_ptr<Clients::Errand> closed_by;
    std::optional<proto::Disconnect> untold_end;  // The observer has yet to hear of it.
  };

  // A reload may destroy what these two give at any co_await. A command that needs it for longer
  // starts with hold_settings(), and so ends by the settings that it began with.
  const Settings& settings() const { return node_.settings.of(loop_); }
  const config::Client& config() const { return settings().config.client; }
  std::shared_ptr<const Settings> hold_settings() const { return node_.settings.hold(loop_); }

  std::int64_t unix_now() const { return loop_.clock().unix_seconds(); }

  // session.cpp: life and output.
  void note_end(const proto::Disconnect& why);
  void tell_observer_of_end();
  void tear_down();
  Async<> end_lost_subscriptions();
  Profile& profile();
  const Profile& known() const;
  ProxyCaller as_caller() const;
  template <class Decision>
  Async<Decision> consult(Async<Decision> call) {
    ++backend_calls_;
    Decision decision = co_await call;
    --backend_calls_;
    co_return decision;
  }
  void keep(Async<> task);
  void settle();
  void reply(Id id, ReplyBody body);
  void push(std::string_view channel, PushBody body);
  void send(Packet packet);
  void release_held_replies();
  void count_reply(std::size_t bytes);
  void watch_writer();
  void settle_soon() { loop_.defer(settle_); }
  bool left_large_recovery_unread() const;
  void send_ping();
  void on_no_pong();
  void announce_end(std::string_view channel, const proto::Unsubscribe& why,
                    std::string_view reason);

  // dispatch.cpp: input.
  bool saturated() const;
  bool may_overlap(const proto::Command& command) const;
  std::string_view run_commands(std::string_view input, bool caught_up, bool has_turn = false);
  bool may_run_at_once(std::string_view input) const;
  void resume_input();
  void queue_waiting_input(Work kind);
  void on_input_turn();
  void run_waiting_input(bool has_turn);
  void dispatch(proto::Command command);
  Async<> execute(proto::Command command);
  Verdict check_rate(Operation operation);
  Async<Verdict> check_shared_rate(Operation operation);
  Async<> execute_within_shared_rate(proto::Command command);
  void refuse(const proto::Command& command, const Failure& failure);
  void log_refusal(std::string_view method, std::string_view channel, const Failure& failure) const;

  // connect.cpp
  Async<Verdict> handle(Id id, proto::ConnectRequest& request);
  Async<Verdict> authenticate(const proto::ConnectRequest& request, Admission& admission);
  Async<Verdict> verify_token(std::string_view token, Admission& admission);
  Async<Verdict> ask_backend(Proxy& proxy, const proto::ConnectRequest& request,
                             Admission& admission);
  Async<Verdict> enrol(Admission& admission);
  void welcome(Id id, proto::ConnectResult result, std::int64_t expire_at);
  void turn_away(const proto::Command& command, const proto::Error& error, std::string_view reason);

  // connect_channels.cpp
  Async<Verdict> add_personal_channel(Admission& admission);
  Async<Verdict> evict_rivals(std::string channel, std::uint32_t own_entries);
  Verdict add_requested_channels(const proto::ConnectRequest& request, Admission& admission);
  Async<Verdict> authorize_channel(const std::string& channel, const proto::SubscribeRequest& entry,
                                   Admission& admission);
  Async<Verdict> authorize_channels(const proto::ConnectRequest& request, Admission& admission);
  Async<Verdict> subscribe_and_welcome(Id id, const proto::ConnectRequest& request,
                                       Admission& admission);
  void refuse_channel(const std::string& channel, const Failure& failure, Admission& admission);

  // subscribe.cpp
  Async<Verdict> handle(Id id, proto::SubscribeRequest& request);
  Async<Verdict> handle(Id id, proto::UnsubscribeRequest& request);
  Async<Verdict> complete_subscribe(Id id, const proto::SubscribeRequest& request);
  Async<Expected<Authorization, Failure>> authorize(const Settings& held, ChannelAccess access,
                                                    const proto::SubscribeRequest& request);
  bool exceeds_channel_limit(std::size_t count) const;

  // channel_commands.cpp
  Async<Verdict> handle(Id id, proto::PublishRequest& request);
  Async<Verdict> handle(Id id, proto::PresenceRequest& request);
  Async<Verdict> handle(Id id, proto::PresenceStatsRequest& request);
  Async<Verdict> handle(Id id, proto::HistoryRequest& request);
  Async<Verdict> handle(Id id, proto::RPCRequest& request);
  Expected<ChannelAccess, Failure> access_to(std::string_view channel) const;

  // expiry.cpp
  Async<Verdict> handle(Id id, proto::RefreshRequest& request);
  Async<Verdict> handle(Id id, proto::SubRefreshRequest& request);
  Verdict check_same_channels(const ConnectionClaims& claims) const;
  proto::Refresh set_expiry(std::int64_t expire_at);
  void on_deadline();
  void on_tick();
  Async<> tick_subscriptions();
  void tick(Subscription& subscription);
  void expire(Subscription& subscription, std::string_view reason);

  // backend_refresh.cpp
  Async<> refresh_by(Proxy& proxy);
  Async<> refresh_by(Proxy& proxy, Subscription& asked_about);

  // server_orders.cpp
  void set_token(TokenId token);
  Verdict check_bans() const;
  Async<> subscribe_as_ordered(SubscribeOrder order, std::shared_ptr<Clients::Errand> errand);
  Async<> unsubscribe_as_ordered(std::string channel, std::shared_ptr<Clients::Errand> errand);

  const SessionContext& node_;
  Loop& loop_;
  Writer& writer_;
  Transport& transport_;
  const TransportTraits traits_;
  State state_ = State::opened;
  bool exclusive_ = false;  // A command is running that no other may overtake.
  bool draining_ = false;   // The next command waits until all that are running have ended.
  bool has_lost_subscription_ = false;
  bool backed_up_ = false;           // Input waits until the peer has read its replies.
  bool pending_ = true;              // It has never been connected.
  std::uint32_t turn_of_share_ = 0;  // The last in which a command ran without being queued.
  bool deadline_is_due_ = false;     // `deadline_` has fired, and now waits in a queue.
  bool ticking_ = false;
  bool detached_ = false;                // The first step of the teardown is done.
  std::uint32_t overlapping_bytes_ = 0;  // Of the commands started since none was running.
  std::uint32_t reply_bytes_ = 0;        // Since the socket was last seen to have room.
  std::uint32_t running_ = 0;            // Commands.
  std::uint32_t backend_calls_ = 0;
  SessionMeter meter_{transport_.name()};

  const std::string client_id_;
  std::string user_;
  std::string info_;
  std::int64_t connected_at_ms_ = 0;
  std::unique_ptr<Profile> profile_;

  std::unique_ptr<WaitingInput> waiting_input_;
  std::vector<Packet> held_replies_;  // To publishes whose publications are still in the mailbox.

  KeepAlive keep_alive_;
  Timer deadline_{Waker::to<&Session::on_deadline>(*this)};  // To connect; then to refresh.
  Timer tick_{Waker::to<&Session::on_tick>(*this)};
  Timer settle_{Waker::to<&Session::settle>(*this)};
  Timer teardown_{Waker::to<&Session::tear_down>(*this)};

  SubscriptionSet subscriptions_{*this};
  TaskSet tasks_;  // Last, since they refer to all the rest.
};

}  // namespace gyre
