#include "server/client/map_subscription.hpp"

#include <algorithm>
#include <utility>

#include "server/client/client.hpp"
#include "server/client/map_load.hpp"
#include "server/hub/map_service.hpp"

namespace gyre {

// The store applies one thread's calls in order, so this follows any write that is still under way.
MapSubscription::~MapSubscription() {
  if (!is_accepted() || !options().map.remove_client_on_unsubscribe) return;
  client().context().maps.write_and_forget({channel(), options()},
                                           {.removed = true, .key = std::string{client().id()}});
}

std::optional<CommandError> MapSubscription::open_load(std::shared_ptr<const Settings> settings,
                                                       SubscriptionPlan plan) {
  if (auto error = accept(settings->rules, plan)) return error;
  first_filters_ = server_filters();
  load_ = std::make_shared<MapLoad>(client(), *this, std::move(settings), std::move(plan));
  return std::nullopt;
}

bool MapSubscription::has_new_filters() const {
  const auto is_same = [](const auto& one, const auto& other) { return *one == *other; };
  return !std::ranges::equal(first_filters_, server_filters(), is_same);
}

Async<CommandResult> MapSubscription::read_initial_state(const ChannelRules& /*rules*/,
                                                         SubscriptionPlan& /*plan*/,
                                                         std::size_t* /*reply_bytes*/,
                                                         PreparedSubscription& prepared) {
  return load_->make_live_result(prepared);
}

void MapSubscription::start(PreparedSubscription prepared) {
  const std::shared_ptr<MapLoad> load = std::exchange(load_, nullptr);
  Subscription::start(std::move(prepared));
  if (load->has_lost_changes() || has_new_filters()) return fail(Fault::insufficient_state);
  while (const SharedParcel change = load->take_held_change()) replay(as_delivery(change));
}

bool MapSubscription::awaits_request() const { return load_ && !load_->is_serving(); }

const proto::Unsubscribe& MapSubscription::failure() const {
  return has_new_filters() ? proto::unsubscribes::filter_changed : Subscription::failure();
}

void MapSubscription::apply_grants() {
  Subscription::apply_grants();
  if (live() && has_new_filters()) fail(Fault::insufficient_state);
}

Async<std::optional<proto::StreamPosition>> MapSubscription::read_top() {
  auto reading = client().context().maps.read(loop(), {channel(), options()}, MapChangesQuery{});
  EngineResult<MapPage> page = co_await reading;
  if (!page) co_return std::nullopt;
  co_return std::move(page->top);
}

// A map with a stream goes live at a position that it finds while it serves the last request. So
// only the changes that arrive during a request may have to be delivered after the live result.
void MapSubscription::hold(const SharedParcel& parcel) {
  if (as_delivery(parcel).is_join_or_leave()) return Subscription::hold(parcel);
  load_->hold(parcel);
  if (options().map.has_stream() && load_->is_serving()) Subscription::hold(parcel);
}

MapLoad* find_map_load(const Client& client, std::string_view channel) {
  const auto* map = dynamic_cast<const MapSubscription*>(client.subscriptions().find(channel));
  return map != nullptr ? map->load().get() : nullptr;
}

}  // namespace gyre
