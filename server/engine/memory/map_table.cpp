#include "server/engine/memory/map_table.hpp"

#include <algorithm>
#include <utility>

#include "server/engine/map_series.hpp"

namespace gyre {
namespace {

// The memory of an empty map without its name, including its table entries and a block of changes.
constexpr std::ptrdiff_t kBareMapBytes = 1024;
constexpr std::ptrdiff_t kIdempotencyKeyBytes = IdempotencyKeys::kBytesPerKey;
// Maps that were only read may take this fraction of the limit.
constexpr std::ptrdiff_t kUnwrittenDivisor = 8;

bool has_same_mode(const MapRules& one, const MapRules& other) {
  return one.has_stream() == other.has_stream() && one.is_persistent() == other.is_persistent();
}

MapSize size_after(const MemoryMap& map, const proto::Publication& change,
                   const MemoryMap::Entry* existing) {
  const auto [keys, bytes] = map.size();
  if (existing == nullptr) return {keys + 1, bytes + change.content_bytes()};
  return {keys, bytes - existing->publication->content_bytes() + change.content_bytes()};
}

}  // namespace

bool MapTable::Slot::is_kept_for_subscribers() const {
  return map.rules().has_stream() && (map.top().offset == 0 || map.rules().meta_ttl.count() == 0);
}

TimePoint MapTable::Slot::next_deadline() const {
  const TimePoint contents = std::min(map.next_key_expiry(), map.changes_expiry());
  return map.memory() > 0 ? contents : std::max(unused_at, idempotency_expiry);
}

EngineResult<MapWriteResult> MapTable::write(const Call& call, std::string_view channel,
                                             proto::Publication change, const MapRules& rules,
                                             const MapWriteOptions& options) {
  // Discarded maps do not count towards the limit, so writes must not outrun their freeing.
  for (int step = 0; step < 2; ++step) free_discarded();

  Slot& slot = find_or_create(call, channel, rules);
  EngineResult<MapWriteResult> result = write_to(call, slot, std::move(change), rules, options);
  after_use(call, slot, rules);
  return result;
}

EngineResult<MapWriteResult> MapTable::write_to(const Call& call, Slot& slot,
                                                proto::Publication change, const MapRules& rules,
                                                const MapWriteOptions& options) {
  MemoryMap& map = slot.map;
  std::optional<IdempotencyKeys::Digest> digest;
  if (!options.idempotency_key.empty()) {
    digest = IdempotencyKeys::digest_of(format_epoch(slot.id), options.idempotency_key);
    if (const auto first = keys_.find(*digest, call.now)) {
      return MapWriteResult{{first->offset, map.top().epoch}, MapSuppression::idempotency};
    }
  }

  MemoryMap::Entry* const existing = map.find(change.key);
  if (const auto why =
          check_conditions(change, options, existing != nullptr ? &existing->version : nullptr)) {
    if (why == MapSuppression::key_exists && options.renews_key) {
      map.renew(*existing, rules, call.now);
    }
    return MapWriteResult{map.top(), why};
  }

  if (!change.removed) {
    if (auto error = check_growth(map.size(), size_after(map, change, existing), rules)) {
      return std::move(*error);
    }
    const std::ptrdiff_t growth = map.growth_by(change, existing, options, rules) +
                                  (digest ? kIdempotencyKeyBytes : 0) +
                                  (slot.counted_bytes == 0 ? kBareMapBytes : 0);
    if (growth > 0 && growth > call.context.limit - call.context.bytes) {
      return EngineError{
          "the node's maps fill channel.map_memory_limit; remove keys, or raise that",
          EngineError::Kind::over_limit};
    }
  }

  apply_and_report(call, slot, std::move(change), existing, rules, options);
  if (digest) {
    keys_.remember(*digest, map.top(), call.now, rules.idempotency_ttl);
    call.context.bytes += kIdempotencyKeyBytes;
    slot.idempotency_expiry =
        std::max(slot.idempotency_expiry, deadline_after(call.now, rules.idempotency_ttl));
  }
  return MapWriteResult{map.top()};
}

void MapTable::apply_and_report(const Call& call, Slot& slot, proto::Publication change,
                                MemoryMap::Entry* existing, const MapRules& rules,
                                const MapWriteOptions& options) {
  ChannelEvent event{.channel = std::string{slot.channel()},
                     .published_at_ms = call.context.clock.unix_millis(),
                     .delta = options.delta && !change.removed};
  if (event.delta && existing != nullptr) event.previous = existing->publication;
  event.publication =
      slot.map.apply(std::move(change), existing, options, rules, call.now, event.published_at_ms);
  if (rules.has_stream()) event.epoch = slot.map.top().epoch;
  call.context.broker.relay(std::move(event), call.wakeups);
}

void MapTable::clear(const Call& call, std::string_view channel) {
  if (const auto found = slots_.find(channel); found != slots_.end()) erase(call, found->second);
  call.context.broker.relay({.kind = ChannelEvent::Kind::gap, .channel = std::string{channel}},
                            call.wakeups);
}

std::optional<MapTable::Expired> MapTable::expire_one(const Call& call) {
  if (expiry_queue_.empty() || expiry_queue_.begin()->first > call.now) {
    if (const auto freed = free_discarded()) return Expired{*freed};
    if (!keys_.expire_one(call.now)) return std::nullopt;
    call.context.bytes -= kIdempotencyKeyBytes;
    return Expired{IdempotencyKeys::kBytesPerKey};
  }

  Slot& slot = slots_.find(expiry_queue_.begin()->second)->second;
  MemoryMap& map = slot.map;
  Expired expired;
  if (map.changes_expiry() <= call.now) discard({.changes = map.take_changes()});
  if (const TimePoint expiry = map.next_key_expiry(); expiry <= call.now) {
    MemoryMap::Entry& entry = map.oldest();
    expired = {entry.publication->content_bytes(), call.now - expiry};
    apply_and_report(call, slot, {.removed = true}, &entry, map.rules(), {});
    map_series::expired_keys.at().add();
  }
  if (map.memory() == 0 && slot.next_deadline() <= call.now) {
    if (!slot.is_kept_for_subscribers() || !call.context.broker.has_subscribers(slot.channel())) {
      erase(call, slot);
      expired.freed_bytes += kBareMapBytes;
      return expired;
    }
    slot.unused_at = call.now + kEmptyStreamTtl;
  }
  account(call, slot);
  reschedule(slot);
  return expired;
}

MapTable::Slot& MapTable::find_or_create(const Call& call, std::string_view channel,
                                         const MapRules& rules) {
  if (const auto found = slots_.find(channel); found != slots_.end()) {
    // expire_one() may not have reached this map yet. Its keys count as present until it does.
    Slot& slot = found->second;
    MemoryMap& map = slot.map;
    if (map.changes_expiry() <= call.now) discard({.changes = map.take_changes()});
    if (!has_same_mode(map.rules(), rules)) {
      // A reload has changed the namespace boundary, and so moved the channel to another namespace.
      clear(call, channel);
    } else if (map.memory() > 0 || slot.next_deadline() > call.now ||
               slot.is_kept_for_subscribers()) {
      return slot;
    } else {
      erase(call, slot);
    }
  }

  if (rules.has_stream()) evict_unwritten(call);
  std::string epoch =
      rules.has_stream() ? format_epoch(random_number()) : call.context.ephemeral_epoch;
  auto& [name, slot] = *slots_.try_emplace(std::string{channel}, std::move(epoch), rules).first;
  slot.entry = expiry_queue_.emplace_hint(expiry_queue_.end(), TimePoint::max(), name);
  return slot;
}

void MapTable::after_use(const Call& call, Slot& slot, const MapRules& rules) {
  if (rules.has_stream()) {
    std::chrono::milliseconds ttl = rules.meta_ttl;
    if (ttl.count() == 0 || (slot.map.top().offset == 0 && ttl > kEmptyStreamTtl)) {
      ttl = kEmptyStreamTtl;
    }
    slot.unused_at = deadline_after(call.now, ttl);
  } else if (slot.map.memory() == 0 && slot.idempotency_expiry <= call.now) {
    return erase(call, slot);
  }
  account(call, slot);
  if (slot.next_deadline() < slot.entry->first) reschedule(slot);
}

void MapTable::account(const Call& call, Slot& slot) {
  const std::ptrdiff_t bytes =
      kBareMapBytes + std::ssize(slot.channel()) + static_cast<std::ptrdiff_t>(slot.map.memory());
  if (slot.is_linked()) uncount(call, slot);
  const std::ptrdiff_t growth = bytes - std::exchange(slot.counted_bytes, bytes);
  if (growth != 0) call.context.bytes += growth;
  if (slot.map.rules().has_stream() && slot.map.top().offset == 0) {
    unwritten_.push_back(slot);
    call.context.unwritten_bytes += bytes;
  }
}

void MapTable::uncount(const Call& call, Slot& slot) {
  if (slot.is_linked()) call.context.unwritten_bytes -= slot.counted_bytes;
  slot.unlink();
  call.context.bytes -= std::exchange(slot.counted_bytes, 0);
}

// Anyone who may subscribe can create such maps, so they must not take the room of written ones.
// One with subscribers is kept and not counted, since they take more memory than it does.
void MapTable::evict_unwritten(const Call& call) {
  const MapTableContext& context = call.context;
  for (int step = 0; step < 2 && !unwritten_.empty(); ++step) {
    if (context.unwritten_bytes < context.limit / kUnwrittenDivisor &&
        context.bytes < context.limit) {
      return;
    }
    Slot& slot = unwritten_.front();
    context.broker.has_subscribers(slot.channel()) ? uncount(call, slot) : erase(call, slot);
  }
}

void MapTable::discard(Discarded discarded) {
  if (discarded.state.empty() && discarded.changes.empty()) return;
  discarded_.push_back(std::move(discarded));
}

// Frees one entry or change, and returns roughly its bytes.
std::optional<std::size_t> MapTable::free_discarded() {
  if (discarded_.empty()) return std::nullopt;
  auto& [state, changes] = discarded_.front();
  const MapEntry& entry = changes.empty() ? state.begin()->second : changes.front();
  const std::size_t bytes = sizeof(proto::Publication) + entry.publication->content_bytes();
  if (changes.empty()) {
    state.erase(state.begin());
  } else {
    changes.pop_front();
  }
  if (state.empty() && changes.empty()) discarded_.pop_front();
  return bytes;
}

void MapTable::erase(const Call& call, Slot& slot) {
  uncount(call, slot);
  discard({slot.map.take_state(), slot.map.take_changes()});
  const auto found = slots_.find(slot.channel());
  expiry_queue_.erase(slot.entry);
  slots_.erase(found);
  shrink_if_sparse(slots_);
}

void MapTable::reschedule(Slot& slot) {
  auto entry = expiry_queue_.extract(slot.entry);
  entry.key() = slot.next_deadline();
  slot.entry = expiry_queue_.insert(std::move(entry));
}

}  // namespace gyre
