#include "server/hub/subscriber.hpp"

#include <cassert>
#include <deque>
#include <utility>

#include "proto/filter.hpp"
#include "server/hub/batch.hpp"
#include "server/hub/fanout.hpp"
#include "server/hub/gap_notifier.hpp"
#include "server/hub/latest.hpp"
#include "server/hub/live_channel.hpp"
#include "server/hub/metering.hpp"

namespace gyre {
namespace {

// The hub infers a gap from a jump in the channel's offsets, and attaches the publication that
// showed it. A positioned subscriber checks that one itself, as it may have joined after the loss.
bool concerns_positioned(const ChannelEvent& gap) { return gap.publication == nullptr; }

// A subscriber without a position is told once for an outage, when it is over.
bool concerns_unpositioned(const ChannelEvent& gap) { return !gap.ongoing; }

}  // namespace

// What arrived while the subscription was being made, up to the writer's limit in bytes. Past
// that the oldest are dropped, and the subscriber is told of the gap when it goes live.
struct Subscriber::Held {
  std::deque<SharedParcel> parcels;
  std::size_t bytes = 0;
  // Whether it has a position, and whether it takes joins and leaves, is not known until then.
  bool gap_if_positioned = false;
  bool gap_if_unpositioned = false;
  bool dropped_join_or_leave = false;

