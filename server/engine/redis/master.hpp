#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "server/engine/redis/link.hpp"
#include "server/engine/redis/names.hpp"
#include "server/engine/redis/server_info.hpp"
#include "server/engine/redis/term.hpp"
#include "server/engine/redis/topology.hpp"

namespace gyre::redis {

class Membership;

/// The connection to one master, and what scripts must be told because a managed Redis may forbid
/// them to ask: the master's time, and its origin, which is its term and its generation.
///
/// Where INFO does not identify the process, terms are judged more cautiously, in two ways:
/// - Every node keeps a second connection subscribed to the term's witness topic. A subscription
///   does not survive a restart or a failover, so a new connection accepts the stored term only if
///   that topic still has a subscriber.
/// - A proxy may keep connections open through a failover. So a numbered checkpoint is written
///   after the publications of each turn, and the term ends if the last one has been lost.
///
/// Threads: the dialer's loop. Ownership: borrows its arguments. Destroy it only while idle(), or
/// once the loop has stopped.
class Master {
 public:
  /// What the last identify() found.
  struct Status {
    Term term;
    std::int64_t generation = 0;
    ServerInfo info;
    TimePoint asked_at;
    /// Why keys cannot be read, as in a Cluster that is down.
    std::optional<EngineError> read_error;
    /// Why keys cannot be written, as in a Redis that is out of memory.
    std::optional<EngineError> write_error;
  };

  Master(const Dialer& dialer, const Names& names, const Topology& topology, Endpoint endpoint);

  /// Connects if need be, and reads the status anew. It fails if the server is not a master or
  /// cannot be reached. Completions are called in order.
  void identify(EngineCompletion<Done> done);
  /// The same, for a coroutine.
  Future<EngineResult<Done>> identify();
  /// Whether the status is that of the current connection.
  bool identified() const { return identified_connection_ == link_.connection(); }
  const Status& status() const { return status_; }

  /// Only while identified(). `arguments` begin with the number of keys.
  void run(const Script& script, const Arguments& arguments, EngineCompletion<Reply> done);
  /// To be called after a publication has been sent.
  void on_published();

  /// The keys that describe this master. Nothing for a server of a Cluster that has no slot.
  std::optional<MasterKeys> keys() const;
  /// Unix microseconds by Redis's clock, as estimated from its answers to TIME.
  std::int64_t now_us() const;
  std::int64_t now_ms() const { return now_us() / 1000; }

  /// Who is to know that this master has acknowledged a publication. It may be null.
  const std::shared_ptr<Membership>& membership() const { return membership_; }
  void set_membership(std::shared_ptr<Membership> membership) {
    membership_ = std::move(membership);
  }

  Link& link() { return link_; }
  bool idle() const { return link_.idle() && !identifying_; }

 private:
  Async<> serve_waiters();
  Async<EngineResult<Done>> read_status();
  void read_time();
  Async<Term> choose_term(std::optional<Term> stored, ServerInfo info, bool same_connection);
  Async<bool> has_witness(std::string term_id);
  Async<Term> store_term(Term term, std::string key, std::string replaced);
  Async<> bear_witness(std::string term_id, bool same_connection);
  void write_checkpoint();

  const Dialer& dialer_;
  const Names& names_;
  const Topology& topology_;
  Link link_;
  std::shared_ptr<Membership> membership_;

  Status status_;
  std::string origin_;
  std::string term_key_;  // Where the term was last stored. In a Cluster that moves with a slot.
  std::optional<std::uint64_t> identified_connection_;
  std::optional<std::uint64_t> connection_without_info_;
  std::chrono::microseconds clock_offset_;  // Redis's clock less the loop's.

  Link witness_;
  std::string witnessed_term_id_;
  std::uint64_t witness_connection_ = 0;

  const std::string checkpoint_name_;
  std::uint64_t checkpoints_sent_ = 0;
  std::string checkpoint_key_;
  std::string last_checkpoint_;  // The last one that this connection has written, or empty.
  bool lost_checkpoint_ = false;
  Timer checkpoint_{Waker::to<&Master::write_checkpoint>(*this)};

  std::vector<EngineCompletion<Done>> waiters_;
  bool identifying_ = false;
  Async<> serving_;
};

}  // namespace gyre::redis
