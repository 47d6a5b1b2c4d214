#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "server/engine/redis/master.hpp"

namespace gyre::redis {

/// Registers this node as one that publishes through a master and its successors.
///
/// A master that has been replaced keeps acknowledging the publications of a node that does not
/// know yet, and nobody on the new master would notice that they are lost. To reveal that, the new
/// master's generation is raised, which gives every stream a new epoch and causes a gap on every
/// node:
/// - A node raises it on reaching the new master, if it has published since the new term began.
/// - The other nodes raise it for a node that was registered in the old term and does not arrive,
///   once that node's PublishLease has expired (kFirstWait). They raise it again after kLastWait,
///   in case the sentinels or the address kept directing that node to the old master.
///
/// Threads: the shard's loop. Ownership: borrows its arguments.
class PublisherRegistration {
 public:
  static constexpr std::chrono::seconds kFirstWait{7};
  static constexpr std::chrono::seconds kLastWait{60};

  PublisherRegistration(const Loop& loop, const Names& names, const std::string& node_id)
      : loop_{loop}, names_{names}, node_id_{node_id} {}

  enum class Change { none, generation, term };

  /// Renews the registration on `master`, which has just been identified, and raises the generation
  /// if that is due. Yields how the origin has changed since the last call. Calls must not overlap.
  Async<Change> renew(Master& master, MasterKeys keys);

  /// Call this when the master has acknowledged a publication.
  void on_acknowledged(const Master& master);

  /// Whether the registration may be deleted. If not, the others must see this node as missing.
  bool may_leave(const Master& master) const;

  /// The keys of the last renew().
  const MasterKeys& keys() const { return keys_; }
  /// Set if the generation must be raised and the attempt has failed.
  const std::optional<EngineError>& error() const { return error_; }
  /// Whether a node may still be publishing through a former master.
  bool has_missing_nodes() const { return has_missing_nodes_; }
  /// Whether such a node has been missing for less than kFirstWait.
  bool awaits_nodes() const { return awaits_nodes_; }
  /// The registered nodes, this one included.
  const std::vector<std::string>& nodes() const { return nodes_; }

 private:
  Async<> register_on(Master& master);
  Async<> raise_generation(Master& master);
  void notify_nodes(Master& master) const;

  const Loop& loop_;
  const Names& names_;
  const std::string& node_id_;

  MasterKeys keys_;
  std::string term_id_;
  std::int64_t generation_ = 0;
  std::string registered_term_id_;
  std::vector<std::string> nodes_;
  bool has_missing_nodes_ = false;
  bool awaits_nodes_ = false;

  struct Acknowledgement {
    std::string term_id;
    TimePoint time;
  };
  Acknowledgement last_;                          // The latest one, in any term.
  std::optional<TimePoint> last_in_former_term_;  // The time of the latest one before that term.

  std::optional<std::int64_t> raise_after_ms_;  // Set while the generation has to be raised.
  std::optional<EngineError> error_;
};

}  // namespace gyre::redis
