#include "server/poll/shared_polls.hpp"

#include <functional>
#include <map>
#include <utility>

#include "server/hub/delivery.hpp"
#include "server/hub/hub.hpp"
#include "server/hub/publish_trace.hpp"
#include "server/metrics/series.hpp"
#include "server/poll/direct_publish.hpp"
#include "server/poll/polled_channel.hpp"
#include "server/poll/tracked_channel.hpp"
#include "server/runtime/random.hpp"

namespace gyre {

struct SharedPolls::Channels {
  std::map<std::string, TrackedChannel, std::less<>> tracked;
  std::map<std::string, PolledChannel, std::less<>> polled;
};

SharedPolls::SharedPolls(LoopGroup& loops, const Reloadable<Settings>& settings,
                         const config::SharedPoll& config, Hub& hub, Broker& broker, Tracer& tracer)
    : loops_{loops},
      settings_{settings},
      hub_{hub},
      broker_{broker},
      tracer_{tracer},
      own_epoch_{random_letters(8)},
      permits_{config.effective_concurrency_limit(), Semaphore::kNoLimit},
      by_loop_(loops.size()) {
  hub.divert_shared_polls_to(*this);
}

SharedPolls::~SharedPolls() = default;

Future<EngineResult<proto::StreamPosition>> SharedPolls::publish(
    Loop& loop, const proto::Publication& value) const {
  trace_publish(tracer_, value.channel, value);
  metrics::sent_to_broker.at(metrics::BrokerMessage::publication).add();
  Future<EngineResult<proto::StreamPosition>> future{loop};
  broker_.publish(value.channel, wrap_direct_publish(value), {}, future.completion());
  return future;
}

void SharedPolls::receive(std::span<const SharedParcel> parcels) {
  for (const SharedParcel& parcel : parcels) {
    const std::string& name = as_delivery(parcel).event.channel;
    auto& polled = by_loop_[hub_.home_loop_of(name).index()].polled;
    if (const auto found = polled.find(name); found != polled.end()) found->second.on_event(parcel);
  }
}

TrackedChannel& SharedPolls::open(Loop& loop, const std::string& name,
                                  const std::shared_ptr<const config::ChannelOptions>& options) {
  const PollSettings polled{options, settings(loop).backend.for_shared_poll(*options)};
  return by_loop_[loop.index()].tracked.try_emplace(name, *this, loop, name, polled).first->second;
}

// The home loop reads only those members of `from` that never change.
void SharedPolls::send_to_home(TrackedChannel& from, std::vector<KeyReport> reports) {
  Loop& home = hub_.home_loop_of(from.name());
  home.post([this, &home, &from, reports = std::move(reports)] {
    PolledChannel& channel =
        by_loop_[home.index()]
            .polled.try_emplace(from.name(), *this, home, from.name(), from.settings())
            .first->second;
    channel.on_reports(from.loop().index(), reports);
    from.loop().post([&from, epoch = channel.epoch()] { from.on_reports_taken(epoch); });
  });
}

void SharedPolls::send_to_loop(std::size_t loop, const std::string& name, UpdateBatch batch,
                               Completion<Done> delivered) {
  loops_[loop].post(
      [this, loop, name, batch = std::move(batch), done = std::move(delivered)]() mutable {
        const auto found = by_loop_[loop].tracked.find(name);
        if (found == by_loop_[loop].tracked.end()) return done(Done{});
        found->second.on_updates(std::move(batch), std::move(done));
      });
}

void SharedPolls::remove(TrackedChannel& channel) {
  Loop& home = hub_.home_loop_of(channel.name());
  const std::size_t loop = channel.loop().index();
  home.post([this, &home, loop, name = channel.name()] {
    by_loop_[home.index()].polled.at(name).on_leave(loop);
  });
  auto& tracked = by_loop_[loop].tracked;
  tracked.erase(tracked.find(channel.name()));
}

void SharedPolls::remove(PolledChannel& channel) {
  auto& polled = by_loop_[hub_.home_loop_of(channel.name()).index()].polled;
  polled.erase(polled.find(channel.name()));
}

}  // namespace gyre
