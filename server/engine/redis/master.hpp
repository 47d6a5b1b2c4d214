#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "server/engine/redis/connection.hpp"
#include "server/engine/redis/names.hpp"
#include "server/engine/redis/server_info.hpp"
#include "server/engine/redis/term.hpp"
#include "server/engine/redis/topology.hpp"

namespace gyre::redis {

class PublisherRegistration;

/// The connection to one master, and the facts that scripts must be given because a managed Redis
/// may forbid them to ask: the master's time and its origin. The origin is the Term and the
/// generation (see PublisherRegistration). A stream takes a new epoch whenever the origin changes.
///
/// If INFO does not identify the server process, two further checks detect a restart or failover:
/// - Every node keeps a second connection subscribed to the term's witness topic. A subscription
///   does not survive a restart or a failover, so a new connection accepts the stored term only if
///   that topic still has a subscriber.
/// - A proxy may keep connections open through a failover. So a numbered checkpoint is written
///   after the publications of each turn, and the term ends if the last checkpoint has been lost.
///
/// Threads: the shard's loop. Ownership: borrows its arguments. Destroy it only while idle(), or
/// after the loop has stopped.
class Master {
 public:
  /// What the last identify() found.
  struct Status {
    Term term;
    std::int64_t generation = 0;
    ServerInfo info;
    TimePoint asked_at;
    /// Why keys cannot be read, for example because the Cluster is down.
    std::optional<EngineError> read_error;
    /// Why keys cannot be written, for example because Redis is out of memory.
    std::optional<EngineError> write_error;
  };

  Master(const ShardEnvironment& env, const Names& names, const Topology& topology,
         Endpoint endpoint);

  /// Connects if necessary, and refreshes the status. Fails if the server is unreachable or not a
  /// master. Completions are called in order.
  void identify(EngineCompletion<Done> done);
  /// The same, for a coroutine.
  Future<EngineResult<Done>> identify();
  /// Whether status() was read on the current connection.
  bool identified() const { return identified_socket_ == connection_.socket_id(); }
  const Status& status() const { return status_; }

  /// Requires identified(). `arguments` begin with the number of keys.
  void run(const Script& script, const Arguments& arguments, EngineCompletion<Reply> done);
  /// Call this after sending a publication, so that a checkpoint follows it.
  void on_published();

  /// The keys that describe this master. Returns nothing for a Cluster node that has no slot.
  std::optional<MasterKeys> keys() const;
  /// Unix microseconds by Redis's clock, as estimated from its answers to TIME.
  std::int64_t now_us() const;
  std::int64_t now_ms() const { return now_us() / 1000; }

  /// The registration to notify when this master acknowledges a publication. It may be null.
  const std::shared_ptr<PublisherRegistration>& registration() const { return registration_; }
  void set_registration(std::shared_ptr<PublisherRegistration> registration) {
    registration_ = std::move(registration);
  }

  RedisConnection& connection() { return connection_; }
  bool idle() const { return connection_.idle() && !identifying_; }

 private:
  Async<> serve_waiters();
  Async<EngineResult<Done>> read_status();
  void read_time();
  Async<Term> choose_term(std::optional<Term> stored, ServerInfo info, bool same_connection);
  Async<bool> has_witness(std::string term_id);
  Async<Term> store_term(Term term, std::string key, std::string replaced);
  Async<> keep_witness_subscription(std::string term_id, bool same_connection);
  void write_checkpoint();

  const ShardEnvironment& env_;
  const Names& names_;
  const Topology& topology_;
  RedisConnection connection_;
  std::shared_ptr<PublisherRegistration> registration_;

  Status status_;
  std::string origin_;
  // Where the term was last stored. In a Cluster, the key moves with its slot.
  std::string term_key_;
  // These two and `witness_socket_` are values of RedisConnection::socket_id().
  std::optional<std::uint64_t> identified_socket_;
  std::optional<std::uint64_t> socket_without_info_;
  std::chrono::microseconds clock_offset_;  // Redis's clock minus the loop's.

  RedisConnection witness_;
  std::string witnessed_term_id_;
  std::uint64_t witness_socket_ = 0;

  const std::string checkpoint_name_;
  std::uint64_t checkpoints_sent_ = 0;
  std::string checkpoint_key_;
  std::string last_checkpoint_;  // The last one written on this connection, or empty.
  bool lost_checkpoint_ = false;
  Timer checkpoint_{Waker::to<&Master::write_checkpoint>(*this)};

  std::vector<EngineCompletion<Done>> waiters_;
  bool identifying_ = false;
  Async<> serving_;
};

}  // namespace gyre::redis