  void drop_oldest(const WriterConfig& limits) {
    const Delivery& oldest = as_delivery(parcels.front());
    if (oldest.is_publication()) {
      gap_if_unpositioned = true;
      // One with an offset is found in history, or is missed by the position check.
      gap_if_positioned |= oldest.offset() == 0;
    } else {
      dropped_join_or_leave = true;
    }
    bytes -= limits.weight_of(oldest.bytes);
    parcels.pop_front();
  }
};

Subscriber::Subscriber(Loop& loop, Writer& writer, Dialect dialect, metrics::Transport transport)
    : writer_{writer}, style_{.dialect = dialect}, transport_{transport}, loop_{loop} {}

Subscriber::~Subscriber() { assert(!attached()); }

LiveChannel& Subscriber::live_channel() const { return fanout_->channel(); }

void Subscriber::catch_up() {
  if (attached()) fanout_->catch_up(*this);
}

void Subscriber::succeed(const Subscriber& other) {
  fanout_->hand_over(other, *this);
  since_ = other.since_;
  positioned_ = other.positioned_;
  position_ = other.position_;
  may_rewind_ = !other.positioned_ || other.may_rewind_;
  if (live_channel().gap_notifier.is_waiting(other) ||
      (other.state_ == State::failed && !other.positioned_)) {
    if (!held_) held_ = std::make_unique<Held>();
    held_->gap_if_positioned = held_->gap_if_unpositioned = true;
  }
}

void Subscriber::go_live(Terms terms, const config::ChannelOptions& options) {
  assert(loop_.is_current() && state_ == State::holding);
  state_ = State::live;
  style_.compact = terms.compact;
  positioned_ = terms.position.has_value();
  if (positioned_) position_ = std::move(*terms.position);
  if (terms.recovered) may_rewind_ = false;
  position_seen_ = loop_.now();
  join_leave_ = terms.join_leave;
  delta_ = terms.delta;
  client_has_.offset = terms.held_offset;
  filter_ = std::move(terms.filter);
  // A token or the server API can ask for positioning in any namespace, and that comes first.
  const bool takes_latest = options.slow_consumer == config::SlowConsumer::latest;
  may_skip_ = !positioned_ && (takes_latest || options.batch_flush_latest || live_channel().skips);
  if (Batch::wanted(options)) {
    batch_ = std::make_unique<Batch>(options, !positioned_, loop_, writer_, transport_);
  }
  if (takes_latest && may_skip_ && !delta_) {
    latest_ = std::make_unique<Latest>(loop_, writer_, batch_.get(), transport_);
  }
  plain_ = !filter_ && !delta_ && !batch_ && !latest_;

  if (const std::unique_ptr<Held> held = std::move(held_)) {
    const bool missed = (positioned_ ? held->gap_if_positioned : held->gap_if_unpositioned) ||
                        (join_leave_ && held->dropped_join_or_leave);
    if (missed) on_gap();
    for (const SharedParcel& parcel : held->parcels) deliver(as_delivery(parcel), {position_seen_});
  }
}

void Subscriber::deliver(Run& run, const Moment& moment, SentCounter& sent) {
  if (!join_leave_ && state_ != State::holding && run.first().is_join_or_leave()) return;
  if (takes_whole(run, moment)) {
    if (const Packet& packet = run.packet(style_)) {
      if (positioned_ && run.last().offset() != 0) {
        position_.offset = run.last().offset();
        position_seen_ = moment.now;
      }
      sent.add(transport_, style_, packet);
      writer_.enqueue(packet);
      return;
    }
  }

  for (const SharedParcel& parcel : run.parcels()) {
    const Delivery& delivery = as_delivery(parcel);
    if (delivery.sequence <= since_) continue;
    state_ == State::holding ? hold(parcel) : deliver(delivery, moment);
  }
}

// Whether taking the events one by one would come to the same.
bool Subscriber::takes_whole(const Run& run, const Moment& moment) const {
  const Delivery& first = run.first();
  if (!plain_ || first.event.kind == ChannelEvent::Kind::gap || first.sequence <= since_)
    return false;
  if (run.parcels().size() > writer_.config().max_frame_messages) return false;
  if (!positioned_ || first.offset() == 0) return true;
  return !may_rewind_ && first.offset() == position_.offset + 1 &&
         first.event.epoch == position_.epoch &&
         first.event.published_at_ms >= moment.oldest_acceptable;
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

void Subscriber::deliver(const Delivery& delivery, const Moment& moment) {
  if (!live()) return;
  switch (delivery.event.kind) {
    case ChannelEvent::Kind::gap:
      if (positioned_ ? concerns_positioned(delivery.event)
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

  if (positioned_ && delivery.offset() != 0 && !advance(delivery, moment)) return;
  if (filter_ && !proto::matches(*filter_, *delivery.event.publication->tags)) {
    return metrics::filtered_publications.at().add();
  }

  PushStyle style = style_;
  if (delta_) {
    const bool has_base = client_has_.matches(delivery.base);
    style.payload = has_base ? PushStyle::Payload::delta : PushStyle::Payload::whole;
    // Offsets name a payload only within an epoch, and only positioning watches that.
    client_has_ = {delivery.sequence, positioned_ ? delivery.offset() : 0};
    if (batch_ && batch_->skips_publications()) client_has_ = {};
  }
  push(delivery, style);
}

// One without a position goes on receiving until its turn to be told.
void Subscriber::on_gap() {
  if (positioned_) return fail(Fault::insufficient_state);
  if (!may_skip_) live_channel().gap_notifier.add(*this);
}

void Subscriber::notify_of_gap() {
  if (live()) fail(Fault::insufficient_state);
}

// Whether the publication is the next in the stream.
bool Subscriber::advance(const Delivery& delivery, const Moment& moment) {
  const ChannelEvent& event = delivery.event;
  if (position_.epoch.empty()) position_.epoch = event.epoch;
  if (event.published_at_ms < moment.oldest_acceptable || event.epoch != position_.epoch ||
      delivery.offset() > position_.offset + 1) {
    fail(Fault::insufficient_state);
    return false;
  }
  if (delivery.offset() <= position_.offset && !may_rewind_) return false;
  may_rewind_ = false;
  position_.offset = delivery.offset();
  position_seen_ = moment.now;
  return true;
}

void Subscriber::push(const Delivery& delivery, PushStyle style) {
  const Packet& packet = delivery.packet(style);
  if (!packet) return fail(Fault::unencodable);
  if (latest_ && delivery.is_publication()) return latest_->add(packet);
  const bool may_be_skipped = batch_ && batch_->skips_publications() && delivery.is_publication();
  if (!may_be_skipped) {
    metrics::count_sent(transport_, frame_of(delivery.event.kind), packet.bytes().size());
  }
  if (batch_) return batch_->add(packet, delivery.is_publication());
  writer_.enqueue(packet);
}

void Subscriber::flush_batch() {
  if (latest_) latest_->flush();
  if (batch_) batch_->flush();
}

void Subscriber::fail(Fault fault) {
  state_ = State::failed;
  plain_ = false;
  on_fault(fault);
}

}  // namespace gyre
