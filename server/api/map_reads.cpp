// A read of a map may be of any length, so it is made of short pages, between which the map can
// change.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "server/api/service.hpp"
#include "server/hub/map_service.hpp"

namespace gyre::api {
namespace {

constexpr std::size_t kMapEntriesPerPage = 500;
constexpr int kMapReadAttempts = 3;

/// Is empty if the map was cleared during the read, which then has to start again.
using MapReadAttempt = ApiResult<std::optional<MapListing>>;

std::size_t entries_wanted(std::int32_t limit) {
  return limit < 0 ? std::numeric_limits<std::size_t>::max() : static_cast<std::size_t>(limit);
}

std::uint64_t offset_of(const MapEntry& entry) { return entry.publication->offset; }

// The constant stands for the other members in the response, so that empty entries count too.
std::size_t response_bytes(const MapEntry& entry) {
  return entry.publication->content_bytes() + 64;
}

std::optional<ApiError> check_listing_size(const Call& call, std::size_t bytes,
                                           std::string_view channel) {
  constexpr ApiError kListingTooLong{106, "more entries than one reply may hold", 400};
  const std::size_t max_bytes = max_history_bytes(call.node);
  if (bytes <= max_bytes) return std::nullopt;
  const std::string remedy = "the limit is " + std::to_string(max_bytes) +
                             " bytes, so read them in pages, with a smaller limit";
  return call.refuse(kListingTooLong.because(remedy), remedy, channel);
}

template <class Query>
Async<ApiResult<MapPage>> read_map_page(Call call, std::string_view channel, const Query& query) {
  const auto options = call.options_of_map(channel);
  if (!options) co_return options.error();
  auto reading = call.node.maps.read(call.loop, {channel, **options}, query);
  EngineResult<MapPage> page = co_await reading;
  co_await MaybeYield{call.loop, Work::api};
  if (!page) co_return call.fail_in_map(page.error(), channel);
  co_return std::move(*page);
}

/// The entries that have been read of a map's state. A store may return a key more than once.
class CollectedState {
 public:
  std::size_t size() const { return entries_.size(); }
  std::size_t bytes() const { return bytes_; }

  /// Takes an entry of the state, or a change.
  void apply(MapEntry entry) {
    const std::string_view key = entry.publication->key;
    if (const auto old = entries_.extract(key)) bytes_ -= response_bytes(old.mapped());
    if (entry.publication->removed) return;
    bytes_ += response_bytes(entry);
    entries_.emplace(key, std::move(entry));
  }

  /// Moves the entries to `listing`, in the order of their keys.
  Async<> move_to(Loop& loop, MapListing& listing) {
    while (!entries_.empty()) {
      listing.entries.push_back(std::move(entries_.extract(entries_.begin()).mapped()));
      if (entries_.size() % kMapEntriesPerPage == 0) co_await MaybeYield{loop, Work::api};
    }
    co_return Done{};
  }

