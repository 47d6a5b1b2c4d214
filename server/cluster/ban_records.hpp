#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include <boost/unordered/unordered_flat_set.hpp>

#include "server/auth/bans.hpp"
#include "server/engine/remote.hpp"
#include "server/runtime/async.hpp"

namespace gyre::cluster {

void log_skipped_ban(std::string_view reason);

/// Reads and writes bans in the engine's record store. Without a store, reads find nothing and
/// writes succeed.
///
/// Threads: the home loop's. Ownership: borrows its arguments.
class BanRecords {
 public:
  struct Contents {
    bool contains(const Ban& ban) const;

    boost::unordered_flat_set<std::size_t> key_hashes;  ///< Flat, so that it is freed in one call.
    /// Some node has called mark_complete() since the store was last empty.
    bool complete = false;
    int pages = 0;
  };
  using PageHandler = std::function<Async<>(std::vector<Ban>)>;

  BanRecords(RecordStore* store, Loop& home) : store_{store}, home_{home} {}

  bool has_store() const { return store_ != nullptr; }
  /// Set if the engine is configured so that it may evict bans.
  std::optional<EngineError> eviction_risk() const;

  /// Reads the whole store, and awaits `on_page` before reading the next page.
  Async<EngineResult<Contents>> read(std::size_t expected_count, PageHandler on_page);
  Async<EngineResult<Done>> write(const std::vector<Ban>& bans, RecordStore::IfPresent if_present);
  /// Records that this node has stored all the bans that it knows. Requires has_store().
  Async<EngineResult<Done>> mark_complete();

 private:
  RecordStore* const store_;
  Loop& home_;
};

}  // namespace gyre::cluster
