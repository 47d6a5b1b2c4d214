#pragma once

#include <chrono>
#include <vector>

#include "server/auth/ban_store.hpp"
#include "server/auth/bans.hpp"
#include "server/cluster/async_scope.hpp"
#include "server/cluster/ban_records.hpp"
#include "server/cluster/peers.hpp"
#include "server/runtime/alarm.hpp"

namespace gyre::cluster {

/// Keeps this node's bans in sync with their copies, and enforces changes. The copies are the
/// node's own file, the other nodes' lists, and the engine's store.
///
/// Every node holds the whole list, so no connect waits for the engine. Copies are only ever
/// merged, and lifting a ban is an entry too, so nothing is deleted because another copy lacks it.
/// A store that comes back empty therefore lifts no ban. Any node that finds a copy outdated
/// repairs it.
///
/// Threads: the home loop's, except for bans() and decide(). Ownership: borrows its arguments.
class SharedBans final : private RosterObserver {
 public:
  /// The time between two reads of the store grows with its number of pages, up to the maximum.
  static constexpr std::chrono::seconds kSyncIntervalPerPage{5};
  static constexpr std::chrono::seconds kMaxSyncInterval{300};
  static constexpr std::size_t kPageSize = 256;

  /// `store` and `file` may be null.
  SharedBans(Bans& bans, ClientRegistry& clients, Peers& peers, RecordStore* store,
             BanStore* file = nullptr);

  /// Call this once, before Peers::join(), because other nodes then ask for the list. If there is a
  /// store, an unusable file is not an error: the node logs it and does without the file.
  Async<EngineResult<Done>> load_file();

  /// For shutdown. Completes when all pending writes to the file have succeeded or failed.
  Async<> drain_file();

  /// Call this once, after Peers::join(). Loads the existing bans, and then keeps them in sync.
  Async<EngineResult<Done>> load();

  /// Fetches and enforces the bans that this node has missed, ahead of the periodic sync.
  Async<EngineResult<Done>> read_again();

  const Bans& bans() const { return bans_; }

  /// Like Bans::decide(), from any loop. Completes when every known node has enforced the ban and
  /// it is durable: in the store or, without one, in every node's file. Yields false if the list is
  /// full. After an error the ban still holds here, and is stored and shared when that is possible.
  Future<EngineResult<bool>> decide(Loop& loop, Ban ban);

 private:
  bool has_remote_copies() const { return !peers_.alone() || records_.has_store(); }

  Async<> apply_decision(Ban ban, EngineCompletion<bool> done);
  Async<EngineResult<Done>> apply_from_peer(BanOrder order);
  void merge_from_remote(const std::vector<Ban>& bans);
  void merge_from_file(const std::vector<Ban>& bans);
  Bans::Merged merge_and_enforce(const Ban& ban);
  Async<EngineResult<Done>> save(Ban ban);
  Async<> prune();
  Async<> share_corrections(std::vector<Ban> bans);
  Async<EngineResult<Done>> share(std::vector<Ban> bans, RecordStore::IfPresent if_present);

  void on_messages_missed() override;
  Async<> keep_in_sync();
  Async<EngineResult<Done>> sync();
  Async<> merge_page(std::vector<Ban> bans);
  Async<EngineResult<Done>> read_peers();
  Async<EngineResult<Done>> share_missing(const BanRecords::Contents& contents);

  Bans& bans_;
  ClientRegistry& clients_;
  Peers& peers_;
  BanRecords records_;
  BanStore* file_;
  Loop& home_ = peers_.home();

  bool behind_ = true;  // Other copies may have bans that this node lacks.
  bool ahead_ = false;  // This node may have bans that other copies lack.
  Duration sync_interval_ = kSyncIntervalPerPage;

  Alarm alarm_{home_};
  Async<> pruning_;
  AsyncScope scope_{home_};
};

}  // namespace gyre::cluster
