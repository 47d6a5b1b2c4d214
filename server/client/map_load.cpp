#include "server/client/map_load.hpp"

#include <algorithm>
#include <chrono>
#include <unordered_map>
#include <utility>

#include "server/client/channel_readers.hpp"
#include "server/client/client.hpp"
#include "server/client/map_subscription.hpp"

namespace gyre {
namespace {

constexpr auto kMapResultType = static_cast<std::int32_t>(config::SubscriptionType::map);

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

CommandError MapLoad::unrecoverable(const char* reason) {
  return {proto::errors::unrecoverable_position, reason};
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

void MapLoad::hold(const SharedParcel& parcel) {
  // A client that comes back to a stream is promised every change that it has missed.
  if (options().has_stream() && !reads_state_) return;
  if (is_overdue()) return held_.lose();
  held_.add(parcel, filters_, client_.writer().config().max_queue_bytes);
}

SharedParcel MapLoad::take_held_change() {
  return held_.empty() || options().has_stream() ? nullptr : held_.take_one();
}

// The live result may hold a page of state and a page of changes, and JSON adds to both.
std::size_t MapLoad::page_bytes() const {
  return std::min(kMaxPageBytes, client_.writer().config().max_queue_bytes / 4 + 1);
}

}  // namespace gyre
