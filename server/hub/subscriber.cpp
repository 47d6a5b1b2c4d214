#include "server/hub/subscriber.hpp"

#include <algorithm>
#include <cassert>
#include <deque>
#include <string>
#include <utility>

#include "server/hub/conflater.hpp"
#include "server/hub/fanout.hpp"
#include "server/hub/gap_notifier.hpp"
#include "server/hub/live_channel.hpp"
#include "server/hub/metering.hpp"

namespace gyre {
namespace {

// When the hub infers a gap from a jump in offsets, it attaches the publication that showed it. A
// positioned subscriber ignores such a gap and checks the offset itself, since it may have
// subscribed after the loss.
bool concerns_positioned(const ChannelEvent& gap) { return gap.publication == nullptr; }

// A subscriber without a position is told once for an outage, when it is over.
bool concerns_unpositioned(const ChannelEvent& gap) { return !gap.ongoing; }

}  // namespace

// What arrived while the subscription was being made or replayed, up to the writer's limit in
// bytes. Past that the oldest are dropped, and the subscriber is told of the gap when it goes live.
struct Subscriber::Held {
  std::deque<SharedParcel> parcels;
  std::size_t bytes = 0;
  // It is not known until then whether the subscriber has a position or wants joins and leaves, so
  // each case is recorded.
  bool gap_if_positioned = false;
  bool gap_if_unpositioned = false;
  bool dropped_unstored = false;  // A publication that has no offset.
  bool dropped_join_or_leave = false;

  void drop_oldest(const WriterConfig& limits) {
    const Delivery& oldest = as_delivery(parcels.front());
    if (oldest.is_publication()) {
      // A publication with an offset is either recovered from history, or noticed as missing by the
      // cursor.
      (oldest.offset() == 0 ? dropped_unstored : gap_if_unpositioned) = true;
    } else {
      dropped_join_or_leave = true;
    }
    bytes -= limits.weight_of(oldest.bytes);
    parcels.pop_front();
  }

  void drop_stream(const WriterConfig& limits) {
    std::erase_if(parcels, [](const auto& parcel) { return as_delivery(parcel).offset() != 0; });
    bytes = 0;
    for (const SharedParcel& parcel : parcels) bytes += limits.weight_of(parcel->bytes);
  }
};

struct Subscriber::Processing {
  TagFilters filters;
  std::optional<PayloadId> delta_base;  // With deltas: the payload that the client has.
  std::unique_ptr<PushBatch> batch;
  std::unique_ptr<Conflater> conflater;
  bool has_told_epoch = false;  // Of a map, with the suffix of the server's filters.

