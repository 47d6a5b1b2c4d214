#include "server/hub/hub.hpp"

#include <functional>
#include <mutex>
#include <utility>

#include "server/hub/channel_medium.hpp"
#include "server/hub/delivery.hpp"
#include "server/hub/live_channel.hpp"
#include "server/hub/loop_fanouts.hpp"
#include "server/hub/metering.hpp"
#include "server/hub/subscriber.hpp"

namespace gyre {
namespace {

// Makes the last publication that was really broadcast the base for this one's delta.
void keep_latest(LiveChannel& channel, const std::shared_ptr<Delivery>& delivery) {
  if (const Delivery* latest = channel.latest.get(); latest != nullptr && delivery->event.delta) {
    const bool same_stream = latest->event.epoch == delivery->event.epoch;
    delivery->event.previous = latest->event.publication;
    delivery->base = {latest->sequence, same_stream ? latest->offset() : 0};
  }
  channel.latest = delivery;
}

// Whether offsets are missing before this publication. A new stream lacks none if it starts at 1.
bool skips_offsets(const proto::StreamPosition& last, const Delivery& next) {
  if (last.offset == 0) return false;
  return next.offset() > (next.event.epoch == last.epoch ? last.offset + 1 : 1);
}

// Watches the channel's offsets on behalf of the subscribers that have no position. If `delivery`
// skips some, returns a gap to send before it.
std::shared_ptr<Delivery> track_offsets(LiveChannel& channel, const Delivery& delivery) {
  proto::StreamPosition& last = channel.last_dispatched;
  // The jump that follows an announced gap is the same loss.
  if (delivery.event.kind == ChannelEvent::Kind::gap) last.offset = 0;
  if (delivery.offset() == 0 || channel.skips_publications) return nullptr;

  const bool skipped = skips_offsets(last, delivery);
  last.offset = delivery.offset();
  if (last.epoch != delivery.event.epoch) last.epoch = delivery.event.epoch;
  if (!skipped) return nullptr;

  auto gap = std::make_shared<Delivery>(ChannelEvent{.kind = ChannelEvent::Kind::gap,
                                                     .channel = channel.name,
                                                     .publication = delivery.event.publication});
  gap->channel_id = channel.id;
  gap->sequence = delivery.sequence;
  return gap;
}

}  // namespace

Hub::Hub(const config::Client& config, LoopGroup& loops, Broker& broker)
    : loops_{loops}, broker_{broker} {
  for (Loop& loop : loops) {
    LoopFanouts& fanouts =
        *fanouts_.emplace_back(std::make_unique<LoopFanouts>(config, loop, congested_));
    loop.set_receiver(std::bind_front(&LoopFanouts::deliver, &fanouts));
  }
  broker.start(*this);
}

Hub::~Hub() = default;

void Hub::attach(Subscriber& subscriber, ChannelRef channel) {
  Loop& loop = subscriber.loop();
  auto& shard = directory_.of(channel.name);
  const std::lock_guard lock{shard.mutex};
  auto found = shard.channels.find(channel.name);
  if (found == shard.channels.end())
    found = shard.channels.emplace(channel.name, open(channel)).first;

  LiveChannel& live = *found->second;
  if (fanouts_[loop.index()]->add(subscriber, live)) live.loops.push_back(&loop);
  subscriber.attached_at_sequence_ = live.sequence;
}

void Hub::mark_subscribed(Subscriber& subscriber) {
  if (subscriber.counted_) return;
  subscriber.counted_ = true;
  LiveChannel& channel = subscriber.live_channel();
  const std::lock_guard lock{directory_.of(channel.name).mutex};
  if (++channel.subscribers == 1) ++channel_count_;
  ++subscription_count_;
  metrics::count(metrics::Action::add_subscription);
}

std::unique_ptr<LiveChannel> Hub::open(ChannelRef channel) {
  const config::ChannelOptions& options = channel.options;
  std::unique_ptr<LiveChannel> live{
      new LiveChannel{.name = std::string{channel.name},
                      .keeps_latest = options.keep_latest_publication,
                      .skips_publications = options.broadcast_delay.count() > 0,
                      .id = ++last_channel_id_,
                      .gap_notifier = gap_notifier_}};
  if (options.has_medium_queue()) {
    live->medium =
        std::make_shared<ChannelMedium>(*this, home_loop_of(channel.name), *live, options);
  }
  metrics::count(metrics::Action::broker_subscribe);
  return live;
}

// Only the channel's home loop subscribes and unsubscribes at the broker. Otherwise the unsubscribe
// for a last subscriber could overtake the subscribe for the next one, and undo it.
Async<EngineResult<Done>> Hub::subscribe_broker(Subscriber& subscriber) {
  LiveChannel& channel = subscriber.live_channel();
  const std::uint32_t generation = channel.generation;
  if (channel.confirmed_generation == generation) co_return Done{};

  Future<EngineResult<Done>> future{subscriber.loop()};
  if (Loop& home = home_loop_of(channel.name); home.is_current()) {
    broker_.subscribe(channel.name, future.completion());
  } else {
    home.post(
        [this, name = channel.name, done = future.completion()] { broker_.subscribe(name, done); });
  }
  EngineResult<Done> result = co_await future;
  if (result) channel.confirmed_generation = generation;
  co_return result;
}

void Hub::detach(Subscriber& subscriber) {
  Loop& loop = subscriber.loop();
  LiveChannel& channel = subscriber.live_channel();
  gap_notifier_.remove(subscriber);
  std::unique_ptr<LiveChannel> closed;  // Outlives the lock.
  Wakeups wakeups;
  auto& shard = directory_.of(channel.name);
  const std::lock_guard lock{shard.mutex};

  if (fanouts_[loop.index()]->remove(subscriber)) std::erase(channel.loops, &loop);
  if (subscriber.counted_) {
    subscriber.counted_ = false;
    --subscription_count_;
    metrics::count(metrics::Action::remove_subscription);
    if (--channel.subscribers == 0) --channel_count_;
  }
  if (!channel.loops.empty()) return;

  closed = std::move(shard.channels.extract(channel.name).mapped());
  shrink_if_sparse(shard.channels);
  if (channel.medium) ChannelMedium::close(std::move(channel.medium), wakeups);
  home_loop_of(channel.name)
      .post([this, name = channel.name] { unsubscribe_broker_if_unused(name); }, wakeups);
}

void Hub::unsubscribe_broker_if_unused(const std::string& channel) {
  {
    auto& shard = directory_.of(channel);
    const std::lock_guard lock{shard.mutex};
    if (shard.channels.contains(channel)) return;
  }
  metrics::count(metrics::Action::broker_unsubscribe);
  broker_.unsubscribe(channel);
}

void Hub::on_event(ChannelEvent event, Wakeups& wakeups) {
  count_arrival(event);
  auto& shard = directory_.of(event.channel);
  const std::lock_guard lock{shard.mutex};
  const auto found = shard.channels.find(event.channel);
  if (found == shard.channels.end()) return;

  LiveChannel& channel = *found->second;
  record_lag(event, loops_.clock());
  if (event.kind == ChannelEvent::Kind::gap && !event.ongoing) ++channel.generation;
  auto delivery = std::make_shared<Delivery>(std::move(event));
  delivery->channel_id = channel.id;
  delivery->sequence = ++channel.sequence;
  if (channel.medium && !delivery->event.client) return channel.medium->offer(std::move(delivery));
  dispatch(channel, delivery, wakeups);
}

void Hub::announce_gap(std::string_view channel) {
  Wakeups wakeups;
  on_event({.kind = ChannelEvent::Kind::gap, .channel = std::string{channel}}, wakeups);
}

// Only positioned subscribers act on an ongoing gap.
void Hub::end_positioned_subscriptions(std::string_view channel) {
  Wakeups wakeups;
  on_event({.kind = ChannelEvent::Kind::gap, .channel = std::string{channel}, .ongoing = true},
           wakeups);
}

void Hub::dispatch_from_medium(const std::shared_ptr<Delivery>& delivery) {
  Wakeups wakeups;
  auto& shard = directory_.of(delivery->event.channel);
  const std::lock_guard lock{shard.mutex};
  const auto found = shard.channels.find(delivery->event.channel);
  if (found == shard.channels.end() || found->second->id != delivery->channel_id) return;

  LiveChannel& channel = *found->second;
  // A gap covers every drop so far, so it gets a new sequence number and reaches all present
  // subscribers.
  if (!delivery->is_publication()) delivery->sequence = ++channel.sequence;
  dispatch(channel, delivery, wakeups);
}

void Hub::dispatch(LiveChannel& channel, const std::shared_ptr<Delivery>& delivery,
                   Wakeups& wakeups) {
  if (channel.keeps_latest && delivery->is_publication()) keep_latest(channel, delivery);
  const std::shared_ptr<Delivery> gap = track_offsets(channel, *delivery);
  for (Loop* loop : channel.loops) {
    if (gap) loop->send(gap, wakeups);
    loop->send(delivery, wakeups);
  }
}

Loop& Hub::home_loop_of(std::string_view channel) const {
  return loops_[std::hash<std::string_view>{}(channel) % loops_.size()];
}

bool Hub::has_subscribers(std::string_view channel) const {
  auto& shard = directory_.of(channel);
  const std::lock_guard lock{shard.mutex};
  return shard.channels.contains(channel);
}

void Hub::when_room(Loop& loop, std::string_view channel, Task task) const {
  congested_.when_room(loop, channel, std::move(task));
}

Future<Done> Hub::room(Loop& loop, std::string_view channel) const {
  Future<Done> future{loop};
  when_room(loop, channel, future.resumer());
  return future;
}

bool Hub::is_open_without_medium(std::string_view channel) const {
  auto& shard = directory_.of(channel);
  const std::lock_guard lock{shard.mutex};
  const auto found = shard.channels.find(channel);
  return found != shard.channels.end() && !found->second->medium;
}

Hub::Totals Hub::totals() const { return {channel_count_, subscription_count_}; }

void Hub::for_each_channel(std::size_t shard, const std::function<bool(std::string_view)>& filter,
                           const std::function<void(std::string_view, std::size_t)>& visit) const {
  const std::lock_guard lock{directory_[shard].mutex};
  const auto& channels = directory_[shard].channels;
  // Walking the table's linked list would miss the cache at every entry. Prefetching by bucket
  // loads them in parallel.
  for (std::size_t bucket = 0; bucket < channels.bucket_count(); ++bucket) {
    const auto first = channels.begin(bucket);
    if (first != channels.end(bucket)) __builtin_prefetch(&*first);
  }
  for (const auto& [name, channel] : channels) {
    if (filter(name) && channel->subscribers > 0) visit(name, channel->subscribers);
  }
}

}  // namespace gyre
