#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "server/client/client_index.hpp"
#include "server/client/context.hpp"
#include "server/client/expiry.hpp"
#include "server/client/identity.hpp"
#include "server/client/keep_alive.hpp"
#include "server/client/meter.hpp"
#include "server/client/outbox.hpp"
#include "server/client/settings.hpp"
#include "server/client/subscription_set.hpp"
#include "server/client/task_set.hpp"
#include "server/client/transport.hpp"

namespace gyre {

class PendingOrder;
class TokenBuckets;

/// One connection, whatever transport carries it. It ties its parts together, and takes them
/// through the connection's life from open to close. It has no socket and reads no input.
///
/// It owns every coroutine that works on it, so closing cancels them and no late result finds it
/// gone. Nothing is destroyed under a caller: close() leaves that to later jobs of the loop.
///
/// Threads: its loop's. Ownership: a Session's. The writer and the transport outlive it.
class Client final : public ClientIndex::Entry, private KeepAlive::Owner {
 public:
  enum class State : std::uint8_t { opened, connecting, connected, rejected, closed };

  /// The loop calls `on_progress` after a task has ended, the outbox has drained, the client has
  /// closed, or defer_work() has been called. That is the moment to go on with waiting input.
  Client(const ClientContext& context, Loop& loop, Writer& writer, Transport& transport,
         TransportTraits traits, RequestIdentity request_identity, Waker on_progress);
  ~Client();

  // Its parts.

  Identity& identity() { return identity_; }
  const Identity& identity() const { return identity_; }
  SubscriptionSet& subscriptions() { return subscriptions_; }
  const SubscriptionSet& subscriptions() const { return subscriptions_; }
  Expiry& expiry() { return expiry_; }
  Outbox& outbox() { return outbox_; }
  const Outbox& outbox() const { return outbox_; }
  KeepAlive& keep_alive() { return keep_alive_; }
  const KeepAlive& keep_alive() const { return keep_alive_; }
  const ClientMeter& meter() const { return meter_; }
  /// The state of `client.rate_limit` for this connection.
  TokenBuckets& token_buckets();

  std::string_view id() const { return identity_.client_id(); }
  const std::string& user() const { return identity_.user(); }
  /// Its transport, format and app, in words.
  std::string describe() const;

  // Its surroundings.

  const ClientContext& context() const { return context_; }
  Loop& loop() const override { return loop_; }
  Writer& writer() const { return outbox_.writer(); }
  Transport& transport() const { return transport_; }
  TransportTraits traits() const { return traits_; }
  Dialect dialect() const { return traits_.dialect; }
  std::int64_t unix_now() const { return loop_.clock().unix_seconds(); }

  /// A reload may destroy the result at any co_await.
  const Settings& settings() const { return context_.settings.of(loop_); }
  /// For a coroutine that has to end with the settings that it began with.
  std::shared_ptr<const Settings> hold_settings() const { return context_.settings.hold(loop_); }

  // Its life.

  State state() const { return state_; }
  bool connected() const { return state_ == State::connected; }
  bool closed() const { return state_ == State::closed; }
  /// When its connect command began, in Unix milliseconds.
  std::int64_t connected_at_ms() const { return connected_at_ms_; }

  void begin_connect();
  /// Starts the pings. The connect result must be queued next.
  void complete_connect();
  /// Undoes a connect that has failed, and leaves the connection open.
  void reject_connect();

  /// Only the first call counts. `reason` is for the log, and has any variable text in quotes.
  void close(const proto::Disconnect& why, std::string_view reason = {});
  /// Whether it is closed and still has teardown steps waiting in the queue for Work::close.
  /// Destroying it meanwhile is correct, but does all those steps at once.
  bool is_tearing_down() const;
  /// Keeps the order that has just closed it from ending before its teardown has.
  void hold_until_torn_down(std::shared_ptr<PendingOrder> order);

  /// Closes it, or ends some of its subscriptions, if the node's bans say so.
  void enforce_bans();

  // Work on its behalf.

  /// Keeps the coroutine alive until it ends or the client is torn down.
  void own_task(Async<> task);
  /// Has the loop call run_deferred_work() once the mailbox has been read.
  void defer_work() { loop_.defer(deferred_work_); }

  /// Waits until the channel takes another event. Await it only if Hub::must_wait().
  Async<> wait_for_room(std::string_view channel);

  ProxyCaller as_proxy_caller() const;
  /// Awaits a command's call to a proxy. Meanwhile awaits_backend() is true.
  template <class Result>
  Async<Result> await_backend(Async<Result> call) {
    ++backend_calls_;
    Result result = co_await call;
    --backend_calls_;
    co_return result;
  }
  /// While this is true the transport should watch for a hang-up, so that the backend is not asked
  /// about a client that has left.
  bool awaits_backend() const { return backend_calls_ > 0; }

  /// Also records it for traces.
  void log_refusal(std::string_view method, std::string_view channel,
                   const CommandError& error) const;

 private:
  struct Teardown;

  void run_deferred_work();
  void take_teardown_step();
  void report_disconnect(const proto::Disconnect& why);
  void report_disconnect_if_due();
  void trace_close(const proto::Disconnect& why, std::string_view reason) const;
  void send_ping() override;
  void on_pong_timeout() override;

  const ClientContext& context_;
  Loop& loop_;
  Transport& transport_;
  const Waker on_progress_;
  const TransportTraits traits_;
  State state_ = State::opened;
  bool has_ever_connected_ = false;
  std::uint32_t backend_calls_ = 0;
  ClientMeter meter_{transport_.name()};
  std::int64_t connected_at_ms_ = 0;
  Timer deferred_work_{Waker::to<&Client::run_deferred_work>(*this)};
  std::unique_ptr<TokenBuckets> token_buckets_;  // Null until a rate limit needs them.
  std::unique_ptr<Teardown> teardown_;           // Null until close().

  Identity identity_;
  Outbox outbox_;
  KeepAlive keep_alive_;
  Expiry expiry_{*this};
  SubscriptionSet subscriptions_{*this};
  TaskSet tasks_;  // Last, so that they are cancelled before anything that they use is destroyed.
};

}  // namespace gyre
