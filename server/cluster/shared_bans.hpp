#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include <boost/unordered/unordered_flat_set.hpp>

#include "server/auth/bans.hpp"
#include "server/auth/saved_bans.hpp"
#include "server/cluster/jobs.hpp"
#include "server/cluster/peers.hpp"
#include "server/engine/remote.hpp"
#include "server/runtime/alarm.hpp"

namespace gyre::cluster {

/// Keeps this node's bans in step with their copies, and enforces what changes. The copies are the
/// node's own file, the other nodes' lists, and the engine's store.
///
/// Every node holds the whole list, so no connect waits for the engine. Nothing is ever deleted
/// because another copy lacks it: lifting a ban is an entry too, and copies only merge. So a store
/// that comes back empty lifts nothing, and whoever notices that a copy is behind mends it.
///
/// Threads: the home loop's, but for decide(). Ownership: borrows its arguments.
class SharedBans final : private RosterObserver {
 public:
  /// The store is read again after this long for each of its pages, up to the maximum.
  static constexpr std::chrono::seconds kRestPerPage{5};
  static constexpr std::chrono::seconds kMaxRest{300};
  static constexpr std::size_t kListedAtOnce = 256;

  /// `store` and `file` may be null.
  SharedBans(Bans& bans, Clients& clients, Peers& peers, RecordStore* store,
             SavedBans* file = nullptr);

  /// Once, before Peers::join(), after which other nodes ask for the list. With a store, a file
  /// that cannot be used is no failure: the node logs that, and does without it.
  Async<EngineResult<Done>> load_file();

  /// For shutdown. Ends once the disk has answered for all that is to be written to the file.
  Async<> drain_file();

  /// Once, after Peers::join(). Learns the bans that there are, and keeps up from then on.
  Async<EngineResult<Done>> load();

  /// Learns the bans that this node has missed, now rather than in its own time.
  Async<EngineResult<Done>> read_again();

  /// As Bans::decide(), from any loop. Ends once every known node has enforced it and it is
  /// durable: in the store or, without one, in every node's file. False if the list is full. After
  /// an error it holds here, and is written and passed on when that can be done.
  Future<EngineResult<bool>> decide(Loop& loop, Ban ban);

 private:
  // What a reading of the store found.
  struct Stock {
    boost::unordered_flat_set<std::size_t> keys;  // Their hashes. It is freed in one call.
    bool sealed = false;
    int pages = 0;
  };

  bool has_remote_copies() const { return !peers_.alone() || store_ != nullptr; }

  Async<> carry_out(Ban ban, EngineCompletion<bool> done);
  Async<EngineResult<Done>> obey(BanOrder order);
  void adopt(const std::vector<Ban>& bans);
  void adopt_from_file(const std::vector<Ban>& bans);
  Bans::Merged merge_and_enforce(const Ban& ban);
  Async<EngineResult<Done>> save(Ban ban);
  Async<> prune();
  Async<> correct(std::vector<Ban> bans);
  Async<EngineResult<Done>> share(std::vector<Ban> bans, RecordStore::IfPresent if_present);
  Async<EngineResult<Done>> write(const std::vector<Ban>& bans, RecordStore::IfPresent if_present);

  void on_missed() override;
  std::optional<EngineError> eviction_risk() const;
  Async<> keep_up();
  Async<EngineResult<Done>> catch_up();
  Async<EngineResult<Stock>> read_store();
  Async<EngineResult<Done>> read_peers();
  Async<EngineResult<Done>> restore(const Stock& stock);
  Async<EngineResult<Done>> seal();

  Bans& bans_;
  Clients& clients_;
  Peers& peers_;
  RecordStore* const store_;
  SavedBans* file_;
  Loop& home_ = peers_.home();

  bool behind_ = true;  // Others may know what this node does not.
  bool ahead_ = false;  // This node may know what others do not.
  Duration rest_ = kRestPerPage;

  Alarm alarm_{home_};
  Async<> pruning_;
  Jobs jobs_{home_};
};

}  // namespace gyre::cluster
