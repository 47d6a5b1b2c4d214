#pragma once

#include <chrono>
#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "config/sections/nats.hpp"
#include "server/engine/nats/connection.hpp"
#include "server/engine/nats/handover.hpp"
#include "server/engine/nats/subscriptions.hpp"

namespace gyre::nats {

/// Keeps a working connection to one of the servers, for ever. It works once it has every
/// subscription, and for as long as a message that it publishes to itself keeps coming back.
/// At other times calls fail at once: nothing is kept for later, and nothing is sent twice.
/// It leaves a server that announces its shutdown without ceasing to work.
///
/// Threads: its loop, except where marked. Receivers and completions must not call back into it.
/// Ownership: borrows the settings and the observer.
class Link final : Connection::Listener, Handover::Owner {
 public:
  static constexpr std::chrono::seconds kProbeInterval{1};
  /// At most, once every server has been tried.
  static constexpr std::chrono::milliseconds kRedialDelay{500};
  /// Calls wait their turn while this much has been sent and not confirmed. A confirmation comes
  /// behind the node's own copy of the message, so this also bounds what the server holds of those.
  static constexpr std::size_t kWindowBytes = std::size_t{4} << 20;
  /// What a call counts for besides its text. So the window also bounds how many calls fail in one
  /// step when the connection ends.
  static constexpr std::size_t kBytesPerCall = 256;
  /// A call whose turn comes later than this fails, and is not sent.
  static constexpr std::chrono::seconds kMaxQueueTime{30};

  class Observer {
   public:
    /// The link has stopped working, or works again and may have missed messages.
    virtual void on_link_change(bool works) = 0;
    /// The link has moved to another server, and has missed nothing.
    virtual void on_moved() = 0;
    /// Once in each kProbeInterval while the link works. It may publish.
    virtual void on_probe_returned() = 0;
    /// Messages come without `overflow` again.
    virtual void on_overflow_end() = 0;

   protected:
    ~Observer() = default;
  };

  Link(const config::Nats& config, Loop& loop, std::string client_name, Observer& observer);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link();

  /// Once. Fails if no server works at the first try, and goes on trying even then.
  void open(std::string probe_subject, EngineCompletion<Done> done);

  /// Every later connection gets the subscription. The present one needs subscribe().
  Sid add(Subscription subscription) { return subscriptions_.add(std::move(subscription)); }
  void subscribe(Sid sid, EngineCompletion<Done> done);
  void remove(Sid sid);

  void publish(std::string subject, std::string payload, EngineCompletion<Done> done);
  /// Ends once the calls made before it have.
  void confirm(EngineCompletion<Done> done);

  /// While the link works.
  const std::string& server_id() const { return connection_->server_id(); }

  /// Any thread.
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
  void on_handed_over(Handover::Result result) override;
  void on_handover_failed(const std::string& reason) override;

  void enqueue(QueuedCall call);
  void send_queued();
  void send(QueuedCall call);
  EngineCompletion<Done> count_in_window(QueuedCall& call);

  Connection::Options options_for(std::size_t server) const;
  void dial();
  void leave_if_lame_duck();
  void probe();
  void on_probe_answered(const EngineResult<Done>& result);
  void retry_refused();
  void set_trouble(std::optional<std::string> unhealthy_reason);
  EngineError unavailable() const { return {unhealthy_reason().value_or("")}; }

  const config::Nats& config_;
  Loop& loop_;
  const std::string client_name_;
  Observer& observer_;
  Resolver resolver_;

  std::vector<Server> servers_;
  TlsContext tls_;
  std::size_t current_ = 0;
  std::vector<std::string> failures_;  // In this round of the servers.
  EngineCompletion<Done> opened_;
  std::shared_ptr<Connection> connection_;
  bool works_ = false;

  std::deque<QueuedCall> queue_;
  std::size_t unconfirmed_bytes_ = 0;

  Subscriptions subscriptions_;
  std::vector<Sid> refused_;  // By the present server, which is asked again after each probe.

  Handover handover_{loop_, subscriptions_, *this};
  std::size_t handover_target_ = 0;

  Sid probe_sid_ = 0;
  bool probe_returned_ = false;

  mutable std::mutex mutex_;
  std::optional<std::string> trouble_ = "NATS is not connected yet";

  Timer dial_timer_{Waker::to<&Link::dial>(*this)};
  Timer probe_timer_{Waker::to<&Link::probe>(*this)};
  Timer queue_timer_{Waker::to<&Link::send_queued>(*this)};
};

}  // namespace gyre::nats
