#include "server/hub/loop_fanouts.hpp"

#include <algorithm>
#include <cassert>

#include "server/hub/live_channel.hpp"
#include "util/sharded.hpp"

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

}  // namespace

LoopFanouts::LoopFanouts(const config::Client& config, Loop& loop, CongestedChannels& congested)
    : context_{loop, congested, run_limits(config),
               std::chrono::ceil<std::chrono::milliseconds>(config.channel_position_max_time_lag)} {
}

bool LoopFanouts::add(Subscriber& subscriber, LiveChannel& channel) {
  assert(context_.loop.is_current());
  const auto [entry, is_first] = table_of(channel.id).try_emplace(channel.id, context_, channel);
  entry->second.add(subscriber);
  return is_first;
}

bool LoopFanouts::remove(Subscriber& subscriber) {
  assert(context_.loop.is_current());
  Fanout& fanout = *subscriber.fanout_;
  fanout.remove(subscriber);
  if (!fanout.empty()) return false;
  Table& table = table_of(fanout.channel().id);
  table.erase(fanout.channel().id);
  shrink_if_sparse(table);
  return true;
}

void LoopFanouts::deliver(std::span<const SharedParcel> parcels) {
  assert(context_.loop.is_current());
  const DeliveryTime time = delivery_time(context_);
  while (!parcels.empty()) {
    DeliveryRun run{parcels, context_.run_limits};
    parcels = parcels.subspan(run.parcels().size());
    Table& table = table_of(run.first().channel_id);
    const auto found = table.find(run.first().channel_id);
    if (found != table.end()) found->second.deliver(run, time);
  }
}

}  // namespace gyre
