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
  bool overflow = false;  ///< The loops have had no room for too long: drop what would go there.
  bool gap = false;       ///< It is no message: some of the subscription's may have been lost.
};

/// One connection to one server, from dialling to its first fault.
///
/// NATS acknowledges nothing, but it works in order. So each call is followed by a PING, whose PONG
/// says that the server has dealt with it, and an error in between is that call's.
///
/// Threads: its loop. No completion is called before the call returns, but for an oversized
/// payload. Ownership: its I/O keeps it alive, so end it with fail() or abandon().
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  /// A call ends the connection once it has waited this long with nothing coming from the server,
  static constexpr std::chrono::seconds kAnswerTimeout{4};
  /// or this long behind the messages that the server has queued for the node.
  static constexpr std::chrono::seconds kMaxAnswerTime{30};
  /// How long reading may wait for room in the mailboxes, while the server holds what arrives.
  static constexpr std::chrono::seconds kMaxPause{1};

  class Listener {
   public:
    virtual void on_ready() = 0;
    virtual void on_message(Sid sid, const Message& message) = 0;
    /// Messages come without `overflow` again.
    virtual void on_overflow_end() = 0;
    /// The server has announced that it will close its connections.
    virtual void on_lame_duck() = 0;
    /// The last call. Those who still wait for an answer are told right after it.
    virtual void on_closed(const std::string& reason) = 0;

   protected:
    ~Listener() = default;
  };

  struct Options {
    Server server;
    std::string client_name;
    TlsContext tls;  ///< Null: only if the URL or the server asks, and with the system's roots.
    Duration dial_timeout;   ///< From the name's lookup to the server's accepting the login.
    Duration write_timeout;  ///< For each 64 KiB.
  };

  Connection(Loop& loop, Options options, Listener& listener);

  void dial(Resolver& resolver);
  bool is_ready() const { return stage_ == Stage::ready; }
  const std::string& server_id() const { return info_.id; }
  bool is_lame_duck() const { return info_.lame_duck; }
  bool closed() const { return listener_ == nullptr; }
  void set_listener(Listener& listener) { listener_ = &listener; }

  // Between on_ready() and on_closed().

  void publish(std::string_view subject, std::string_view payload, EngineCompletion<Done> done);
  /// The server ignores a `sid` that it already has.
  void subscribe(std::string_view subject, Sid sid, EngineCompletion<Done> done);
  void unsubscribe(Sid sid);
  /// Ends once the server has dealt with all that came before.
  void confirm(EngineCompletion<Done> done);

  /// Closes, and tells the listener and every caller.
  void fail(const std::string& reason);
  /// Closes, and tells nobody. Any thread, once the loop has stopped.
  void abandon();

 private:
  static constexpr std::size_t kChunk = std::size_t{64} << 10;

  enum class Stage { resolving, connecting, greeting, securing, logging_in, ready };

  struct Call {
    TimePoint made_at;
    EngineCompletion<Done> done;
  };

  OutboundConnection::Callback then(void (Connection::*step)(std::size_t));
  std::string activity() const;

  void on_resolved(const DnsResult& answer);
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
  std::string input_;  // The start of a frame.
  TimePoint last_read_at_;
  bool shedding_ = false;

  std::string queued_;
  std::string writing_;
  std::size_t written_ = 0;

  std::deque<Call> calls_;
  std::optional<EngineError> refusal_;  // Of the oldest call.

  Timer dial_timer_{Waker::to<&Connection::on_dial_timeout>(*this)};
  Timer answer_timer_{Waker::to<&Connection::check_oldest_call>(*this)};
  Timer pause_timer_{Waker::to<&Connection::start_shedding>(*this)};
  Timer flush_timer_{Waker::to<&Connection::flush>(*this)};
  Timer write_timer_{Waker::to<&Connection::on_write_timeout>(*this)};
};

}  // namespace gyre::nats