 private:
  std::map<std::string_view, MapEntry> entries_;  // Each key is borrowed from its entry.
  std::size_t bytes_ = 0;
};

/// Applies the changes after `position` and up to `target`, and advances `position` past each.
/// Returns false if one of them is no longer kept.
Async<ApiResult<bool>> catch_up_state(Call call, std::string_view channel, CollectedState& state,
                                      proto::StreamPosition& position, std::uint64_t target) {
  while (position.offset < target) {
    const std::size_t count = std::min<std::size_t>(target - position.offset, kMapEntriesPerPage);
    const MapChangesQuery query{.size = {count}, .since = position.offset};
    auto reading = read_map_page(call, channel, query);
    ApiResult<MapPage> page = co_await reading;
    if (!page) co_return page.error();
    if (page->top.epoch != position.epoch || page->entries.empty()) co_return false;
    for (MapEntry& change : page->entries) {
      if (offset_of(change) != position.offset + 1) co_return false;
      ++position.offset;
      state.apply(std::move(change));
    }
    if (const auto error = check_listing_size(call, state.bytes(), channel)) co_return *error;
  }
  co_return true;
}

// The result's position is one up to which no change is missing. A read of the whole map follows
// the stream between pages, so that it is the state at exactly that position. If the stream does
// not keep those changes, or only a part is read, entries may be newer than the position.
Async<MapReadAttempt> collect_state(Call call, const MapStateRequest& request) {
  const std::string_view channel = request.channel;
  const std::size_t wanted = entries_wanted(request.limit);
  bool follows_stream = request.limit < 0 && request.cursor.empty();
  MapStateQuery query{.cursor = request.cursor, .key = request.key};
  CollectedState state;
  MapListing listing;
  for (bool is_first = true; is_first || (!query.cursor.empty() && state.size() < wanted);
       is_first = false) {
    query.size.entries = std::min(wanted - state.size(), kMapEntriesPerPage);
    auto reading = read_map_page(call, channel, query);
    ApiResult<MapPage> page = co_await reading;
    if (!page) co_return page.error();
    if (request.has_revision() && request.revision.epoch != page->top.epoch) {
      co_return call.refuse(kUnrecoverablePosition, "revision_epoch is not the map's", channel);
    }
    if (is_first) listing.position = page->top;
    if (page->top.epoch != listing.position.epoch) co_return std::optional<MapListing>{};
    if (follows_stream) {
      auto catching_up = catch_up_state(call, channel, state, listing.position, page->top.offset);
      const ApiResult<bool> caught_up = co_await catching_up;
      if (!caught_up) co_return caught_up.error();
      follows_stream = *caught_up;
    }
    for (MapEntry& entry : page->entries) state.apply(std::move(entry));
    if (const auto error = check_listing_size(call, state.bytes(), channel)) co_return *error;
    query.cursor = request.key.empty() ? std::move(page->next) : std::string{};
  }
  listing.cursor = std::move(query.cursor);
  co_await state.move_to(call.loop, listing);
  co_return std::optional{std::move(listing)};
}

// The result has consecutive changes, none of which is above the top of the first page.
Async<MapReadAttempt> collect_changes(Call call, const MapStreamRequest& request) {
  const std::string_view channel = request.channel;
  const std::size_t wanted = entries_wanted(request.limit);
  MapChangesQuery query{.reverse = request.reverse, .since_epoch = request.since.epoch};
  if (request.has_since()) query.since = request.since.offset;
  MapListing listing;
  std::size_t bytes = 0;
  for (bool is_first = true, has_more = true; has_more; is_first = false) {
    query.size.entries = std::min(wanted - listing.entries.size(), kMapEntriesPerPage);
    auto reading = read_map_page(call, channel, query);
    ApiResult<MapPage> page = co_await reading;
    if (!page) co_return page.error();
    if (is_first && !request.since.epoch.empty() && !page->continues(request.since.epoch)) {
      co_return call.refuse(kUnrecoverablePosition, "since_epoch is not the map's", channel);
    }
    if (is_first) listing.position = page->top;
    if (page->top.epoch != listing.position.epoch) co_return std::optional<MapListing>{};

    const std::uint64_t top = listing.position.offset;
    const std::uint64_t since = query.since.value_or(0);
    const bool is_next_kept = !page->entries.empty() && offset_of(page->entries[0]) == since + 1;
    if (!request.reverse && wanted > 0 && since < top && !is_next_kept) {
      if (request.since.offset > 0) {
        co_return call.refuse(kUnrecoverablePosition,
                              "the changes after since_offset are no longer kept", channel);
      }
      // The caller has asked for the oldest changes that are kept, and those read so far are not.
      listing.entries.clear();
      bytes = 0;
    }
    has_more = !page->entries.empty();
    for (MapEntry& change : page->entries) {
      query.since = offset_of(change);
      if (offset_of(change) > top) break;
      bytes += response_bytes(change);
      listing.entries.push_back(std::move(change));
    }
    if (const auto error = check_listing_size(call, bytes, channel)) co_return *error;
    has_more = has_more && listing.entries.size() < wanted &&
               (request.reverse ? query.since > 1U : query.since < top);
  }
  co_return std::optional{std::move(listing)};
}

template <class Request>
Async<ApiResult<MapListing>> read_in_one_epoch(Call call, Request request,
                                               Async<MapReadAttempt> (*collect)(Call,
                                                                                const Request&)) {
  for (int attempt = 0; attempt < kMapReadAttempts; ++attempt) {
    auto collecting = collect(call, request);
    MapReadAttempt listing = co_await collecting;
    if (!listing) co_return std::move(listing.error());
    if (std::optional<MapListing>& whole = *listing) co_return std::move(*whole);
  }
  constexpr const char* kReason = "the map is cleared faster than it can be read; try again";
  co_return call.refuse(kInternal.because(kReason), kReason, request.channel);
}

}  // namespace

Async<ApiResult<MapListing>> map_read_state(Call call, MapStateRequest request) {
  if (request.limit == 0 || !request.key.empty()) request.cursor.clear();
  return read_in_one_epoch(call, std::move(request), collect_state);
}

Async<ApiResult<MapListing>> map_read_stream(Call call, MapStreamRequest request) {
  if (const auto options = call.options_of_map(request.channel); !options) {
    co_return options.error();
  }
  auto reading = read_in_one_epoch(call, std::move(request), collect_changes);
  co_return co_await reading;
}

Async<ApiResult<MapStats>> map_stats(Call call, ChannelRequest request) {
  const MapStateQuery only_position;
  auto reading = read_map_page(call, request.channel, only_position);
  const ApiResult<MapPage> page = co_await reading;
  if (!page) co_return page.error();
  co_return MapStats{page->key_count};
}

}  // namespace gyre::api
