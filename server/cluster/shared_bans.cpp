#include "server/cluster/shared_bans.hpp"

#include <algorithm>
#include <utility>

#include "server/runtime/log_throttle.hpp"

namespace gyre::cluster {
namespace {

using namespace std::chrono_literals;
using IfPresent = RecordStore::IfPresent;

constexpr std::string_view kBanPrefix = "ban:";
// Written once a node has stored all the bans that it knows. A store without it is new, or has been
// emptied.
constexpr std::string_view kCompleteKey = "bans-complete";
constexpr Duration kRetryDelay = 1s;
constexpr Duration kPruneInterval = 1s;

// The subject's length keeps different pairs of subject and channel from having the same key.
std::string key_of(const Ban::Target& target) {
  return std::string{kBanPrefix} + std::to_string(target.kind) + ':' +
         std::to_string(target.subject.size()) + ':' + target.subject + target.channel;
}

std::size_t hash_of(std::string_view key) { return std::hash<std::string_view>{}(key); }

RecordStore::Record record_of(const Ban& ban) {
  return {key_of(ban.target), kFormatVersion + encode(ban),
          ban.state.kept_until == Ban::kForever ? 0 : ban.state.kept_until};
}

std::optional<Ban> decode_record(std::string_view value) {
  return value.starts_with(kFormatVersion) ? decode<Ban>(value.substr(1)) : std::nullopt;
}

bool is_valid(const Ban& ban) { return ban.has_known_kind() && !ban.target.subject.empty(); }

ClientSelector clients_affected_by(const Ban::Target& target) {
  if (target.kind == Ban::token) return {.any_user = true, .token = target.subject};
  return {.user = target.subject};
}

void log_skipped_ban(std::string_view reason) {
  static log::Throttled skipped{"ban skipped"};
  skipped.error({{"reason", reason}});
}

Async<EngineResult<BanList>> list_bans(const Bans& bans, BansQuestion question) {
  co_return BanList{bans.list(question.after, SharedBans::kPageSize)};
}

}  // namespace

SharedBans::SharedBans(Bans& bans, Clients& clients, Peers& peers, RecordStore* store,
                       BanStore* file)
    : bans_{bans}, clients_{clients}, peers_{peers}, store_{store}, file_{file} {
  peers.on_notice<BanList>([this](const BanList& list) { merge_from_remote(list.bans); });
  peers.answer<BansQuestion>(std::bind_front(list_bans, std::cref(bans)));
  peers.on_order<BanOrder>(std::bind_front(&SharedBans::apply_from_peer, this));
  peers.observe(*this);
}

// Adding and lifting bans.

Future<EngineResult<bool>> SharedBans::decide(Loop& loop, Ban ban) {
  Future<EngineResult<bool>> answer{loop};
  // All changes run on one loop, so that they reach the store in the order in which they were made.
  home_.post([this, wanted = std::move(ban), done = answer.completion()] {
    scope_.spawn(apply_decision(wanted, done));
  });
  return answer;
}

Async<> SharedBans::apply_decision(Ban ban, EngineCompletion<bool> done) {
  if (const std::optional<EngineError> risk = eviction_risk()) {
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
  auto writing = write(record, IfPresent::replace);
  const EngineResult<Done> written = co_await writing;
  auto ordering = peers_.order(home_, BanOrder{*decided});
  EngineResult<Done> shared = co_await ordering;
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
  if (store_ != nullptr) co_return Done{};
  auto flushing = file_->flush();
  co_return co_await flushing;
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

// A new ban in the file comes from an earlier run or another process, so other nodes may lack it
// too.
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
  auto sharing = share(std::move(bans), IfPresent::replace);
  const EngineResult<Done> shared = co_await sharing;
  if (!shared) log::debug("newer bans not passed on", {{"error", shared.error().message}});
  co_return Done{};
}

// Writes to the store first, and then tells the nodes. If the write overwrites a newer entry, a
// node that has that entry hears of it afterwards and writes it back.
Async<EngineResult<Done>> SharedBans::share(std::vector<Ban> bans, IfPresent if_present) {
  auto writing = write(bans, if_present);
  EngineResult<Done> result = co_await writing;
  auto telling = peers_.broadcast(home_, BanList{std::move(bans)});
  if (EngineResult<Done> told = co_await telling; !told) result = std::move(told);

  if (!result) ahead_ = true;
  co_return result;
}

Async<EngineResult<Done>> SharedBans::write(const std::vector<Ban>& bans, IfPresent if_present) {
  EngineResult<Done> result = Done{};
  if (store_ == nullptr) co_return result;
  std::vector<Future<EngineResult<Done>>> writes;
  for (const Ban& ban : bans) {
    store_->put(record_of(ban), if_present, writes.emplace_back(home_).completion());
  }
  for (Future<EngineResult<Done>>& answer : writes) {
    if (EngineResult<Done> written = co_await answer; !written) result = std::move(written);
  }
  co_return result;
}

// Synchronising with the store and the other nodes.

void SharedBans::on_messages_missed() {
  behind_ = true;
  alarm_.wake();
}

Async<EngineResult<Done>> SharedBans::read_again() {
  behind_ = true;
  auto reading = sync();
  EngineResult<Done> read = co_await reading;
  auto enforcing = clients_.after_earlier_orders(home_);
  co_await enforcing;
  co_return read;
}

Async<EngineResult<Done>> SharedBans::load_file() {
  if (file_ == nullptr) co_return Done{};
  auto loading = file_->load(std::bind_front(&SharedBans::merge_from_file, this));
  EngineResult<Done> loaded = co_await loading;
  if (loaded || store_ == nullptr) co_return loaded;
  log::error("bans are kept only in the engine", {{"error", loaded.error().message}});
  file_ = nullptr;
  co_return Done{};
}

Async<> SharedBans::drain_file() {
  if (file_ == nullptr) co_return Done{};
  auto draining = file_->drain();
  co_return co_await draining;
}

Async<EngineResult<Done>> SharedBans::load() {
  pruning_ = prune();
  if (!has_remote_copies()) co_return Done{};
  auto loading = sync();
  EngineResult<Done> loaded = co_await loading;
  if (!loaded) co_return loaded;
  const std::optional<EngineError> risk = eviction_risk();
  if (risk && !bans_.list({}, 1).empty()) co_return *risk;
  scope_.spawn(keep_in_sync());
  co_return Done{};
}

std::optional<EngineError> SharedBans::eviction_risk() const {
  const std::optional<std::string> risk =
      store_ != nullptr ? store_->eviction_risk() : std::nullopt;
  if (!risk) return std::nullopt;
  return EngineError{"bans would not last: " + *risk};
}

// This also syncs periodically, because emptying a store breaks no connection and so goes
// unnoticed.
Async<> SharedBans::keep_in_sync() {
  for (bool failing = false;;) {
    if (failing || !behind_)
      co_await alarm_.sleep_until(home_.now() + (failing ? kRetryDelay : sync_interval_));
    if (peers_.alone() && !ahead_) continue;  // Nobody else writes to the store.
    auto syncing = sync();
    const EngineResult<Done> result = co_await syncing;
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

  auto reading = read_store();
  const EngineResult<StoreContents> contents = co_await reading;
  if (!contents) co_return fail(contents.error());
  sync_interval_ =
      std::clamp(contents->pages * kSyncIntervalPerPage, kSyncIntervalPerPage, kMaxSyncInterval);

  // If the store is incomplete, the running nodes have the full list. Read theirs first, so that
  // nothing outdated is written back.
  if (behind && !contents->complete) {
    auto asking = read_peers();
    if (const EngineResult<Done> asked = co_await asking; !asked) co_return fail(asked.error());
  }
  if (store_ != nullptr || ahead) {
    auto sharing = share_missing(*contents);
    if (const EngineResult<Done> done = co_await sharing; !done) co_return fail(done.error());
  }
  if (store_ == nullptr || contents->complete) co_return Done{};
  auto marking = mark_complete();
  co_return co_await marking;
}

Async<EngineResult<SharedBans::StoreContents>> SharedBans::read_store() {
  StoreContents contents;
  if (store_ == nullptr) co_return contents;
  contents.keys.reserve(bans_.size());
  std::string cursor;
  do {
    Future<EngineResult<RecordStore::Page>> answer{home_};
    store_->read(cursor, answer.completion());
    EngineResult<RecordStore::Page> page = co_await answer;
    if (!page) co_return page.error();

    std::vector<Ban> bans;
    for (const RecordStore::Record& record : page->records) {
      contents.complete |= record.key == kCompleteKey;
      if (!record.key.starts_with(kBanPrefix)) continue;
      contents.keys.insert(hash_of(record.key));
      if (std::optional<Ban> ban = decode_record(record.value)) {
        bans.push_back(std::move(*ban));
      } else {
        log_skipped_ban("its record is malformed, or has an unknown format version");
      }
    }
    merge_from_remote(bans);
    auto enforcing = clients_.after_earlier_orders(home_);
    co_await enforcing;
    ++contents.pages;
    cursor = std::move(page->next);
  } while (!cursor.empty());
  co_return contents;
}

Async<EngineResult<Done>> SharedBans::read_peers() {
  auto listing = peers_.others();
  const auto nodes = co_await listing;
  if (!nodes) co_return nodes.error();
  for (const std::string& node : *nodes) {
    for (BansQuestion question;;) {
      auto asking = peers_.ask(home_, question, node);
      const auto replies = co_await asking;
      if (!replies) {
        // A node that has been dropped from the roster meanwhile must not keep this one from
        // starting.
        auto relisting = peers_.others();
        const auto remaining = co_await relisting;
        if (remaining && std::ranges::find(*remaining, node) == remaining->end()) break;
        co_return replies.error();
      }
      if (replies->empty() || replies->front().bans.empty()) break;
      merge_from_remote(replies->front().bans);
      auto enforcing = clients_.after_earlier_orders(home_);
      co_await enforcing;
      question.after = replies->front().bans.back().target;
    }
  }
  co_return Done{};
}

// Shares every ban that the store lacks. Without a store, that is all of them.
Async<EngineResult<Done>> SharedBans::share_missing(const StoreContents& contents) {
  for (Ban::Target after;;) {
    co_await MaybeYield{home_, Work::maintenance};
    std::vector<Ban> bans = bans_.list(after, kPageSize);
    if (bans.empty()) co_return Done{};
    after = bans.back().target;
    std::erase_if(
        bans, [&](const Ban& ban) { return contents.keys.contains(hash_of(key_of(ban.target))); });
    if (bans.empty()) continue;
    auto sharing = share(std::move(bans), IfPresent::keep);
    if (EngineResult<Done> shared = co_await sharing; !shared) co_return shared;
  }
}

Async<EngineResult<Done>> SharedBans::mark_complete() {
  Future<EngineResult<Done>> answer{home_};
  store_->put({std::string{kCompleteKey}, std::string{kFormatVersion}}, IfPresent::keep,
              answer.completion());
  co_return co_await answer;
}

}  // namespace gyre::cluster
