#include "server/hub/hub.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <mutex>
#include <utility>

#include "proto/filter.hpp"
#include "server/hub/channel_medium.hpp"
#include "server/hub/channel_table.hpp"
#include "server/hub/delivery.hpp"
#include "server/hub/live_channel.hpp"
#include "server/hub/metering.hpp"
#include "server/hub/subscriber.hpp"

namespace gyre {
namespace {

DeliveryRun::Limits run_limits(const config::Client& config) {
  // With a write delay there are no runs, because the writer counts packets to tell when a frame is
  // full.
  if (config.write_delay.count() > 0) return {};
  // A packet counts for at most this much against the writer's limit, and a run must count in full.
  const auto max_weight =
      static_cast<std::size_t>(config.queue_max_size) / WriterConfig::kMinQueueMessages;
  return {.messages = config.max_messages_in_frame < 0
                          ? WriterConfig::kUnlimited
                          : static_cast<std::size_t>(config.max_messages_in_frame),
          .bytes = std::min(Packet::kMaxMergedBytes, max_weight)};
}

// The loop's mailbox may still hold events for the fan-out, so it is destroyed behind them.
void retire(Fanout& fanout, LiveChannel& channel, Wakeups& wakeups) {
  auto previous = channel.fanouts.before_begin();
  while (&*std::next(previous) != &fanout) ++previous;
  const auto retired = std::make_shared<std::forward_list<Fanout>>();
  retired->splice_after(retired->before_begin(), channel.fanouts, previous);
  fanout.loop().post([retired] {}, wakeups);
}

// Makes the last publication that was really broadcast the base for this one's delta.
void keep_latest(LiveChannel::StreamState& stream, const std::shared_ptr<Delivery>& delivery) {
  if (const Delivery* latest = stream.latest.get(); latest != nullptr && delivery->event.delta) {
    const bool same_stream = latest->event.epoch == delivery->event.epoch;
    delivery->event.previous = latest->event.publication;
    delivery->base = {latest->sequence, same_stream ? latest->offset() : 0};
  }
  stream.latest = delivery;
}

// Whether offsets are missing before this publication. A new stream lacks none if it starts at 1.
bool skips_offsets(const proto::StreamPosition& last, const Delivery& next) {
  if (last.offset == 0) return false;
  return next.offset() > (next.event.epoch == last.epoch ? last.offset + 1 : 1);
}

// Watches the channel's offsets on behalf of the subscribers that have no position. If `delivery`
// skips some, returns a gap to send before it.
std::shared_ptr<Delivery> track_offsets(LiveChannel& channel, const Delivery& delivery) {
  // The jump that follows an announced gap is the same loss.
  if (delivery.event.kind == ChannelEvent::Kind::gap && channel.stream)
    channel.stream.edit().last_dispatched.offset = 0;
  if (delivery.offset() == 0 || channel.skips_publications) return nullptr;

  proto::StreamPosition& last = channel.stream.edit().last_dispatched;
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

// Makes `event` the channel's next.
std::shared_ptr<Delivery> next_delivery(LiveChannel& channel, ChannelEvent event) {
  if (event.kind == ChannelEvent::Kind::gap && !event.ongoing) ++channel.generation;
  auto delivery = std::make_shared<Delivery>(std::move(event));
  delivery->channel_id = channel.id;
  delivery->sequence = ++channel.sequence;
  return delivery;
}

// Offsets of different channels do not form one stream, so a pattern's subscribers get none.
SharedPublication copy_for_patterns(const ChannelEvent& event) {
  auto copy = std::make_shared<proto::Publication>(*event.publication);
  copy->offset = 0;
  copy->epoch.clear();
  copy->channel = event.channel;
  copy->tags.edit().insert_or_assign(std::string{proto::kChannelTag}, event.channel);
  return copy;
}

}  // namespace

Hub::Hub(const config::Client& config, LoopGroup& loops, Broker& broker, Tracer& tracer,
         PatternScope pattern_scope)
    : loops_{loops},
      broker_{broker},
      tracer_{tracer},
      pattern_scope_{std::move(pattern_scope)},
      channels_{std::make_unique<Directory>()},
      patterns_{std::make_unique<Directory>()} {
  const auto max_lag =
      std::chrono::ceil<std::chrono::milliseconds>(config.channel_position_max_time_lag);
  for (Loop& loop : loops) {
    contexts_.push_back(
        {loop, congested_, gap_notifier_, tracer, pattern_scope_, run_limits(config), max_lag});
  }
  broker.start(*this);
}

Hub::~Hub() = default;

void Hub::attach(Loop& loop, Subscriber& subscriber, ChannelRef channel) {
  auto& shard = directory(channel.options.is_pattern(channel.name)).of(channel.name);
  const std::lock_guard lock{shard.mutex};
  LiveChannel* const found = shard.find(channel.name);
  LiveChannel& live = found != nullptr ? *found : shard.add(open(channel));

  const auto is_own = [&](const Fanout& fanout) { return &fanout.loop() == &loop; };
  const auto own = std::ranges::find_if(live.fanouts, is_own);
  Fanout& fanout =
      own != live.fanouts.end() ? *own : live.fanouts.emplace_front(contexts_[loop.index()], live);
  fanout.add(subscriber);
  subscriber.attached_at_sequence_ = live.sequence;
}

void Hub::mark_subscribed(Subscriber& subscriber) {
  if (subscriber.counted_) return;
  subscriber.counted_ = true;
  LiveChannel& channel = subscriber.live_channel();
  const std::lock_guard lock{directory(channel.is_pattern).of(channel.name).mutex};
  if (++channel.subscribers == 1) ++channel_count_;
  ++subscription_count_;
  metrics::count(metrics::Action::add_subscription);
}

std::unique_ptr<LiveChannel> Hub::open(ChannelRef channel) {
  metrics::count(metrics::Action::broker_subscribe);
  const config::ChannelOptions& options = channel.options;
  if (options.is_pattern(channel.name)) {
    pattern_lengths_.add(channel.name);
    std::unique_ptr<LiveChannel> pattern{new LiveChannel{
        .name = std::string{channel.name}, .id = ++last_channel_id_, .is_pattern = true}};
    return pattern;
  }

  std::unique_ptr<LiveChannel> live{new LiveChannel{
      .name = std::string{channel.name},
      .id = ++last_channel_id_,
      .position_check =
          options.shared_position_sync ? std::make_unique<SharedPositionCheck>() : nullptr,
      .keeps_latest = options.keep_latest_publication,
      .skips_publications = options.broadcast_delay.count() > 0,
      .is_map = options.is_map()}};
  if (options.is_shared_poll() && shared_polls_ != nullptr) {
    live->stream.edit().is_shared_poll = true;
  } else if (options.has_medium_queue()) {
    live->stream.edit().medium =
        std::make_shared<ChannelMedium>(*this, home_loop_of(channel.name), *live, options);
  }
  return live;
}

// Only the channel's home loop subscribes and unsubscribes at the broker. Otherwise the unsubscribe
// for a last subscriber could overtake the subscribe for the next one, and undo it.
Async<EngineResult<Done>> Hub::subscribe_broker(Subscriber& subscriber) {
  LiveChannel& channel = subscriber.live_channel();
  const std::uint32_t generation = channel.generation;
  if (channel.confirmed_generation == generation) co_return Done{};

  Future<EngineResult<Done>> future{subscriber.loop()};
  const auto subscribe = channel.is_pattern ? &Broker::subscribe_pattern : &Broker::subscribe;
  if (Loop& home = home_loop_of(channel.name); home.is_current()) {
    (broker_.*subscribe)(channel.name, future.completion());
  } else {
    home.post([this, subscribe, name = channel.name, done = future.completion()] {
      (broker_.*subscribe)(name, done);
    });
  }
  EngineResult<Done> result = co_await future;
  if (result) channel.confirmed_generation = generation;
  co_return result;
}

void Hub::skip_earlier_events(Subscriber& subscriber) {
  const LiveChannel& channel = subscriber.live_channel();
  const std::lock_guard lock{directory(channel.is_pattern).of(channel.name).mutex};
  subscriber.attached_at_sequence_ = channel.sequence;
}

void Hub::detach(Subscriber& subscriber) {
  Fanout& fanout = *subscriber.fanout_;
  LiveChannel& channel = fanout.channel();
  gap_notifier_.remove(subscriber);
  Lazy<LiveChannel::StreamState> stream;  // Outlives the lock.
  Wakeups wakeups;
  auto& shard = directory(channel.is_pattern).of(channel.name);
  const std::lock_guard lock{shard.mutex};

  fanout.remove(subscriber);
  if (fanout.empty()) retire(fanout, channel, wakeups);
  if (subscriber.counted_) {
    subscriber.counted_ = false;
    --subscription_count_;
    metrics::count(metrics::Action::remove_subscription);
    if (--channel.subscribers == 0) --channel_count_;
  }
  if (!channel.fanouts.empty()) return;

  stream = std::move(channel.stream);
  if (stream.get().medium) ChannelMedium::close(std::move(stream.edit().medium), wakeups);
  if (channel.is_pattern) pattern_lengths_.remove(channel.name);
  Task unsubscribe = [this, name = channel.name, is_pattern = channel.is_pattern] {
    unsubscribe_broker_if_unused(name, is_pattern);
  };
  home_loop_of(channel.name).post(std::move(unsubscribe), wakeups);
  shard.destroy(channel);
}

void Hub::unsubscribe_broker_if_unused(const std::string& name, bool is_pattern) {
  if (is_open(name, is_pattern)) return;
  metrics::count(metrics::Action::broker_unsubscribe);
  is_pattern ? broker_.unsubscribe_pattern(name) : broker_.unsubscribe(name);
}

void Hub::on_event(ChannelEvent event, Wakeups& wakeups) {
  count_arrival(event);
  if (SharedPublication copy; !event.pattern.empty()) {
    return send_to_pattern(event.pattern, event, copy, wakeups);
  }
  if (event.reaches_patterns) send_to_matching_patterns(event, wakeups);
  send_to_channel(std::move(event), wakeups);
}

void Hub::send_to_matching_patterns(const ChannelEvent& event, Wakeups& wakeups) {
  if (!has_patterns()) return;
  SharedPublication copy;
  pattern_lengths_.for_each_candidate(event.channel, [&](const std::string& pattern) {
    send_to_pattern(pattern, event, copy, wakeups);
  });
}

void Hub::send_to_pattern(const std::string& pattern, const ChannelEvent& event,
                          SharedPublication& copy, Wakeups& wakeups) {
  auto& shard = patterns_->of(pattern);
  const std::lock_guard lock{shard.mutex};
  LiveChannel* const found = shard.find(pattern);
  if (found == nullptr) return;

  if (event.publication && !copy) copy = copy_for_patterns(event);
  ChannelEvent renamed{
      .kind = event.kind, .channel = pattern, .publication = copy, .ongoing = event.ongoing};
  dispatch(*found, next_delivery(*found, std::move(renamed)), wakeups);
}

void Hub::send_to_channel(ChannelEvent event, Wakeups& wakeups) {
  auto& shard = channels_->of(event.channel);
  const std::lock_guard lock{shard.mutex};
  LiveChannel* const found = shard.find(event.channel);
  if (found == nullptr) return;

  LiveChannel& channel = *found;
  record_lag(event, loops_.clock());
  auto delivery = next_delivery(channel, std::move(event));
  if (channel.stream.get().is_shared_poll)
    return home_loop_of(channel.name).send(std::move(delivery), *shared_polls_, wakeups);
  ChannelMedium* const medium =
      delivery->event.client ? nullptr : channel.stream.get().medium.get();
  if (medium != nullptr) return medium->offer(std::move(delivery));
  dispatch(channel, delivery, wakeups);
}

void Hub::announce_gap(std::string_view channel) {
  Wakeups wakeups;
  on_event(
      {.kind = ChannelEvent::Kind::gap, .channel = std::string{channel}, .reaches_patterns = true},
      wakeups);
}

// Only positioned subscribers act on an ongoing gap.
void Hub::end_positioned_subscriptions(std::string_view channel) {
  Wakeups wakeups;
  on_event({.kind = ChannelEvent::Kind::gap, .channel = std::string{channel}, .ongoing = true},
           wakeups);
}

void Hub::announce_gap_to_patterns(std::size_t shard) {
  Wakeups wakeups;
  const auto& patterns = (*patterns_)[shard];
  const std::lock_guard lock{patterns.mutex};
  for (const auto& pattern : patterns) {
    ChannelEvent gap{.kind = ChannelEvent::Kind::gap, .channel = pattern->name};
    dispatch(*pattern, next_delivery(*pattern, std::move(gap)), wakeups);
  }
}

void Hub::dispatch_from_medium(const std::shared_ptr<Delivery>& delivery) {
  Wakeups wakeups;
  auto& shard = channels_->of(delivery->event.channel);
  const std::lock_guard lock{shard.mutex};
  LiveChannel* const found = shard.find(delivery->event.channel);
  if (found == nullptr || found->id != delivery->channel_id) return;

  LiveChannel& channel = *found;
  // A gap covers every drop so far, so it gets a new sequence number and reaches all present
  // subscribers.
  if (!delivery->is_publication()) delivery->sequence = ++channel.sequence;
  dispatch(channel, delivery, wakeups);
}

void Hub::dispatch(LiveChannel& channel, const std::shared_ptr<Delivery>& delivery,
                   Wakeups& wakeups) {
  if (channel.keeps_latest && delivery->is_publication())
    keep_latest(channel.stream.edit(), delivery);
  const std::shared_ptr<Delivery> gap = track_offsets(channel, *delivery);
  if (gap) {
    send_to_matching_patterns({.kind = ChannelEvent::Kind::gap, .channel = channel.name}, wakeups);
  }
  for (Fanout& fanout : channel.fanouts) {
    if (gap) fanout.loop().send(gap, fanout, wakeups);
    fanout.loop().send(delivery, fanout, wakeups);
  }
}

Hub::Directory& Hub::directory(bool of_patterns) const {
  return of_patterns ? *patterns_ : *channels_;
}

Loop& Hub::home_loop_of(std::string_view channel) const {
  return loops_[std::hash<std::string_view>{}(channel) % loops_.size()];
}

bool Hub::has_subscribers(std::string_view channel) const { return is_open(channel, false); }

bool Hub::is_open(std::string_view name, bool is_pattern) const {
  auto& shard = directory(is_pattern).of(name);
  const std::lock_guard lock{shard.mutex};
  return shard.find(name) != nullptr;
}

bool Hub::has_backlog(const Loop& loop) const { return contexts_[loop.index()].backlogs > 0; }

void Hub::when_room(Loop& loop, std::string_view channel, Task task) const {
  congested_.when_room(loop, channel, std::move(task));
}

Future<Done> Hub::room(Loop& loop, std::string_view channel) const {
  Future<Done> future{loop};
  when_room(loop, channel, future.resumer());
  return future;
}

bool Hub::is_open_without_medium(std::string_view channel) const {
  auto& shard = channels_->of(channel);
  const std::lock_guard lock{shard.mutex};
  const LiveChannel* found = shard.find(channel);
  return found != nullptr && !found->stream.get().medium;
}

Hub::Totals Hub::totals() const { return {channel_count_, subscription_count_}; }

void Hub::for_each_channel(std::size_t shard, const std::function<bool(std::string_view)>& filter,
                           const std::function<void(std::string_view, std::size_t)>& visit) const {
  for (const bool of_patterns : {false, true}) {
    const auto& channels = directory(of_patterns)[shard];
    const std::lock_guard lock{channels.mutex};
    // Every channel is a cache miss. This loads them in parallel.
    for (const auto& channel : channels) __builtin_prefetch(channel.get());
    for (const auto& channel : channels) {
      if (filter(channel->name) && channel->subscribers > 0 &&
          !channel->stream.get().is_shared_poll)
        visit(channel->name, channel->subscribers);
    }
  }
}

}  // namespace gyre
