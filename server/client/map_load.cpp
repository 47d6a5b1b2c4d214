#include "server/client/map_load.hpp"

#include <algorithm>
#include <chrono>
#include <unordered_map>
#include <utility>

#include "server/client/channel_readers.hpp"
#include "server/client/client.hpp"
#include "server/client/map_subscription.hpp"
#include "server/hub/hub.hpp"
#include "server/hub/map_service.hpp"

namespace gyre {
namespace {

using Request = proto::SubscribeRequest;

constexpr auto kMapResultType = static_cast<std::int32_t>(config::SubscriptionType::map);

Publications publications_of(MapPage& page) {
  Publications publications;
  publications.reserve(page.entries.size());
  for (MapEntry& entry : page.entries) publications.push_back(std::move(entry.publication));
  return publications;
}

CommandError unrecoverable(const char* reason) {
  return {proto::errors::unrecoverable_position, reason};
}

std::optional<CommandError> check_kept(const MapPage& changes, std::uint64_t since) {
  const bool has_next =
      !changes.entries.empty() && changes.entries.front().publication->offset == since + 1;
  if (has_next || since == changes.top.offset) return std::nullopt;
  return unrecoverable("it missed more than map.stream_size or map.stream_ttl keep");
}

bool reaches_top(const MapPage& changes) {
  return changes.entries.empty() ||
         changes.entries.back().publication->offset == changes.top.offset;
}

}  // namespace

MapLoad::MapLoad(Client& client, MapSubscription& subscription,
                 std::shared_ptr<const Settings> settings, SubscriptionPlan plan)
    : client_{client},
      subscription_{subscription},
      settings_{std::move(settings)},
      plan_{std::move(plan)} {}

CommandError MapLoad::overdue_error() {
  return {proto::disconnects::slow, "slow: loading a map took over map.subscribe_catch_up_timeout"};
}

Async<CommandResult> MapLoad::serve(CommandId id, const Request& request) {
  const std::shared_ptr<MapLoad> self = shared_from_this();
  if (is_overdue()) co_return overdue_error();
  const bool is_first = deadline_ == TimePoint::max();
  const bool makes_progress = is_first || is_continued_by(request);
  if (const Duration timeout = options().subscribe_catch_up_timeout;
      is_first && timeout > Duration{})
    deadline_ = client_.loop().now() + timeout;
  plan_.wanted = request;
  if (auto error = check_request()) co_return *error;
  filters_ = subscription_.filters_for(plan_);
  if (std::string& epoch = plan_.wanted.epoch; !epoch.empty()) {
    const std::string suffix = filters_.epoch_suffix();
    if (!epoch.ends_with(suffix)) co_return unrecoverable("its server_tags_filter has changed");
    epoch.resize(epoch.size() - suffix.size());
  }

  is_serving_ = true;
  co_await MaybeYield{client_.loop(), Work::query};
  auto serving = request.phase == Request::phase_state ? serve_state(id) : serve_changes(id);
  CommandResult result = co_await serving;
  is_serving_ = false;
  if (makes_progress) restart_deadline();
  client_.subscriptions().wake_waiters();
  co_return result;
}

// By default only the client's own delays count, so that a large map loads over a slow network too.
void MapLoad::restart_deadline() {
  constexpr std::chrono::seconds kMaxPause{5};
  if (options().subscribe_catch_up_timeout == Duration{})
    deadline_ = client_.loop().now() + kMaxPause;
}

bool MapLoad::is_overdue() const { return !is_serving_ && client_.loop().now() > deadline_; }

bool MapLoad::is_continued_by(const Request& request) const {
  if (is_serving_) return false;
  if (request.phase != Request::phase_state) return request.offset == next_offset_;
  return !next_cursor_.empty() && request.cursor == next_cursor_;
}

std::optional<CommandError> MapLoad::check_request() const {
  if (request().type != static_cast<std::int32_t>(plan_.options.subscription_type)) {
    return CommandError{proto::errors::permission_denied, "the load began with another type"};
  }
  if (request().phase < Request::phase_live || request().phase > Request::phase_state) {
    return CommandError{proto::errors::bad_request, "unknown phase"};
  }
  if (request().phase == Request::phase_stream && !options().has_stream()) {
    return CommandError{proto::errors::bad_request, "an ephemeral map has no stream phase"};
  }
  return plan_.check_filter();
}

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

Async<CommandResult> MapLoad::send_page(CommandId id, proto::SubscribeResult page) {
  Publications& entries = page.phase == Request::phase_state ? page.state : page.publications;
  CommandResult fitted = co_await fit_to_client(entries, false);
  if (!fitted) co_return fitted;
  if (client_.outbox().is_backed_up()) co_await client_.subscriptions().wait_for_outbox();
  if (auto error = check_still_valid()) co_return *error;

  // The store's cursor is a key, which a server_tags_filter may hide from this client.
  store_cursor_ = page.cursor;
  if (!page.cursor.empty() && !filters_.server.empty())
    page.cursor = std::to_string(++hidden_cursors_);
  next_cursor_ = page.cursor;
  next_offset_ = page.cursor.empty() ? std::optional{page.offset} : std::nullopt;
  if (earlier_epoch_) page.epoch.clear();
  reply(id, std::move(page));
  co_return Done{};
}

void MapLoad::reply(CommandId id, proto::SubscribeResult result) const {
  result.type = kMapResultType;
  if (!result.epoch.empty()) result.epoch += filters_.epoch_suffix();
  if (result.phase != Request::phase_state || result.state.empty())
    return client_.outbox().reply(id, std::move(result));
  StatePageCache& pages = client_.context().readers.state_pages(client_.loop());
  Packet page = pages.reply(format_of(client_.dialect()), id, std::move(result));
  client_.outbox().send(client_.meter().counted(metrics::Frame::subscribe, std::move(page)));
}

// The subscription may be gone when this ends.
Async<CommandResult> MapLoad::go_live(CommandId id, proto::SubscribeResult result) {
  live_result_ = std::move(result);
  SubscriptionRequest request{settings_->rules, {&plan_, 1}};
  request.confirm = [this, id](SubscriptionRequest::Results results) {
    reply(id, std::move(results.begin()->second));
  };
  co_return co_await client_.subscriptions().subscribe(request);
}

Async<CommandResult> MapLoad::make_live_result(PreparedSubscription& prepared) {
  proto::SubscribeResult& result = prepared.result = std::move(live_result_);
  result.phase = Request::phase_live;
  result.delta = prepared.delivery.delta;
  result.recoverable = options().has_stream();
  if (result.recoverable) {
    prepared.delivery.position = {result.offset, result.epoch};
    prepared.delivery.recovered = true;
  }
  if (earlier_epoch_) {
    // Later offsets do not belong to the earlier epoch.
    const auto& [offset, epoch] = earlier_epoch_->position;
    result.epoch = result.offset == offset ? epoch : "";
  }

  // The held changes that do not fit are pushed after the result.
  if (!options().has_stream()) {
    const auto count = static_cast<std::size_t>(options().max_live_changes());
    result.publications = held_.take_page(count, page_bytes());
  }

  filters_ = prepared.delivery.filters;
  CommandResult fitted = co_await fit_to_client(result.state, false);
  if (fitted) fitted = co_await fit_to_client(result.publications, true);
  if (auto error = check_still_valid()) co_return *error;
  co_return fitted;
}

// Leaves out what the filters reject, and puts the rest in the form of a subscription with deltas
// if it has them.
Async<CommandResult> MapLoad::fit_to_client(Publications& publications, bool makes_deltas) const {
  if (!filters_.empty()) {
    for (SharedPublication& publication : publications) {
      co_await MaybeYield{client_.loop(), Work::query};
      if (filters_.pass(*publication)) continue;
      const bool client_may_have_it = filters_.passed_before(*publication);
      publication = client_may_have_it ? removal_for_filtered(*publication) : nullptr;
    }
    std::erase(publications, nullptr);
  }
  if (!plan_.is_granted_deltas(filters_)) co_return Done{};

  std::unordered_map<std::string, SharedPublication> bases;
  for (SharedPublication& publication : publications) {
    co_await MaybeYield{client_.loop(), Work::query};
    std::optional<std::string> delta;
    if (makes_deltas) {
      const SharedPublication base = std::exchange(bases[publication->key], publication);
      if (base && !base->removed) delta = useful_delta(*base->data, *publication->data);
    }
    publication = for_delta_subscriber(client_.dialect(), *publication, delta);
    if (!publication)
      co_return CommandError{proto::disconnects::inappropriate_protocol, kPayloadIsNotJson};
  }
  co_return Done{};
}

// A load may take long, so this is checked before each reply, with no wait in between.
std::optional<CommandError> MapLoad::check_still_valid() const {
  if (const auto revoked = subscription_.check_still_allowed()) {
    return CommandError{proto::errors::permission_denied, std::string{*revoked}};
  }
  if (subscription_.is_expired_at(client_.unix_now())) {
    return CommandError{proto::errors::expired, "the subscription expired during the load"};
  }
  if (subscription_.has_new_filters()) return unrecoverable("its server_tags_filter has changed");
  if (has_lost_changes()) return unrecoverable("changes made during the load have been lost");
  return std::nullopt;
}

std::optional<CommandError> MapLoad::check_live_limit(std::uint64_t changes) const {
  if (std::cmp_less_equal(changes, options().max_live_changes())) return std::nullopt;
  return unrecoverable("it missed more than map.live_transition_max_publication_limit");
}

void MapLoad::hold(const SharedParcel& parcel) {
  // A client that comes back to a stream is promised every change that it has missed.
  if (options().has_stream() && !reads_state_) return;
  if (is_overdue()) return held_.lose();
  held_.add(parcel, filters_, client_.writer().config().max_queue_bytes);
}

SharedParcel MapLoad::take_held_change() {
  return held_.empty() || options().has_stream() ? nullptr : held_.take_one();
}

std::uint64_t MapLoad::page_size() const {
  return static_cast<std::uint64_t>(options().page_size(request().limit));
}

// The live result may hold a page of state and a page of changes, and JSON adds to both.
std::size_t MapLoad::page_bytes() const {
  return std::min(kMaxPageBytes, client_.writer().config().max_queue_bytes / 4 + 1);
}

}  // namespace gyre
