#include "server/cluster/ban_records.hpp"

#include <string>
#include <utility>

#include "server/cluster/messages.hpp"
#include "server/engine/call_group.hpp"
#include "server/runtime/log_throttle.hpp"

namespace gyre::cluster {
namespace {

constexpr std::string_view kBanPrefix = "ban:";
constexpr std::string_view kCompleteKey = "bans-complete";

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

}  // namespace

void log_skipped_ban(std::string_view reason) {
  static log::Throttled skipped{"ban skipped"};
  skipped.error({{"reason", reason}});
}

bool BanRecords::Contents::contains(const Ban& ban) const {
  return key_hashes.contains(hash_of(key_of(ban.target)));
}

Async<EngineResult<BanRecords::Contents>> BanRecords::read(std::size_t expected_count,
                                                           PageHandler on_page) {
  Contents contents;
  if (store_ == nullptr) co_return contents;
  contents.key_hashes.reserve(expected_count);
  std::string cursor;
  do {
    Future<EngineResult<RecordStore::Page>> future{home_};
    store_->read(cursor, future.completion());
    EngineResult<RecordStore::Page> page = co_await future;
    if (!page) co_return page.error();

    std::vector<Ban> bans;
    for (const RecordStore::Record& record : page->records) {
      contents.complete |= record.key == kCompleteKey;
      if (!record.key.starts_with(kBanPrefix)) continue;
      contents.key_hashes.insert(hash_of(record.key));
      if (std::optional<Ban> ban = decode_record(record.value)) {
        bans.push_back(std::move(*ban));
      } else {
        log_skipped_ban("its record is malformed, or has an unknown format version");
      }
    }
    co_await on_page(std::move(bans));
    ++contents.pages;
    cursor = std::move(page->next);
  } while (!cursor.empty());
  co_return contents;
}

Async<EngineResult<Done>> BanRecords::write(const std::vector<Ban>& bans,
                                            RecordStore::IfPresent if_present) {
  if (store_ == nullptr) co_return Done{};
  CallGroup writes{home_};
  for (const Ban& ban : bans) store_->put(record_of(ban), if_present, writes.add());
  co_return co_await writes.wait();
}

Async<EngineResult<Done>> BanRecords::mark_complete() {
  CallGroup writes{home_};
  store_->put({std::string{kCompleteKey}, std::string{kFormatVersion}},
              RecordStore::IfPresent::keep, writes.add());
  co_return co_await writes.wait();
}

std::optional<EngineError> BanRecords::eviction_risk() const {
  const std::optional<std::string> risk =
      store_ != nullptr ? store_->eviction_risk() : std::nullopt;
  if (!risk) return std::nullopt;
  return EngineError{"bans would not last: " + *risk};
}

}  // namespace gyre::cluster
