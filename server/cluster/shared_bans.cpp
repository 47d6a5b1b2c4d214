// A node that decides a ban writes its record, and then gives an order of kind `ban`. Without a
// store, a node answers that order once its file has the ban. A notice of kind `bans` repairs the
// copies that are behind: a node sends one, and writes to the store, when it holds a newer entry
// than one that it hears or reads.
//
// A node reads all records at start-up, after its link was broken, and again after 5 s for each
// thousand records, or 5 minutes if that is less. Each time it stores and sends the entries that
// the store lacks, and then writes the record `bans-complete`.
//
// Without that record or without a store, a node that starts, reconnects or meets an unknown
// running node also reads the list of every node that it has heard. It asks with `list_bans`, for
// 256 bans at a time in the order of their targets. Without a store, a node that starts with bans
// in its file sends its list to all.

#include "server/cluster/shared_bans.hpp"

#include <algorithm>
#include <utility>

#include "server/runtime/log.hpp"

namespace gyre::cluster {
namespace {

using namespace std::chrono_literals;
using IfPresent = RecordStore::IfPresent;

constexpr Duration kRetryDelay = 1s;
constexpr Duration kPruneInterval = 1s;

bool is_valid(const Ban& ban) { return ban.has_known_kind() && !ban.target.subject.empty(); }

ClientSelector clients_affected_by(const Ban::Target& target) {
  if (target.kind == Ban::token) return {.any_user = true, .token = target.subject};
  return {.user = target.subject};
}

Async<EngineResult<BanList>> list_bans(const Bans& bans, BansQuestion question) {
  co_return BanList{bans.list(question.after, SharedBans::kPageSize)};
}

}  // namespace

SharedBans::SharedBans(Bans& bans, ClientRegistry& clients, Peers& peers, RecordStore* store,
                       BanStore* file)
    : bans_{bans}, clients_{clients}, peers_{peers}, records_{store, peers.home()}, file_{file} {
  peers.on_notice<BanList>([this](const BanList& list) { merge_from_remote(list.bans); });
  peers.answer<BansQuestion>(std::bind_front(list_bans, std::cref(bans)));
  peers.on_order<BanOrder>(std::bind_front(&SharedBans::apply_from_peer, this));
  peers.observe(*this);
}

// Adding and lifting bans.

Future<EngineResult<bool>> SharedBans::decide(Loop& loop, Ban ban) {
  Future<EngineResult<bool>> future{loop};
  // All changes run on one loop, so that they reach the store in the order in which they were made.
  home_.post([this, wanted = std::move(ban), done = future.completion()] {
    scope_.spawn(apply_decision(wanted, done));
  });
  return future;
}

Async<> SharedBans::apply_decision(Ban ban, EngineCompletion<bool> done) {
  if (const std::optional<EngineError> risk = records_.eviction_risk()) {
    done(*risk);
    co_return Done{};
  }
  const auto decided = bans_.decide(std::move(ban));
  if (!decided) {
    done(false);
    co_return Done{};
  }
  auto enforcing = clients_.enforce_bans(home_, clients_affected_by(decided->target));
  auto saving = save(*decided);
  const std::vector<Ban> record{*decided};
  const EngineResult<Done> written = co_await records_.write(record, IfPresent::replace);
  auto ordering = peers_.order(home_, BanOrder{*decided});
  EngineResult<Done> shared = co_await ordering;
  // A node that could not save the ban may be able to later.
  if (!shared) shared.error().kind = EngineError::Kind::failure;
  if (shared && !written && peers_.alone()) {
    shared = written;
  } else if (shared && !written) {
    // The order got through, so the engine is reachable again: retry the write. The ban may have
    // been superseded in the meantime.
    auto sharing = share({bans_.merge(*decided).correction.value_or(*decided)}, IfPresent::replace);
    shared = co_await sharing;
  }
  co_await enforcing;

  if (!shared) {
    ahead_ = true;
    alarm_.wake();
  }
  const EngineResult<Done> saved = co_await saving;
  const EngineResult<Done>& result = saved ? shared : saved;
  result ? done(true) : done(result.error());
  co_return Done{};
}

// The ban is enforced even if it was known already, since that enforcement may not have finished.
Async<EngineResult<Done>> SharedBans::apply_from_peer(BanOrder order) {
  const Ban& ban = order.ban;
  if (!is_valid(ban)) co_return EngineError{"the ban has an unknown kind, or no subject"};
  Bans::Merged merged = bans_.merge(ban);
  if (merged.is_full) co_return EngineError{"its list is full: give entries an expire_at"};
  auto saving = save(merged.correction.value_or(ban));
  if (merged.correction) scope_.spawn(share_corrections({std::move(*merged.correction)}));
  auto enforcing = clients_.enforce_bans(home_, clients_affected_by(ban.target));
  co_await enforcing;
  co_return co_await saving;
}

// If there is a store, the file is only a backup, so nobody waits for the disk.
Async<EngineResult<Done>> SharedBans::save(Ban ban) {
  if (file_ == nullptr) co_return Done{};
  file_->save(std::move(ban));
  if (records_.has_store()) co_return Done{};
  co_return co_await file_->flush();
}

// Merges bans from another node or from the store.
void SharedBans::merge_from_remote(const std::vector<Ban>& bans) {
  std::vector<Ban> corrections;
  for (const Ban& ban : bans) {
    Bans::Merged merged = merge_and_enforce(ban);
    if (merged.changed && file_ != nullptr) file_->save(merged.correction.value_or(ban));
    if (merged.correction) corrections.push_back(std::move(*merged.correction));
  }
  if (!corrections.empty()) scope_.spawn(share_corrections(std::move(corrections)));
}

// A new ban in the file comes from an earlier run or another process, so others may lack it too.
void SharedBans::merge_from_file(const std::vector<Ban>& bans) {
  for (const Ban& ban : bans) {
    if (!merge_and_enforce(ban).changed) continue;
    ahead_ = true;
    alarm_.wake();
  }
}

Bans::Merged SharedBans::merge_and_enforce(const Ban& ban) {
  if (!is_valid(ban)) {
    log_skipped_ban("unknown kind, or no subject");
    return {};
  }
  Bans::Merged merged = bans_.merge(ban);
  if (merged.is_full) log_skipped_ban("the list is full: give entries an expire_at");
  if (merged.changed) clients_.enforce_bans(home_, clients_affected_by(ban.target));
  return merged;
}

Async<> SharedBans::prune() {
  for (Alarm alarm{home_};;) {
    co_await alarm.sleep_until(home_.now() + kPruneInterval);
    while (bans_.prune_one()) co_await MaybeYield{home_, Work::maintenance};
  }
}

Async<> SharedBans::share_corrections(std::vector<Ban> bans) {
  const EngineResult<Done> shared = co_await share(std::move(bans), IfPresent::replace);
  if (!shared) log::debug("newer bans not passed on", {{"error", shared.error().message}});
  co_return Done{};
}

// Writes to the store first, and then tells the nodes. If the write overwrites a newer entry, a
// node that has that entry hears of it afterwards and writes it back.
Async<EngineResult<Done>> SharedBans::share(std::vector<Ban> bans, IfPresent if_present) {
  EngineResult<Done> result = co_await records_.write(bans, if_present);
  auto telling = peers_.broadcast(home_, BanList{std::move(bans)});
  if (EngineResult<Done> told = co_await telling; !told) result = std::move(told);

  if (!result) ahead_ = true;
  co_return result;
}

// Synchronising with the store and the other nodes.

void SharedBans::on_messages_missed() {
  behind_ = true;
  alarm_.wake();
}

Async<EngineResult<Done>> SharedBans::read_again() {
  behind_ = true;
  EngineResult<Done> read = co_await sync();
  co_await clients_.after_earlier_orders(home_);
  co_return read;
}

Async<EngineResult<Done>> SharedBans::load_file() {
  if (file_ == nullptr) co_return Done{};
  auto loading = file_->load(std::bind_front(&SharedBans::merge_from_file, this));
  EngineResult<Done> loaded = co_await loading;
  if (loaded || !records_.has_store()) co_return loaded;
  log::error("bans are kept only in the engine", {{"error", loaded.error().message}});
  file_ = nullptr;
  co_return Done{};
}

Async<> SharedBans::drain_file() {
  if (file_ == nullptr) co_return Done{};
  co_return co_await file_->drain();
}

Async<EngineResult<Done>> SharedBans::load() {
  pruning_ = prune();
  if (!has_remote_copies()) co_return Done{};
  EngineResult<Done> loaded = co_await sync();
  if (!loaded) co_return loaded;
  const std::optional<EngineError> risk = records_.eviction_risk();
  if (risk && !bans_.list({}, 1).empty()) co_return *risk;
  scope_.spawn(keep_in_sync());
  co_return Done{};
}

// This also syncs periodically, because an emptied store breaks no connection that would show it.
Async<> SharedBans::keep_in_sync() {
  for (bool failing = false;;) {
    if (failing || !behind_)
      co_await alarm_.sleep_until(home_.now() + (failing ? kRetryDelay : sync_interval_));
    if (peers_.alone() && !ahead_) continue;  // Nobody else writes to the store.
    const EngineResult<Done> result = co_await sync();
    if (!result && !failing) {
      log::error("bans may be out of date", {{"error", result.error().message}});
    } else if (result && failing) {
      log::info("bans are up to date again");
    }
    failing = !result;
  }
}

Async<EngineResult<Done>> SharedBans::sync() {
  const bool behind = std::exchange(behind_, false);
  const bool ahead = std::exchange(ahead_, false);
  const auto fail = [&](const EngineError& error) {
    behind_ |= behind;
    ahead_ |= ahead;
    return error;
  };

  auto reading = records_.read(bans_.size(), std::bind_front(&SharedBans::merge_page, this));
  const EngineResult<BanRecords::Contents> contents = co_await reading;
  if (!contents) co_return fail(contents.error());
  sync_interval_ =
      std::clamp(contents->pages * kSyncIntervalPerPage, kSyncIntervalPerPage, kMaxSyncInterval);

  // If the store is incomplete, the running nodes have the full list. Read theirs first, so that
  // nothing outdated is written back.
  if (behind && !contents->complete) {
    const EngineResult<Done> asked = co_await read_peers();
    if (!asked) co_return fail(asked.error());
  }
  if (records_.has_store() || ahead) {
    const EngineResult<Done> done = co_await share_missing(*contents);
    if (!done) co_return fail(done.error());
  }
  if (!records_.has_store() || contents->complete) co_return Done{};
  co_return co_await records_.mark_complete();
}

Async<> SharedBans::merge_page(std::vector<Ban> bans) {
  merge_from_remote(bans);
  co_await clients_.after_earlier_orders(home_);
  co_return Done{};
}

Async<EngineResult<Done>> SharedBans::read_peers() {
  const auto nodes = co_await peers_.others();
  if (!nodes) co_return nodes.error();
  for (const std::string& node : *nodes) {
    for (BansQuestion question;;) {
      const auto replies = co_await peers_.ask(home_, question, node);
      if (!replies) {
        // A node that has left the roster meanwhile must not keep this one from starting.
        const auto remaining = co_await peers_.others();
        if (remaining && std::ranges::find(*remaining, node) == remaining->end()) break;
        co_return replies.error();
      }
      if (replies->empty() || replies->front().bans.empty()) break;
      co_await merge_page(replies->front().bans);
      question.after = replies->front().bans.back().target;
    }
  }
  co_return Done{};
}

// Shares every ban that the store lacks. Without a store, that is all of them.
Async<EngineResult<Done>> SharedBans::share_missing(const BanRecords::Contents& contents) {
  for (Ban::Target after;;) {
    co_await MaybeYield{home_, Work::maintenance};
    std::vector<Ban> bans = bans_.list(after, kPageSize);
    if (bans.empty()) co_return Done{};
    after = bans.back().target;
    std::erase_if(bans, [&](const Ban& ban) { return contents.contains(ban); });
    if (bans.empty()) continue;
    EngineResult<Done> shared = co_await share(std::move(bans), IfPresent::keep);
    if (!shared) co_return shared;
  }
}

}  // namespace gyre::cluster
