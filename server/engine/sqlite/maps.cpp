#include "server/engine/sqlite/maps.hpp"

#include <algorithm>
#include <limits>
#include <memory>
#include <utility>

#include "server/engine/event_codec.hpp"

namespace gyre::sqlite {
namespace {

constexpr std::int64_t kNeverDue = std::numeric_limits<std::int64_t>::max();

EngineError damaged_map() { return {"an entry of the map on disk is damaged or missing"}; }

// The row begins with the offset, the time and the entry. The publication is null if it is damaged.
MapEntry entry_from_row(const Statement::Rows& row, const std::string& epoch) {
  return {decode_entry(row.bytes(2), {row.unsigned_integer(0), epoch}), row.integer(1)};
}

}  // namespace

EngineResult<MapWrite> Maps::write(std::string_view channel, proto::Publication change,
                                   std::int64_t time_ms, const MapRules& rules,
                                   const MapWriteOptions& options) {
  Map map = find_or_create(channel);
  const std::string& key = options.idempotency_key;
  if (!key.empty()) {
    if (auto first = find_key_.query(map.id, key, transaction_.now_ms); first.next()) {
      return MapWrite{
          {{first.unsigned_integer(0), std::string{first.bytes(1)}}, MapSuppression::idempotency}};
    }
  }
  const Existing absent;
  const auto found = find_entry(map, change.key);
  if (const auto why = check_conditions(change, options, found ? &found->version : nullptr)) {
    return MapWrite{{map.top, why}};
  }

  const Existing& existing = found ? *found : absent;
  MapSize size{map.size.keys - (found ? 1 : 0), map.size.bytes - existing.bytes};
  if (!change.removed) size = {size.keys + 1, size.bytes + change.content_bytes()};
  if (auto error = check_growth(std::exchange(map.size, size), size, rules)) return *error;
  transaction_.require_writable();

  if (change.removed) {
    // A damaged entry can still be removed.
    const proto::Publication bare{.key = change.key};
    change = removal_of(existing.publication ? *existing.publication : bare, change.tags);
  }
  const std::string entry = encode_entry(change, false, 0);
  const std::size_t bytes = change.content_bytes();
  if (existing.publication) note_previous_tags(change, *existing.publication);
  append(map, change.previous_tags ? encode_entry(change, false, 0) : entry, time_ms, rules);
  if (change.removed) {
    delete_entry_.run(map.id, change.key);
  } else {
    StreamVersion version = existing.version;
    version.advance(options.version, options.version_epoch);
    put_entry_.run(map.id, change.key, map.top.offset, time_ms, version.number, version.epoch,
                   bytes, entry);
  }
  if (!key.empty()) {
    const std::int64_t key_expires_at = transaction_.after(rules.idempotency_ttl);
    add_key_.run(map.id, key, map.top.epoch, map.top.offset, key_expires_at);
    map.kept_until = std::max(map.kept_until, key_expires_at);
  }
  save(map);

  place_in_stream(change, map.top);
  // A subscriber that has caught up from an earlier run's epoch learns the current one from this.
  if (map.first_run != epochs_.run()) change.epoch = map.top.epoch;
  SharedPublication previous = options.delta && !change.removed ? existing.publication : nullptr;
  return MapWrite{{map.top},
                  std::make_shared<const proto::Publication>(std::move(change)),
                  std::move(previous)};
}

void Maps::append(Map& map, std::string_view entry, std::int64_t time_ms, const MapRules& rules) {
  constexpr std::int64_t kRowsToDelete = 4;  // The sweep deletes any more than this.
  std::uint64_t& top = map.top.offset;
  if (std::exchange(map.last_run, epochs_.run()) != epochs_.run()) {
    epochs_.add_boundary(map.id, top);
  }
  add_change_.run(map.id, ++top, time_ms, entry);
  map.trimmed = top - std::min<std::uint64_t>(top - map.trimmed, rules.stream_size);
  map.changes_expire_at = transaction_.after(rules.stream_ttl);
  map.kept_until = std::max(map.kept_until, transaction_.after(kEmptyStreamTtl));
  DeleteBudget budget{.rows = kRowsToDelete, .bytes = 2 * std::ssize(entry)};
  delete_trimmed(map, budget);
}

EngineResult<MapPage> Maps::read(std::string_view channel, const MapStateQuery& query) {
  const Map map = find_or_create(channel);
  MapPage page{.top = map.top, .key_count = map.size.keys};
  const bool reads_one = !query.key.empty();
  MapPageRoom room{reads_one ? MapPageSize{.entries = 1} : query.size};
  if (room.is_full()) return page;

  Statement& select = reads_one ? find_entry_ : read_entries_;
  for (auto rows = select.query(map.id, reads_one ? query.key : query.cursor); rows.next();) {
    if (room.is_full()) {
      page.next = page.entries.back().publication->key;
      break;
    }
    const MapEntry& entry = page.entries.emplace_back(entry_from_row(rows, map.top.epoch));
    if (!entry.publication) return damaged_map();
    room.take(entry);
  }
  return page;
}

EngineResult<MapPage> Maps::read(std::string_view channel, const MapChangesQuery& query) {
  const Map map = find_or_create(channel);
  MapPage page{.top = map.top};
  if (query.since && query.since_epoch != map.top.epoch) {
    const std::optional<std::uint64_t> shared =
        epochs_.last_shared_offset(query.since_epoch, map.id, map.first_epoch, map.top.offset);
    // A reverse read starts just below `since`.
    page.continues_earlier_epoch = shared && *query.since <= *shared + (query.reverse ? 1 : 0);
  }

  const OffsetRange range = select_changes(query, map.top.offset, map.trimmed);
  MapPageRoom room{query.size};
  for (std::uint64_t count = 0; count < range.size() && !room.is_full(); ++count) {
    const std::uint64_t offset = query.reverse ? range.through - count : range.after + count + 1;
    auto row = read_change_.query(map.id, offset);
    if (!row.next()) return damaged_map();
    const MapEntry& change = page.entries.emplace_back(entry_from_row(row, map.top.epoch));
    if (!change.publication) return damaged_map();
    room.take(change);
  }
  return page;
}

void Maps::clear(std::string_view channel) {
  if (!find_map_.query(channel).next()) return;
  transaction_.require_writable();
  retire_map_.run(channel);
}

bool Maps::sweep(DeleteBudget budget, const IsInUse& is_in_use) {
  const bool more_keys = expired_keys_.sweep(transaction_.now_ms, budget);
  while (!budget.is_spent()) {
    Map map;
    bool is_cleared = false;
    if (auto due = due_maps_.query(transaction_.now_ms); due.next()) {
      map = map_from_row(due);
      is_cleared = due.integer(12) != 0;
      if (!is_cleared && map.size.keys == 0 && map.kept_until <= transaction_.now_ms &&
          is_in_use(due.bytes(13), map.last_run != epochs_.run())) {
        map.kept_until = transaction_.after(kEmptyStreamTtl);
      }
    } else {
      return more_keys;
    }
    delete_trimmed(map, budget);
    const bool is_unwanted = is_cleared
                                 ? delete_entries(map, budget)
                                 : map.size.keys == 0 && map.kept_until <= transaction_.now_ms;
    budget.spend_row(0);
    if (is_unwanted && map.swept == map.top.offset) {
      delete_map_.run(map.id);
      epochs_.delete_boundaries(map.id);
    } else {
      save(map);
      if (!is_cleared) schedule_map_.run(next_due(map), map.id);
    }
  }
  return true;
}

std::string Maps::select_maps(std::string_view condition) {
  return "SELECT id, epoch, first_run, last_run, top, trimmed, swept, keys, bytes, changes_end, "
         "ends, due, channel IS NULL, channel FROM maps WHERE " +
         std::string{condition};
}

Maps::Map Maps::map_from_row(const Statement::Rows& row) const {
  Map map{.id = row.integer(0),
          .first_epoch = std::string{row.bytes(1)},
          .first_run = row.integer(2),
          .last_run = row.integer(3),
          .top = {row.unsigned_integer(4), epochs_.current(row.bytes(1), row.integer(2))},
          .trimmed = row.unsigned_integer(5),
          .swept = row.unsigned_integer(6),
          .size = {row.unsigned_integer(7), row.unsigned_integer(8)},
          .changes_expire_at = row.integer(9),
          .kept_until = row.integer(10),
          .due = row.integer(11)};
  // The sweep may not have reached this map yet.
  if (map.changes_expire_at <= transaction_.now_ms) map.trimmed = map.top.offset;
  return map;
}

// A new map is written even for a read, so that its epoch is on disk before anyone learns it. An
// empty one is renewed only when half of its time has passed, so that few reads have to write.
Maps::Map Maps::find_or_create(std::string_view channel) {
  std::optional<Map> found;
  if (auto row = find_map_.query(channel); row.next()) found = map_from_row(row);
  const std::int64_t kept_until = transaction_.after(kEmptyStreamTtl);
  if (found) {
    if (transaction_.writable && found->size.keys == 0 &&
        found->kept_until < transaction_.after(kEmptyStreamTtl / 2)) {
      found->kept_until = kept_until;
      save(*found);
    }
    return std::move(*found);
  }

  transaction_.require_writable();
  const auto [id, epoch] = epochs_.add_stream(channel);
  const std::int64_t run = epochs_.run();
  add_map_.run(id, channel, epoch, run, run, kept_until, kept_until);
  return {.id = id,
          .first_epoch = epoch,
          .first_run = run,
          .last_run = run,
          .top = {.epoch = epoch},
          .kept_until = kept_until,
          .due = kept_until};
}

std::optional<Maps::Existing> Maps::find_entry(const Map& map, std::string_view key) {
  auto row = find_entry_.query(map.id, key);
  if (!row.next()) return std::nullopt;
  return Existing{{row.unsigned_integer(3), std::string{row.bytes(4)}},
                  row.unsigned_integer(5),
                  entry_from_row(row, map.top.epoch).publication};
}

void Maps::delete_trimmed(Map& map, DeleteBudget& budget) {
  while (map.swept < map.trimmed && !budget.is_spent()) {
    ++map.swept;
    {
      auto size = measure_change_.query(map.id, map.swept);
      budget.spend_row(size.next() ? size.integer(0) : 0);
    }
    delete_change_.run(map.id, map.swept);
  }
}

// Returns true once none is left.
bool Maps::delete_entries(const Map& map, DeleteBudget& budget) {
  while (!budget.is_spent()) {
    std::string key;
    if (auto first = first_entry_.query(map.id); first.next()) {
      key = first.bytes(0);
      budget.spend_row(first.integer(1));
    } else {
      return true;
    }
    delete_entry_.run(map.id, key);
  }
  return false;
}

void Maps::save(Map& map) {
  save_map_.run(map.last_run, map.top.offset, map.trimmed, map.swept, map.size.keys, map.size.bytes,
                map.changes_expire_at, map.kept_until, map.id);
  if (const std::int64_t due = next_due(map); due < map.due) {
    map.due = due;
    schedule_map_.run(due, map.id);
  }
}

std::int64_t Maps::next_due(const Map& map) const {
  if (map.swept < map.trimmed) return transaction_.now_ms;
  if (map.trimmed < map.top.offset) return map.changes_expire_at;
  return map.size.keys == 0 ? map.kept_until : kNeverDue;
}

}  // namespace gyre::sqlite
