// What each phase of a MapLoad reads from the store, and when the load may go live.

#include <algorithm>
#include <utility>

#include "server/client/channel_readers.hpp"
#include "server/client/client.hpp"
#include "server/client/map_load.hpp"
#include "server/client/map_subscription.hpp"
#include "server/hub/hub.hpp"
#include "server/hub/map_service.hpp"

namespace gyre {
namespace {

Publications publications_of(MapPage& page) {
  Publications publications;
  publications.reserve(page.entries.size());
  for (MapEntry& entry : page.entries) publications.push_back(std::move(entry.publication));
  return publications;
}

bool reaches_top(const MapPage& changes) {
  return changes.entries.empty() ||
         changes.entries.back().publication->offset == changes.top.offset;
}

}  // namespace

Async<CommandResult> MapLoad::serve_state(CommandId id) {
  const bool is_next = request().cursor == next_cursor_;
  if (!is_next && !filters_.server.empty())
    co_return CommandError{proto::errors::bad_request, "the cursor is not the last page's"};
  reads_state_ = true;
  CommandResult listening = co_await listen();
  if (!listening) co_return listening;
  MapStateQuery query{.size = {page_size(), page_bytes()},
                      .cursor = is_next ? store_cursor_ : request().cursor};
  auto reading = read(std::move(query));
  Page page = co_await reading;
  if (!page) co_return std::move(page.error());

  const proto::StreamPosition start = state_position_.value_or(page->top);
  state_position_ = start;
  last_state_offset_ = page->top.offset;
  const bool names_position = request().offset != 0 || !request().epoch.empty();
  if (page->top.epoch != start.epoch || (names_position && request().epoch != start.epoch)) {
    co_return unrecoverable("the map has another epoch now");
  }
  proto::SubscribeResult result{.epoch = start.epoch,
                                .offset = start.offset,
                                .phase = Request::phase_state,
                                .cursor = std::move(page->next),
                                .state = publications_of(*page)};
  if (!options().has_stream()) {
    const bool is_last = result.cursor.empty();
    auto finishing = is_last ? go_live(id, std::move(result)) : send_page(id, std::move(result));
    co_return co_await finishing;
  }

  // The changes since the first page bring these keys.
  std::erase_if(result.state, [&](const auto& entry) { return entry->offset > start.offset; });
  if (result.cursor.empty() && page->top.offset <= start.offset + page_size()) {
    auto catching_up = read_changes(start, options().max_live_changes());
    Page changes = co_await catching_up;
    if (!changes) co_return std::move(changes.error());
    std::optional<CommandError> error = check_kept(*changes, start.offset);
    if (!error) error = check_live_limit(changes->top.offset - start.offset);
    if (error && !held_.follow(start)) co_return *error;
    if (!error && reaches_top(*changes)) {
      result.offset = changes->top.offset;
      result.publications = publications_of(*changes);
      auto starting = go_live(id, std::move(result));
      co_return co_await starting;
    }
  }
  auto sending = send_page(id, std::move(result));
  co_return co_await sending;
}

Async<CommandResult> MapLoad::serve_changes(CommandId id) {
  proto::SubscribeResult result;
  if (!options().has_stream()) {
    CommandResult listening = co_await listen();
    if (!listening) co_return listening;
    auto starting = go_live(id, std::move(result));
    co_return co_await starting;
  }

  const std::uint64_t from = request().offset;
  const bool must_go_live = request().phase == Request::phase_live;
  const auto is_near = [&](std::uint64_t top) { return top - std::min(from, top) <= page_size(); };
  const bool may_go_live = must_go_live || !catch_up_offset_ || is_near(*catch_up_offset_);
  const std::uint64_t live_count = may_go_live ? options().max_live_changes() : 0;
  proto::StreamPosition since{from, request().epoch};
  if (earlier_epoch_ && (since.epoch.empty() || since.epoch == earlier_epoch_->position.epoch)) {
    since.epoch = earlier_epoch_->current;
  }
  auto reading = read_changes(std::move(since), std::max(page_size(), live_count));
  Page changes = co_await reading;
  if (!changes) co_return std::move(changes.error());

  const proto::StreamPosition top = changes->top;
  if (changes->continues_earlier_epoch) earlier_epoch_ = {{from, request().epoch}, top.epoch};
  catch_up_offset_ = catch_up_offset_.value_or(top.offset);
  result.epoch = top.epoch;
  const bool goes_live = must_go_live || is_near(*catch_up_offset_);
  std::optional<CommandError> error = check_kept(*changes, from);
  if (!error && goes_live) error = check_live_limit(top.offset - from);
  if (error) {
    if (must_go_live || !held_.follow({from, request().epoch})) co_return *error;
    auto serving = serve_held_changes(id);
    co_return co_await serving;
  }
  if (goes_live) {
    if (request().epoch.empty() && !earlier_epoch_)
      co_return unrecoverable("the request has no epoch");
    if (reaches_top(*changes)) {
      result.offset = top.offset;
      result.publications = publications_of(*changes);
      result.recovered = result.was_recovering = request().recover;
      auto starting = go_live(id, std::move(result));
      co_return co_await starting;
    }
    if (must_go_live) co_return unrecoverable("the changes are too large for one reply");
  }

  result.phase = Request::phase_stream;
  result.publications = publications_of(*changes);
  result.publications.resize(std::min<std::size_t>(result.publications.size(), page_size()));
  result.offset = from + result.publications.size();
  auto sending = send_page(id, std::move(result));
  co_return co_await sending;
}

Async<CommandResult> MapLoad::serve_held_changes(CommandId id) {
  const auto count = static_cast<std::size_t>(options().max_live_changes());
  proto::SubscribeResult result{.epoch = request().epoch, .phase = Request::phase_stream};
  result.publications = held_.take_catch_up_page(count, page_bytes(), request().offset);
  result.offset = held_.taken_offset();
  // The pages of the state have left out the keys that changed up to `last_state_offset_`.
  const bool is_last = held_.empty() && result.offset >= last_state_offset_;
  auto finishing = is_last ? go_live(id, std::move(result)) : send_page(id, std::move(result));
  co_return co_await finishing;
}

Async<CommandResult> MapLoad::listen() {
  const bool was_attached = subscription_.attached();
  auto confirming = subscription_.listen();
  EngineResult<Done> confirmed = co_await confirming;
  if (confirmed && !was_attached && !options().has_stream()) {
    // The changes so far may be the last of an earlier subscription at the broker, which lost those
    // that followed. They must not replace the state, which is read later and includes them.
    client_.context().hub.skip_earlier_events(subscription_);
    held_ = {};
    auto confirming_again = subscription_.listen();  // This waits only if a gap was skipped.
    confirmed = co_await confirming_again;
  }
  if (!confirmed) co_return to_command_error(confirmed.error());
  co_return Done{};
}

template <class Query>
Async<MapLoad::Page> MapLoad::read(Query query) {
  Loop& loop = client_.loop();
  const ClientContext& context = client_.context();
  const EngineResult<Permit> permit = co_await context.readers.history(loop).admit_map_page();
  if (!permit) co_return to_command_error(permit.error());

  co_await MaybeYield{loop, Work::query};
  const ChannelRef channel{plan_.channel, plan_.options};
  auto reading = context.maps.read(loop, channel, query);
  EngineResult<MapPage> page = co_await reading;
  co_await MaybeYield{loop, Work::query};
  if (!page) co_return to_command_error(page.error());
  co_return std::move(*page);
}

// Succeeds only if the map has reached `since` in that epoch. An empty epoch stands for the current
// one.
Async<MapLoad::Page> MapLoad::read_changes(proto::StreamPosition since, std::uint64_t count) {
  CommandResult listening = co_await listen();
  if (!listening) co_return std::move(listening.error());
  MapChangesQuery query{
      .size = {count, page_bytes()}, .since = since.offset, .since_epoch = since.epoch};
  auto reading = read(query);
  Page page = co_await reading;
  if (!page) co_return page;

  if (!since.epoch.empty() && !page->continues(since.epoch))
    co_return unrecoverable("the map has another epoch now");
  if (since.offset > page->top.offset) co_return unrecoverable("the offset is above the map's");
  if (page->may_be_incomplete && !state_position_)
    co_return unrecoverable("a node has not followed to Redis's new master");
  co_return page;
}

std::optional<CommandError> MapLoad::check_kept(const MapPage& changes, std::uint64_t since) {
  const bool has_next =
      !changes.entries.empty() && changes.entries.front().publication->offset == since + 1;
  if (has_next || since == changes.top.offset) return std::nullopt;
  return unrecoverable("it missed more than map.stream_size or map.stream_ttl keep");
}

std::optional<CommandError> MapLoad::check_live_limit(std::uint64_t changes) const {
  if (std::cmp_less_equal(changes, options().max_live_changes())) return std::nullopt;
  return unrecoverable("it missed more than map.live_transition_max_publication_limit");
}

std::uint64_t MapLoad::page_size() const {
  return static_cast<std::uint64_t>(options().page_size(request().limit));
}

}  // namespace gyre