  bool batch_skips() const { return batch && batch->skips_publications(); }
};

Subscriber::Subscriber(Writer& writer, Dialect dialect, metrics::Transport transport)
    : writer_{writer}, style_{.dialect = dialect}, transport_{transport} {}

Subscriber::~Subscriber() { assert(!attached()); }

Loop& Subscriber::loop() const { return fanout_->loop(); }
LiveChannel& Subscriber::live_channel() const { return fanout_->channel(); }

void Subscriber::catch_up() {
  if (attached()) fanout_->catch_up(*this);
}

void Subscriber::take_over_from(const Subscriber& other) {
  // They differ only if a reload has turned the name into a pattern, or back.
  if (other.fanout_ != fanout_) return;
  fanout_->hand_over(other, *this);
  attached_at_sequence_ = other.attached_at_sequence_;
  cursor_.take_over_from(other.cursor_);
  if (fanout_->gap_notifier().is_waiting(other) || other.is_replaying() ||
      (other.has_failed() && !other.positioned())) {
    if (!held_) held_ = std::make_unique<Held>();
    held_->gap_if_positioned = held_->gap_if_unpositioned = true;
  }
}

void Subscriber::start_delivery(StartOptions start, const config::ChannelOptions& options) {
  assert(loop().is_current() && state_ == State::holding);
  style_.compact = start.compact;
  cursor_.start(std::move(start.position), start.recovered, loop().now());
  join_leave_ = start.join_leave;
  // A token or the server API can ask for positioning in any namespace. A positioned subscriber
  // never skips publications. Nor does a pattern's, since one channel's do not replace another's.
  const bool needs_all = positioned() || live_channel().is_pattern;
  const bool takes_latest = options.slow_consumer == config::SlowConsumer::latest;
  // A map's subscriber must hear of a gap even so, since no later change makes up for another
  // key's.
  may_skip_ = !needs_all && !options.is_map() &&
              (takes_latest || options.batch_flush_latest || live_channel().skips_publications);

  Processing wanted{.filters = std::move(start.filters)};
  if (start.delta) wanted.delta_base = PayloadId{.offset = start.delta_base_offset};
  if (PushBatch::wanted(options)) {
    wanted.batch = std::make_unique<PushBatch>(options, !needs_all, loop(), writer_, transport_,
                                               skip_listener_for("batch_flush_latest"));
  }
  if (takes_latest && !needs_all && !start.delta) {
    wanted.conflater = std::make_unique<Conflater>(loop(), writer_, wanted.batch.get(), transport_,
                                                   skip_listener_for("slow_consumer: latest"));
  }
  if (!wanted.filters.empty() || wanted.delta_base || wanted.batch || wanted.conflater) {
    processing_ = std::make_unique<Processing>(std::move(wanted));
  }
  enter(start.replays ? State::replaying : State::live);
}

void Subscriber::restart_by_replay() { enter(State::replaying); }

void Subscriber::restart_without_position() {
  fanout_->gap_notifier().remove(*this);  // Otherwise it would not be told of the next gap.
  cursor_.start(std::nullopt, false, loop().now());
  enter(State::live);
}

void Subscriber::go_live() {
  cursor_.mark_checked(loop().now());
  enter(State::live);
}

// What was held back arrives again in the new state.
void Subscriber::enter(State state) {
  state_ = state;
  plain_ = live() && !processing_;
  holds_stream_ = false;
  const std::unique_ptr<Held> held = std::move(held_);
  if (!held) return;
  const bool missed = (positioned() ? held->gap_if_positioned : held->gap_if_unpositioned) ||
                      (held->dropped_unstored && !survives_gaps()) ||
                      (join_leave_ && held->dropped_join_or_leave);
  if (held->dropped_unstored && survives_gaps()) on_loss();
  if (missed) on_gap();
  const DeliveryTime time{loop().now()};
  for (const SharedParcel& parcel : held->parcels) deliver_or_hold(parcel, time);
}

void Subscriber::drop_stream() {
  holds_stream_ = false;
  if (held_) held_->drop_stream(writer_.config());
}

void Subscriber::replay(const Delivery& publication) {
  deliver(publication, {cursor_.checked_at()});
}

void Subscriber::skip_to(proto::StreamPosition position) {
  has_gone_back_ |= position.offset < cursor_.position().offset;
  cursor_.start(std::move(position), true, loop().now());
}

bool Subscriber::gets_deltas() const { return processing_ && processing_->delta_base; }

void Subscriber::set_server_filters(std::vector<proto::SharedFilter> filters) {
  if (filters.empty() && !processing_) return;
  if (!processing_) processing_ = std::make_unique<Processing>();
  processing_->filters.server = std::move(filters);
  plain_ = false;
}

void Subscriber::deliver(DeliveryRun& run, const DeliveryTime& time, SentCounter& sent) {
  if (!join_leave_ && state_ != State::holding && run.first().is_join_or_leave()) return;
  if (can_take_whole_run(run, time)) {
    if (const Packet& packet = run.packet(style_)) {
      if (positioned() && run.last().offset() != 0) {
        cursor_.advance_to(run.last().offset(), time.now);
      }
      sent.add(transport_, style_, packet);
      writer_.enqueue(packet);
      if (!time.is_traced) return;
      for (const SharedParcel& parcel : run.parcels()) trace_delivery(as_delivery(parcel));
      return;
    }
  }

  for (const SharedParcel& parcel : run.parcels()) {
    if (as_delivery(parcel).sequence > attached_at_sequence_) deliver_or_hold(parcel, time);
  }
}

void Subscriber::deliver_or_hold(const SharedParcel& parcel, const DeliveryTime& time) {
  const Delivery& delivery = as_delivery(parcel);
  if (state_ == State::holding) return hold(parcel);
  const bool is_behind = is_replaying() || (has_failed() && survives_gaps());
  if (!is_behind || !delivery.is_publication()) return deliver(delivery, time);
  if (holds_stream_ || delivery.offset() == 0) hold(parcel);
}

// Whether the run's single packet gives the same result as delivering its events one by one.
bool Subscriber::can_take_whole_run(const DeliveryRun& run, const DeliveryTime& time) const {
  const Delivery& first = run.first();
  if (!plain_ || first.event.kind == ChannelEvent::Kind::gap ||
      first.sequence <= attached_at_sequence_)
    return false;
  if (run.parcels().size() > writer_.config().max_frame_messages) return false;
  if (run.has_exclusions() && std::ranges::any_of(run.parcels(), [this](const auto& parcel) {
        return is_excluded_from(as_delivery(parcel));
      })) {
    return false;
  }
  return !positioned() || first.offset() == 0 || cursor_.is_followed_by(first, time);
}

bool Subscriber::is_excluded_from(const Delivery& delivery) const {
  const std::string_view excluded = delivery.excluded_client();
  return !excluded.empty() && excluded == recipient().client_id;
}

void Subscriber::hold(const SharedParcel& parcel) {
  if (!held_) held_ = std::make_unique<Held>();
  if (const ChannelEvent& event = as_delivery(parcel).event;
      event.kind == ChannelEvent::Kind::gap) {
    held_->gap_if_positioned |= concerns_positioned(event);
    held_->gap_if_unpositioned |= concerns_unpositioned(event);
    return;
  }
  const WriterConfig& limits = writer_.config();
  while (held_->bytes > limits.max_queue_bytes) held_->drop_oldest(limits);
  held_->bytes += limits.weight_of(parcel->bytes);
  held_->parcels.push_back(parcel);
}

void Subscriber::deliver(const Delivery& delivery, const DeliveryTime& time) {
  if (has_failed())
    return trace_skip(delivery, "the subscription is ending, since it has missed something");
  switch (delivery.event.kind) {
    case ChannelEvent::Kind::gap:
      if (positioned() ? concerns_positioned(delivery.event)
                       : concerns_unpositioned(delivery.event)) {
        on_gap();
      }
      return;
    case ChannelEvent::Kind::join:
    case ChannelEvent::Kind::leave:
      if (join_leave_) push(delivery, style_);
      return;
    case ChannelEvent::Kind::publication:
      break;
  }

  if (positioned() && delivery.offset() != 0) {
    const StreamCursor::Order order = cursor_.advance(delivery, time);
    if (order == StreamCursor::Order::after_gap) {
      trace_skip(delivery, "it does not follow the subscription's position, or has come too late");
      return fail(Fault::insufficient_state);
    }
    if (order == StreamCursor::Order::duplicate) {
      return trace_skip(delivery, "the subscription's position is already at or past its offset");
    }
  }
  if (is_excluded_from(delivery)) {
    return trace_skip(delivery, "skip_sender or exclude_client leaves this connection out");
  }
  processing_ ? process(delivery) : push(delivery, style_);
}

void Subscriber::process(const Delivery& publication) {
  if (const auto rejected = processing_->filters.check(*publication.event.publication->tags)) {
    if (processing_->filters.passed_before(*publication.event.publication))
      return process(publication.as_removal());
    metrics::filtered_publications.at().add();
    return trace_skip(publication, *rejected);
  }

  const bool is_keyed = !publication.event.publication->key.empty();
  PushStyle style = style_;
  if (std::optional<PayloadId>& base = processing_->delta_base) {
    // A refresh may add a filter after deltas were agreed. Without one, a map's subscriber has
    // every key's value, so it always has the base.
    const bool has_base =
        processing_->filters.empty() &&
        (is_keyed ? publication.event.previous != nullptr : base->matches(publication.base));
    style.payload = has_base ? PushStyle::Payload::delta : PushStyle::Payload::whole;
    // An offset identifies a payload only within an epoch, and only a cursor checks the epoch.
    *base = {publication.sequence, positioned() ? publication.offset() : 0};
    if (processing_->batch_skips()) *base = {};
  }
  const bool tells_map_epoch = is_keyed && !publication.event.publication->epoch.empty();
  if (!tells_map_epoch || processing_->filters.server.empty()) return push(publication, style);
  if (std::exchange(processing_->has_told_epoch, true))
    return push(publication.without_epoch(), style);
  auto suffixed = std::make_shared<proto::Publication>(*publication.event.publication);
  suffixed->epoch += processing_->filters.epoch_suffix();
  push(*publication.with(std::move(suffixed)), style);
}

// A subscriber without a position keeps receiving events until the GapNotifier tells it.
void Subscriber::on_gap() {
  if (positioned()) return fail(Fault::insufficient_state);
  if (!may_skip_) fanout_->gap_notifier().add(*this);
}

void Subscriber::notify_of_gap() {
  if (live()) fail(Fault::insufficient_state);
}

void Subscriber::push(const Delivery& delivery, PushStyle style) {
  const Packet& packet = delivery.packet(style);
  if (!packet) {
    trace_skip(delivery, "the client speaks JSON, and the payload does not");
    return fail(Fault::unencodable);
  }
  trace_delivery(delivery);
  const bool processes_publication = processing_ && delivery.is_publication();
  if (processes_publication && processing_->conflater) {
    const bool has_room = processing_->conflater->add(packet, delivery.event.publication->key);
    if (!has_room) fail(Fault::insufficient_state);
    return;
  }
  const bool may_be_skipped = processes_publication && processing_->batch_skips();
  if (!may_be_skipped) {
    metrics::count_sent(transport_, frame_of(delivery.event.kind), packet.bytes().size());
  }
  if (processing_ && processing_->batch)
    return processing_->batch->add(packet, delivery.is_publication());
  writer_.enqueue(packet);
}

void Subscriber::flush_batch() {
  if (!processing_) return;
  if (processing_->conflater) processing_->conflater->flush();
  if (processing_->batch) processing_->batch->flush();
}

void Subscriber::trace_delivery(const Delivery& delivery) const {
  if (!fanout_->tracer().is_on()) return;
  const bool is_sampled = live_channel().skips_publications;
  trace(
      TraceEvent::Kind::delivery, delivery,
      is_sampled ? "broadcast_delay sends only the newest, and may have skipped earlier ones" : "");
}

void Subscriber::trace_skip(const Delivery& delivery, std::string_view reason) const {
  trace(TraceEvent::Kind::skip, delivery, reason);
}

void Subscriber::trace(TraceEvent::Kind kind, const Delivery& delivery,
                       std::string_view reason) const {
  if (!fanout_->tracer().is_on() || !delivery.is_publication()) return;
  const proto::Publication& publication = *delivery.event.publication;
  TraceEvent event{.kind = kind,
                   .channel = delivery.event.channel,
                   .offset = publication.offset,
                   .key = publication.key,
                   .removed = publication.removed,
                   .data = *publication.data,
                   .reason = reason};
  if (live_channel().is_pattern) event.pattern = std::exchange(event.channel, publication.channel);
  record(event);
}

SkipListener Subscriber::skip_listener_for(const char* option) const {
  return [this, option](std::size_t count) {
    if (!attached() || !fanout_->tracer().is_on()) return;
    const std::string reason = std::string{option} + " has dropped " + std::to_string(count) +
                               " of the deliveries before its newest";
    record({.kind = TraceEvent::Kind::skip, .channel = live_channel().name, .reason = reason});
  };
}

void Subscriber::record(TraceEvent event) const {
  const auto [client_id, user] = recipient();
  event.client = client_id;
  event.user = user;
  if (!client_id.empty()) fanout_->tracer().record(event);
}

void Subscriber::fail(Fault fault) {
  state_ = State::failed;
  plain_ = false;
  on_fault(fault);
}

}  // namespace gyre
