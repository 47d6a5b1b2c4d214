#include "server/poll/polled_keys.hpp"

#include <algorithm>
#include <utility>

#include "server/auth/keys.hpp"
#include "server/poll/poll_metrics.hpp"

namespace gyre {

PolledKeys::~PolledKeys() { poll_metrics::keys.at().add(-std::ssize(keys_)); }

bool PolledKeys::is_tracked(std::string_view key) const {
  const auto found = keys_.find(key);
  return found != keys_.end() && !found->second.loops.empty();
}

bool PolledKeys::has_key_after(std::string_view cursor) const {
  return !keys_.empty() && keys_.rbegin()->first > cursor;
}

PolledKeys::Key* PolledKeys::find(std::string_view name) {
  const auto found = keys_.find(name);
  return found == keys_.end() ? nullptr : &refreshed(found->second);
}

// A key forgets an earlier epoch when it is next used, so that a new epoch costs O(1).
PolledKeys::Key& PolledKeys::refreshed(Key& key) const {
  if (std::exchange(key.generation, generation_) == generation_) return key;
  key.version = key.skip_generation = 0;
  key.needs_data = key.is_urgent = false;
  return key;
}

void PolledKeys::apply(std::size_t loop, const KeyReport& report) {
  const auto [entry, is_new] = keys_.try_emplace(report.key);
  if (is_new) poll_metrics::keys.at().add(1);
  Key& key = refreshed(entry->second);
  key.name = entry->first;

  const auto listed = std::ranges::find(key.loops, loop);
  if (report.is_tracked && listed == key.loops.end()) {
    key.loops.push_back(loop);
  } else if (!report.is_tracked && listed != key.loops.end()) {
    key.loops.erase(listed);
  }
  const auto& claimed = report.lowest_version;
  if (report.is_tracked && claimed && (*claimed == 0 || *claimed < key.version)) {
    if (!key.is_urgent) poll_metrics::notifications.at().add();
    key.needs_data = key.is_urgent = true;
  }
  queue_or_erase(entry);
}

void PolledKeys::queue_or_erase(Keys::iterator entry) {
  Key& key = entry->second;
  if (key.is_in_poll) return;
  if (key.loops.empty()) {
    keys_.erase(entry);
    poll_metrics::keys.at().add(-1);
  } else if (key.is_urgent && !key.is_linked()) {
    urgent_.push_back(key);
  }
}

void PolledKeys::ask_next_urgent(Questions& questions) {
  Key& key = refreshed(urgent_.front());
  key.unlink();
  if (key.is_urgent) ask(key, questions);
}

void PolledKeys::ask_next_in_cycle(std::string& cursor, Questions& questions) {
  Key& key = refreshed(keys_.upper_bound(cursor)->second);
  cursor = key.name;
  const bool was_published = std::exchange(key.skip_generation, 0) == skip_generation_;
  if (!key.is_in_poll && (!was_published || key.needs_data)) ask(key, questions);
}

void PolledKeys::ask(Key& key, Questions& questions) {
  key.unlink();
  key.is_urgent = false;
  key.is_in_poll = true;
  const bool sends_version = is_versioned_ && !key.needs_data;
  questions.try_emplace(std::string{key.name},
                        Question{sends_version ? key.version : 0, key.version});
}

void PolledKeys::finish(std::string_view key) {
  const auto entry = keys_.find(key);
  refreshed(entry->second).is_in_poll = false;
  queue_or_erase(entry);
}

PolledKeys::Effect PolledKeys::accept_answer(const PolledItem& item, const Question* asked) {
  Key* const key = find(item.key);
  if (key == nullptr) return {};
  // Without a version, an item that was not asked for could undo a newer answer to another poll.
  if (asked == nullptr) return item.removed ? Effect{} : compare_versions(*key, item, false);
  if (item.removed) {
    // A direct publish has overtaken this answer, and may have made the key again.
    if (asked->known_version != key->version) return {};
    key->version = 0;
    key->digest.reset();
    return send(*key, Effect::Kind::removed);
  }
  if (!is_versioned_ && item.version == 0) return compare_data(*key, item);
  Effect effect = compare_versions(*key, item, asked->sent_version == 0);
  // The backend chose `prev_data` for this version, though a direct publish may have come since.
  if (effect.kind == Effect::Kind::changed) effect.base_version = asked->known_version;
  return effect;
}

PolledKeys::Effect PolledKeys::accept_publish(const PolledItem& item) {
  Key* const key = find(item.key);
  if (key == nullptr) return {};
  const Effect effect = compare_versions(*key, item, true);
  if (effect.kind == Effect::Kind::changed) key->skip_generation = skip_generation_;
  return effect;
}

PolledKeys::Effect PolledKeys::compare_data(Key& key, const PolledItem& item) {
  Digest digest{};
  sha256(item.data).copy(digest.data(), digest.size());
  if (key.digest == digest) return key.needs_data ? send(key, Effect::Kind::resent) : Effect{};
  key.digest = digest;
  key.version = std::max(++last_version_, key.version + 1);
  return send(key, Effect::Kind::changed);
}

// Unless `has_data`, an item that is no change may have left its data out.
PolledKeys::Effect PolledKeys::compare_versions(Key& key, const PolledItem& item, bool has_data) {
  if (item.version > key.version) {
    key.digest.reset();
    key.version = item.version;
    return send(key, Effect::Kind::changed);
  }
  if (!key.needs_data || !has_data || item.version == 0) return {};
  if (item.version == key.version) return send(key, Effect::Kind::resent);
  // The backend lags behind a direct publish. Those who have nothing get this for the time being.
  return {Effect::Kind::resent, item.version, 0, {key.loops.data(), key.loops.size()}};
}

PolledKeys::Effect PolledKeys::send(Key& key, Effect::Kind kind) {
  key.needs_data = key.is_urgent = false;
  key.unlink();
  return {kind, key.version, 0, {key.loops.data(), key.loops.size()}};
}

}  // namespace gyre
