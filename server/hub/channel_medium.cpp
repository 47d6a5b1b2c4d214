#include "server/hub/channel_medium.hpp"

#include <algorithm>
#include <utility>

#include "server/hub/hub.hpp"
#include "server/hub/live_channel.hpp"
#include "server/metrics/series.hpp"
#include "server/runtime/log.hpp"
#include "server/runtime/memory_shares.hpp"

namespace gyre {
namespace {

constexpr std::chrono::seconds kWarningInterval{10};

// A lasting overflow is reported as ended this often, because subscribers without a position are
// told only at its end.
constexpr std::chrono::seconds kMaxOverflow{10};

}  // namespace

ChannelMedium::ChannelMedium(Hub& hub, Loop& home, const LiveChannel& channel,
                             const config::ChannelOptions& options)
    : hub_{hub},
      home_{home},
      name_{channel.name},
      channel_id_{channel.id},
      max_total_bytes_{std::max(memory_shares::kMediumQueues.bytes(),
                                static_cast<std::size_t>(options.medium_queue_max_size))},
      medium_{{.max_queue_bytes = static_cast<std::size_t>(options.medium_queue_max_size),
               .broadcast_delay = options.broadcast_delay},
              *this} {}

void ChannelMedium::offer(std::shared_ptr<Delivery> delivery) {
  if (!delivery->is_publication()) return medium_.offer_gap(delivery->event.ongoing);
  const std::size_t bytes = delivery->bytes;
  const bool is_memory_short = Item::Bytes::total() > max_total_bytes_;
  const std::uint64_t offset = delivery->offset();
  if (medium_.offer({std::move(delivery), Item::Bytes{bytes}}, bytes, is_memory_short)) return;
  if (hub_.tracer_.is_on()) {
    hub_.tracer_.record(
        {.kind = TraceEvent::Kind::skip,
         .channel = name_,
         .offset = offset,
         .reason = "the channel's medium is full, so no subscriber on this node gets it"});
  }
  metrics::medium_drops.at().add();
  if (home_.now() < next_warning_) return;
  next_warning_ = home_.now() + kWarningInterval;
  const bool are_all_full =
      is_memory_short && max_total_bytes_ == memory_shares::kMediumQueues.bytes();
  log::warn(are_all_full
                ? "publications dropped: the mediums have used up their share of memory"
                : "publications dropped: the channel's queue is over medium_queue_max_size",
            {{"channel", name_}, {"dropped", medium_.dropped()}});
}

void ChannelMedium::close(std::shared_ptr<ChannelMedium> medium, Wakeups& wakeups) {
  Loop& home = medium->home_;
  home.post([last = std::move(medium)] { last->timer_.cancel(); }, wakeups);
}

void ChannelMedium::request_poll() { home_.post(poller()); }

bool ChannelMedium::has_room() const { return !hub_.must_wait(home_, name_); }

void ChannelMedium::await_room() { hub_.when_room(home_, name_, poller()); }

Task ChannelMedium::poller() {
  return [weak = weak_from_this()] {
    if (const auto self = weak.lock()) self->medium_.poll();
  };
}

void ChannelMedium::broadcast(Item item) { hub_.dispatch_from_medium(item.delivery); }

// A queue at its limit alternates between dropping and accepting. Its gaps are reported as one
// ongoing outage, which the last of them ends.
void ChannelMedium::broadcast_gap(bool ongoing) {
  if (!ongoing) {
    const TimePoint since = overflowing_since_.value_or(home_.now());
    ongoing = medium_.has_queued_gap() && home_.now() - since < kMaxOverflow;
    overflowing_since_ = ongoing ? std::optional{since} : std::nullopt;
  }
  auto gap = std::make_shared<Delivery>(
      ChannelEvent{.kind = ChannelEvent::Kind::gap, .channel = name_, .ongoing = ongoing});
  gap->channel_id = channel_id_;
  hub_.dispatch_from_medium(gap);
}

}  // namespace gyre
