#pragma once

#include <chrono>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "config/sections/nats.hpp"
#include "server/engine/nats/connection.hpp"
#include "server/engine/nats/server_migration.hpp"
#include "server/engine/nats/subscriptions.hpp"

namespace gyre::nats {

/// Stays connected to one of the NATS servers, reconnecting for ever. It counts as working once
/// every subscription is restored, and for as long as the probe that it publishes to itself keeps
/// coming back. At other times calls fail at once: nothing is kept for later, and nothing is sent
/// twice. When a server announces its shutdown, the client moves to another without an outage.
///
/// Threads: its loop, except where marked. Receivers and completions must not call back into it.
/// Ownership: borrows the settings and the observer.
class NatsClient final : NatsConnection::Listener, ServerMigration::Owner {
 public:
  static constexpr std::chrono::seconds kProbeInterval{1};
  /// The longest wait before the next round, once every server has failed.
  static constexpr std::chrono::milliseconds kRedialDelay{500};
  /// Calls are queued while this many bytes are sent and unconfirmed. A confirmation arrives after
  /// the node's own copy of the message, so this also bounds how much of those the server buffers.
  static constexpr std::size_t kWindowBytes = std::size_t{4} << 20;
  /// Each call counts for this much besides its text. So the window also bounds how many calls fail
  /// at once when the connection closes.
  static constexpr std::size_t kBytesPerCall = 256;
  /// A call that has been queued for longer fails without being sent.
  static constexpr std::chrono::seconds kMaxQueueTime{30};

  class Observer {
   public:
    /// The client has stopped working, or works again and may have missed messages.
    virtual void on_availability_change(bool available) = 0;
    /// The client has moved to another server without missing anything.
    virtual void on_moved() = 0;
    /// Called once every kProbeInterval while the client works. It may publish.
    virtual void on_probe_returned() = 0;
    /// Messages no longer have `overflow` set.
    virtual void on_overflow_end() = 0;

   protected:
    ~Observer() = default;
  };

  NatsClient(const config::Nats& config, Loop& loop, std::string client_name, Observer& observer);
  NatsClient(const NatsClient&) = delete;
  NatsClient& operator=(const NatsClient&) = delete;
  ~NatsClient();

  /// Call this once. Fails if no server works on the first round, but keeps trying even then.
  void open(std::string probe_subject, EngineCompletion<Done> done);

  /// Every later connection gets the subscription. The current one needs subscribe().
  Sid add(Subscription subscription) { return subscriptions_.add(std::move(subscription)); }
  void subscribe(Sid sid, EngineCompletion<Done> done);
  void remove(Sid sid);

  void publish(std::string subject, std::string payload, EngineCompletion<Done> done);
  /// Completes when all earlier calls have completed.
  void confirm(EngineCompletion<Done> done);

  /// Valid only while the client works.
  const std::string& server_id() const { return connection_->server_id(); }

  /// Any thread may call this.
  std::optional<std::string> unhealthy_reason() const;

 private:
  struct QueuedCall {
    enum class Kind { publish, subscribe, confirm };

    Kind kind;
    Sid sid = 0;
    std::string subject;
    std::string payload;
    EngineCompletion<Done> done;
    TimePoint deadline;
  };

  void on_ready() override;
  void on_message(Sid sid, const Message& message) override;
  void on_overflow_end() override { observer_.on_overflow_end(); }
  void on_lame_duck() override;
  void on_closed(const std::string& reason) override;
  void on_migrated(ServerMigration::Result result) override;
  void on_migration_failed(const std::string& reason) override;

  void enqueue(QueuedCall call);
  void send_queued();
  void send(QueuedCall call);
  EngineCompletion<Done> count_in_window(QueuedCall& call);

  NatsConnection::Options options_for(std::size_t server) const;
  void dial();
  void leave_if_lame_duck();
  void probe();
  void on_probe_answered(const EngineResult<Done>& result);
  void set_unhealthy_reason(std::optional<std::string> unhealthy_reason);
  EngineError unavailable() const { return {unhealthy_reason().value_or("")}; }

  const config::Nats& config_;
  Loop& loop_;
  const std::string client_name_;
  Observer& observer_;
  Resolver resolver_;

  std::vector<Server> servers_;
  TlsContext tls_;
  std::size_t current_ = 0;
  std::vector<std::string> failures_;  // The errors of the current round through the servers.
  EngineCompletion<Done> opened_;
  std::shared_ptr<NatsConnection> connection_;
  bool available_ = false;

  std::deque<QueuedCall> queue_;
  std::size_t unconfirmed_bytes_ = 0;

  Subscriptions subscriptions_;
  // Subscriptions that the server refused. They are retried after each probe.
  std::vector<Sid> refused_;

  ServerMigration migration_{loop_, subscriptions_, *this};
  std::size_t migration_target_ = 0;

  Sid probe_sid_ = 0;
  bool probe_returned_ = false;

  mutable std::mutex mutex_;
  std::optional<std::string> unhealthy_reason_ = "NATS is not connected yet";

  Timer dial_timer_{Waker::to<&NatsClient::dial>(*this)};
  Timer probe_timer_{Waker::to<&NatsClient::probe>(*this)};
  Timer queue_timer_{Waker::to<&NatsClient::send_queued>(*this)};
};

}  // namespace gyre::nats
