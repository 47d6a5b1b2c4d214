#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "server/engine/engine.hpp"
#include "server/engine/nats/protocol.hpp"
#include "server/engine/nats/servers.hpp"
#include "server/net/outbound_connection.hpp"
#include "server/net/resolver.hpp"
#include "server/runtime/loop.hpp"

namespace gyre::nats {

struct Message {
  std::string_view subject;
  std::string_view payload;
  /// The mailboxes have been full for too long, so drop it instead of delivering it.
  bool overflow = false;
  /// This is not a message, but says that some of the subscription's may have been lost.
  bool gap = false;
};

/// One connection to one NATS server, from dialling until its first failure.
///
/// NATS acknowledges nothing, but it handles commands in order. So each call is followed by a PING.
/// The PONG confirms that the server has handled the call, and an error before it belongs to that
/// call.
///
/// Threads: its loop. A completion is never called before the call returns, except for an oversized
/// payload. Ownership: pending I/O keeps it alive, so end it with fail() or abandon().
class NatsConnection : public std::enable_shared_from_this<NatsConnection> {
 public:
  /// The connection fails if a call has waited this long and the server has sent nothing.
  static constexpr std::chrono::seconds kAnswerTimeout{4};
  /// It also fails if a call has waited this long behind the messages that the server is sending.
  static constexpr std::chrono::seconds kMaxAnswerTime{30};
  /// How long reading may pause for room in the mailboxes, while the server buffers what arrives.
  static constexpr std::chrono::seconds kMaxPause{1};

  class Listener {
   public:
    virtual void on_ready() = 0;
    virtual void on_message(Sid sid, const Message& message) = 0;
    /// Messages no longer have `overflow` set.
    virtual void on_overflow_end() = 0;
    /// The server has announced that it will close its connections.
    virtual void on_lame_duck() = 0;
    /// This is the last call. Unconfirmed calls fail right after it.
    virtual void on_closed(const std::string& reason) = 0;

   protected:
    ~Listener() = default;
  };

  struct Options {
    Server server;
    std::string client_name;
    /// If null, TLS is used only if the URL or server asks, with the system's roots.
    TlsContext tls;
    Duration dial_timeout;   ///< From the name lookup until the server accepts the login.
    Duration write_timeout;  ///< For each 64 KiB.
  };

  NatsConnection(Loop& loop, Options options, Listener& listener);

  void dial(Resolver& resolver);
  bool is_ready() const { return stage_ == Stage::ready; }
  const std::string& server_id() const { return info_.id; }
  bool is_lame_duck() const { return info_.lame_duck; }
  bool closed() const { return listener_ == nullptr; }
  void set_listener(Listener& listener) { listener_ = &listener; }

  // These may be called between on_ready() and on_closed().

  void publish(std::string_view subject, std::string_view payload, EngineCompletion<Done> done);
  /// The server ignores a `sid` that it already has.
  void subscribe(std::string_view subject, Sid sid, EngineCompletion<Done> done);
  void unsubscribe(Sid sid);
  /// Completes when the server has handled all earlier commands.
  void confirm(EngineCompletion<Done> done);

  /// Closes the connection, tells the listener, and fails all unconfirmed calls.
  void fail(const std::string& reason);
  /// Closes the connection and tells nobody. After the loop has stopped, any thread may call it.
  void abandon();

 private:
  static constexpr std::size_t kChunk = std::size_t{64} << 10;

  enum class Stage { resolving, connecting, greeting, securing, logging_in, ready };

  struct Call {
    TimePoint made_at;
    EngineCompletion<Done> done;
  };

  OutboundConnection::Callback then(void (NatsConnection::*step)(std::size_t));
  std::string activity() const;

  void on_connected(std::size_t size);
  void on_greeting();
  void log_in(std::size_t size);

  void read();
  void on_read(std::size_t size);
  void handle(const Frame& frame);
  void on_info(std::string_view json);
  void on_pong();
  void read_when_room();
  void on_room();
  void start_shedding();

  void flush_soon();
  void flush();
  void on_written(std::size_t size);

  void on_dial_timeout();
  void on_write_timeout();
  void check_oldest_call();

  Loop& loop_;
  const Options options_;
  Listener* listener_;
  Stage stage_ = Stage::resolving;
  ServerInfo info_;
  Resolver::Query lookup_;
  const std::shared_ptr<OutboundConnection> socket_;

  std::array<char, kChunk> chunk_{};
  std::string input_;  // Received bytes that are not yet a whole frame.
  TimePoint last_read_at_;
  bool shedding_ = false;

  std::string queued_;
  std::string writing_;
  std::size_t written_ = 0;

  std::deque<Call> calls_;
  std::optional<EngineError> call_error_;  // The server's error for the oldest call.

  Timer dial_timer_{Waker::to<&NatsConnection::on_dial_timeout>(*this)};
  Timer answer_timer_{Waker::to<&NatsConnection::check_oldest_call>(*this)};
  Timer pause_timer_{Waker::to<&NatsConnection::start_shedding>(*this)};
  Timer flush_timer_{Waker::to<&NatsConnection::flush>(*this)};
  Timer write_timer_{Waker::to<&NatsConnection::on_write_timeout>(*this)};
};

}  // namespace gyre::nats
