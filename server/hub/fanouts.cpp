#include "server/hub/fanouts.hpp"

#include <algorithm>
#include <cassert>

#include "server/hub/live_channel.hpp"
#include "util/sharded.hpp"

namespace gyre {
namespace {

Run::Limits run_limits(const config::Client& config) {
  // A delayed writer counts packets to know when a frame is full.
  if (config.write_delay.count() > 0) return {};
  // A writer counts a packet for no more than this, and must count all of a run.
  const auto max_weight =
      static_cast<std::size_t>(config.queue_max_size) / WriterConfig::kMinQueueMessages;
  return {.messages = config.max_messages_in_frame < 0
                          ? WriterConfig::kUnlimited
                          : static_cast<std::size_t>(config.max_messages_in_frame),
          .bytes = std::min(Packet::kMaxMergedBytes, max_weight)};
}

}  // namespace

Fanouts::Fanouts(const config::Client& config, Loop& loop, CongestedChannels& congested)
    : context_{loop, congested, run_limits(config),
               std::chrono::ceil<std::chrono::milliseconds>(config.channel_position_max_time_lag)} {
}

bool Fanouts::add(Subscriber& subscriber, LiveChannel& channel) {
  assert(context_.loop.is_current());
  const auto [entry, is_first] = table_of(channel.id).try_emplace(channel.id, context_, channel);
  entry->second.add(subscriber);
  return is_first;
}

bool Fanouts::remove(Subscriber& subscriber) {
  assert(context_.loop.is_current());
  Fanout& fanout = *subscriber.fanout_;
  fanout.remove(subscriber);
  if (!fanout.empty()) return false;
  Table& table = table_of(fanout.channel().id);
  table.erase(fanout.channel().id);
  shrink_if_sparse(table);
  return true;
}

void Fanouts::deliver(std::span<const SharedParcel> parcels) {
  assert(context_.loop.is_current());
  const Moment moment = present_moment(context_);
  while (!parcels.empty()) {
    Run run{parcels, context_.run_limits};
    parcels = parcels.subspan(run.parcels().size());
    Table& table = table_of(run.first().channel_id);
    const auto found = table.find(run.first().channel_id);
    if (found != table.end()) found->second.deliver(run, moment);
  }
}

}  // namespace gyre
