#include "server/engine/broker_pair.hpp"

#include <string>
#include <utility>

#include "server/engine/call_group.hpp"

namespace gyre {
namespace {

bool is_map_change(const ChannelEvent& event) {
  return event.kind == ChannelEvent::Kind::publication && !event.publication->key.empty();
}

}  // namespace

void BrokerPair::start(BrokerListener& listener) {
  listener_ = &listener;
  next().start(main_side_);
  maps_.start(map_side_);
}

void BrokerPair::subscribe(std::string_view channel, EngineCompletion<Done> done) {
  if (!is_map_(channel)) return next().subscribe(channel, std::move(done));
  {
    const std::lock_guard lock{mutex_};
    map_channels_.emplace(channel);
  }
  const EngineCompletion<Done> one_is_done = join_completions(2, std::move(done));
  next().subscribe(channel, one_is_done);
  maps_.subscribe(channel, one_is_done);
}

void BrokerPair::unsubscribe(std::string_view channel) {
  next().unsubscribe(channel);
  {
    const std::lock_guard lock{mutex_};
    const auto found = map_channels_.find(channel);
    if (found == map_channels_.end()) return;
    map_channels_.erase(found);
    shrink_if_sparse(map_channels_);
  }
  maps_.unsubscribe(channel);
}

void BrokerPair::Side::on_event(ChannelEvent event, Wakeups& wakeups) {
  if (event.kind != ChannelEvent::Kind::gap && is_map_change(event) != is_for_maps_) return;
  pair_.listener_->on_event(std::move(event), wakeups);
}

bool BrokerPair::Side::has_subscribers(std::string_view channel) const {
  if (!is_for_maps_) return pair_.listener_->has_subscribers(channel);
  const std::lock_guard lock{pair_.mutex_};
  return pair_.map_channels_.contains(channel);
}

}  // namespace gyre
