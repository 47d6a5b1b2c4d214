#include "server/engine/broker_pair.hpp"

#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace gyre {
namespace {

/// Returns a completion to be called twice, on any threads. It then passes on the first error.
EngineCompletion<Done> after_both(EngineCompletion<Done> done) {
  struct FirstResult {
    std::mutex mutex;
    std::optional<EngineResult<Done>> result;
  };
  return
      [first = std::make_shared<FirstResult>(), done = std::move(done)](EngineResult<Done> result) {
        if (const std::lock_guard lock{first->mutex}; !first->result) {
          first->result = std::move(result);
          return;
        }
        done(*first->result ? std::move(result) : std::move(*first->result));
      };
}

bool is_map_change(const ChannelEvent& event) {
  return event.kind == ChannelEvent::Kind::publication && !event.publication->key.empty();
}

}  // namespace

void BrokerPair::start(BrokerListener& listener) {
  listener_ = &listener;
  main_.start(main_side_);
  maps_.start(map_side_);
}

void BrokerPair::subscribe(std::string_view channel, EngineCompletion<Done> done) {
  if (!is_map_(channel)) return main_.subscribe(channel, std::move(done));
  {
    const std::lock_guard lock{mutex_};
    map_channels_.emplace(channel);
  }
  const EngineCompletion<Done> one_is_done = after_both(std::move(done));
  main_.subscribe(channel, one_is_done);
  maps_.subscribe(channel, one_is_done);
}

void BrokerPair::unsubscribe(std::string_view channel) {
  main_.unsubscribe(channel);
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
