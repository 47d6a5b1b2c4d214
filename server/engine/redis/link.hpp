#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "config/sections/redis.hpp"
#include "server/engine/redis/resp.hpp"
#include "server/engine/redis/script.hpp"
#include "server/net/tls_context.hpp"
#include "server/runtime/async.hpp"

namespace gyre {
class Resolver;
}

namespace gyre::redis {

using Endpoint = config::RedisShard::Endpoint;

std::string to_string(const Endpoint& endpoint);

/// What the links of one shard share. It borrows its parts.
struct Dialer {
  Loop& loop;
  Resolver& resolver;
  const config::RedisShard& config;
  TlsContext data_tls;
  TlsContext sentinel_tls;
};

/// The connection to one server, dialled when a command needs it. The commands of one turn of the
/// loop go out in one write, without waiting for earlier replies.
///
/// A command is written at most once. If one is unanswered after `io_timeout`, or the connection
/// breaks, all that are unanswered fail. Connecting has `connect_timeout` to itself.
///
/// Threads: the dialer's loop. Ownership: not to be destroyed from inside one of its callbacks.
class Link {
 public:
  /// A `subscriber` is connected to a data node, and is also sent messages.
  enum class Peer { sentinel, data, subscriber };

  /// For a subscriber that wants its messages. It is not read while the loops' mailboxes are full.
  class Listener {
   public:
    virtual void on_message(std::string_view topic, std::string_view payload) = 0;
    /// The subscriptions have ended with the connection.
    virtual void on_down(const EngineError& error) = 0;

   protected:
    ~Listener() = default;
  };

  Link(const Dialer& dialer, Endpoint endpoint, Peer peer, Listener* listener = nullptr);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link();

  /// An error reply is a reply. `done` may be called before this returns.
  void send(const Arguments& command, EngineCompletion<Reply> done);
  /// The same, for a coroutine.
  Future<EngineResult<Reply>> ask(const Arguments& command);
  /// `arguments` begin with the number of keys, and `context` follows them: see Script.
  void run(const Script& script, const Arguments& arguments, const Arguments& context,
           EngineCompletion<Reply> done);

  /// Makes the next run of each script bring its source.
  void forget_scripts() { known_scripts_.clear(); }

  /// Ends the connection.
  void fail(std::string_view cause);

  const Endpoint& endpoint() const { return endpoint_; }
  Loop& loop() const { return dialer_.loop; }
  bool idle() const { return unanswered_.empty() && failed_.empty(); }
  /// The number of the current connection or, if there is none, of the next.
  std::uint64_t connection() const { return connections_ended_; }
  /// Why the last connection ended.
  const EngineError& last_error() const { return last_error_; }

 private:
  struct Wire;
  struct Unanswered {
    EngineCompletion<Reply> done;
    TimePoint deadline;
  };

  bool admit(const EngineCompletion<Reply>& done);
  void enqueue(Command command, EngineCompletion<Reply> done);
  void expect(EngineCompletion<Reply> done);

  void dial();
  void greet(const Arguments& command, const char* step,
             void (Link::*next)(const Value&) = nullptr);
  void connect(const std::vector<std::string>& addresses);
  void on_connected(std::size_t size);
  void on_secured(std::size_t size);
  void on_greeted(const Value& reply);

  void flush();
  void on_written(std::size_t size);
  void read();
  void on_read(std::size_t size);
  void on_deadline();

  auto then(void (Link::*step)(std::size_t)) const;
  void hang_up();
  void report_failures();

  const Dialer& dialer_;
  const Endpoint endpoint_;
  const Peer peer_;
  Listener* const listener_;

  std::shared_ptr<Wire> wire_;  // Null while there is no connection.
  std::string outgoing_;
  std::deque<Unanswered> unanswered_;
  std::list<std::deque<Unanswered>> failed_;  // By connection. Yet to be told, and none is empty.
  Timer report_failures_{Waker::to<&Link::report_failures>(*this)};
  std::vector<const Script*> known_scripts_;
  std::uint64_t connections_ended_ = 0;

  EngineError last_error_;
  TimePoint redial_at_;
  Timer flush_{Waker::to<&Link::flush>(*this)};
  Timer deadline_{Waker::to<&Link::on_deadline>(*this)};
};

/// Makes an error reply the failure of the call.
EngineResult<Reply> unless_refused(EngineResult<Reply> reply);

}  // namespace gyre::redis
