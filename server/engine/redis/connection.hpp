#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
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

/// Returns null if `tls` is not enabled, and throws if its certificates are unusable.
TlsContext dial_context(const config::Tls& tls);

/// What all parts of one shard share. It borrows the loop, the resolver and the configuration.
struct ShardEnvironment {
  Loop& loop;
  Resolver& resolver;
  const config::RedisShard& config;
  TlsContext data_tls;
  TlsContext sentinel_tls;
};

/// A connection to one Redis server, which is dialled whenever a command needs it. The commands of
/// one turn of the loop are pipelined in one write.
///
/// A command is written at most once. If one is unanswered after `io_timeout`, or the connection
/// breaks, all unanswered commands fail. Connecting has its own `connect_timeout`.
///
/// Threads: the shard's loop. Ownership: do not destroy it from one of its own callbacks.
class RedisConnection {
 public:
  /// A `subscriber` connects to a data node, and also receives pub/sub messages.
  enum class Role { sentinel, data, subscriber };

  /// Receives a subscriber's messages. A connection with a listener stops reading while the loops'
  /// mailboxes are full.
  class Listener {
   public:
    virtual void on_message(std::string_view topic, std::string_view payload) = 0;
    /// The connection has closed, and its subscriptions with it.
    virtual void on_down(const EngineError& error) = 0;

   protected:
    ~Listener() = default;
  };

  RedisConnection(const ShardEnvironment& env, Endpoint endpoint, Role role,
                  Listener* listener = nullptr);
  RedisConnection(const RedisConnection&) = delete;
  RedisConnection& operator=(const RedisConnection&) = delete;
  ~RedisConnection();

  /// An error reply from Redis counts as success here; see fail_on_error_reply(). `done` may be
  /// called before this returns.
  void send(const Arguments& command, EngineCompletion<Reply> done);
  void send(const Arguments& command) {
    send(command, [](const auto& /*reply*/) {});
  }
  /// Like send(), for a coroutine.
  Future<EngineResult<Reply>> ask(const Arguments& command);
  /// `arguments` begin with the number of keys. `context` is appended to them: see Script.
  void run(const Script& script, const Arguments& arguments, const Arguments& context,
           EngineCompletion<Reply> done);

  /// Makes the next run of each script send its source instead of its digest.
  void forget_scripts() { known_scripts_.clear(); }

  /// Closes the connection, and fails all unanswered commands.
  void fail(std::string_view cause);

  const Endpoint& endpoint() const { return endpoint_; }
  Loop& loop() const { return env_.loop; }
  bool idle() const { return pending_.empty() && failed_.empty(); }
  /// Identifies the current socket or, if there is none, the next. It changes whenever one closes.
  std::uint64_t socket_id() const { return socket_id_; }
  /// Why the last socket closed.
  const EngineError& last_error() const { return last_error_; }

 private:
  struct Socket;
  struct PendingCommand {
    EngineCompletion<Reply> done;
    TimePoint deadline;
  };

  bool ensure_dialled(const EngineCompletion<Reply>& done);
  void enqueue(Command command, EngineCompletion<Reply> done);
  void expect_reply(EngineCompletion<Reply> done);

  void dial();
  void send_handshake(const Arguments& command, std::string_view step);
  void on_connected(std::size_t size);
  void start_handshake(std::size_t size);

  void flush();
  void on_written(std::size_t size);
  void read();
  void on_read(std::size_t size);
  void on_deadline();

  auto then(void (RedisConnection::*step)(std::size_t)) const;
  void close_socket();
  void report_failures();

  const ShardEnvironment& env_;
  const Endpoint endpoint_;
  const Role role_;
  Listener* const listener_;

  std::shared_ptr<Socket> socket_;  // Null while disconnected.
  std::string outgoing_;
  std::deque<PendingCommand> pending_;
  // Commands whose failure is yet to be reported, by socket. No element is empty.
  std::list<std::deque<PendingCommand>> failed_;
  Timer report_failures_{Waker::to<&RedisConnection::report_failures>(*this)};
  std::vector<const Script*> known_scripts_;
  std::uint64_t socket_id_ = 0;

  EngineError last_error_;
  TimePoint redial_at_;
  Timer flush_{Waker::to<&RedisConnection::flush>(*this)};
  Timer deadline_{Waker::to<&RedisConnection::on_deadline>(*this)};
};

/// Turns an error reply into a failed result.
EngineResult<Reply> fail_on_error_reply(EngineResult<Reply> reply);

}  // namespace gyre::redis
