#include "writer/writer.hpp"

#include <algorithm>
#include <cassert>
#include <tuple>

namespace gyre {
namespace {

// Added to write_timeout while the send buffer is limited. The timeout cannot be switched off
// instead, because some peers send no pongs and nothing else would close one that has stopped
// reading.
constexpr std::chrono::seconds kTimeoutExtension{30};

// How many of `packets` go in the next frame.
std::size_t frame_length(std::span<const Packet> packets, std::size_t max_messages) {
  std::size_t length = 1;
  std::size_t messages = packets.front().message_count();
  std::size_t bytes = packets.front().bytes().size();
  for (; length < packets.size() && !packets[length].is_verbatim(); ++length) {
    messages += packets[length].message_count();
    bytes += 1 + packets[length].bytes().size();  // With a separator.
    if (messages > max_messages || bytes > Packet::kMaxMergedBytes) break;
  }
  return length;
}

}  // namespace

Writer::Writer(const WriterConfig& config, const Framing& framing, Sink& sink, WriterHost& host)
    : queue_{config.queue, {config.max_weight()}},
      config_{config},
      framing_{framing},
      sink_{sink},
      host_{host} {
  if (!timer_driven()) std::ignore = queue_.park(waker());
}

Writer::~Writer() = default;

bool Writer::enqueue(Packet packet) { return after_enqueue(queue_.add(std::move(packet))); }

bool Writer::enqueue_many(std::span<Packet> packets) {
  return after_enqueue(queue_.add_many(packets));
}

bool Writer::after_enqueue(std::optional<std::size_t> queued_weight) {
  if (!queued_weight) return false;

  // Relaxed is enough. The consumer disarms before it drains, so the queue's lock puts this packet
  // either in that drain or after the disarming.
  if (timer_driven() && !timer_armed_.load(std::memory_order_relaxed) &&
      !timer_armed_.exchange(true, std::memory_order_relaxed)) {
    host_.request_poll();
  }

  if (const std::size_t refused = backlog_weight_.load(std::memory_order_relaxed);
      *queued_weight + refused <= config_.max_queue_bytes) {
    if (refused == 0) return true;
    host_.on_consumer_thread() ? report_stall() : host_.request_poll();
    return !queue_.closed();
  }
  if (host_.on_consumer_thread()) {
    flush();
    // Bytes that were refused only because the send buffer is limited must not make the peer slow.
    while (is_over_limit() && sending_large_) {
      set_sending_large(false);
      flush();
    }
    if (!is_over_limit()) return state_ == State::open;
  }

  overflowed_ = true;
  queue_.close();
  host_.request_poll();
  return false;
}

// The part of the backlog that counts against the limit. The queue budget counts all of it.
std::size_t Writer::backlog_weight() const {
  const std::size_t weight = backlog_->weight(config_.max_weight());
  return weight - std::min(weight, sink_.withheld_capacity());
}

bool Writer::is_over_limit() const {
  return backlog_ && backlog_weight() > config_.max_queue_bytes;
}

void Writer::flush() {
  assert(host_.on_consumer_thread());
  if (backlog_) write_backlog();
  if (backlog_ || state_ == State::ended) return;
  if (state_ == State::closing) return end(WriterEvent::finished);
  write_queued(WriterConfig::kUnlimited);
}

void Writer::close(Pending pending, Packet last_packet) {
  assert(host_.on_consumer_thread());
  if (state_ == State::closing || state_ == State::ended) return;
  state_ = State::closing;
  was_blocked_at_close_ = blocked();
  write_at_ = kNever;
  if (paced_ || sending_large_) {
    sending_large_ = false;
    lift_send_buffer_limit();
  }

  std::vector<Packet> packets = queue_.close_remaining();
  if (pending == Pending::drop || overflowed_) {
    packets.clear();
    drop_waiting();
  }
  if (last_packet) packets.push_back(std::move(last_packet));
  write_or_keep(packets, {.max = 0});
  flush();
}

void Writer::poll() {
  assert(host_.on_consumer_thread());
  if (state_ == State::open && overflowed_) {
    state_ = State::slow;
    pending_event_ = WriterEvent::slow;
    drop_waiting();
  }
  if (backlog_) report_stall();

  if (state_ == State::open && !backlog_) {
    if (!delayed()) {
      write_queued(WriterConfig::kUnlimited);
    } else if (!timer_driven() && queue_.size() >= config_.max_frame_messages) {
      write_due();
    } else if (write_at_ == kNever) {
      write_at_ = host_.now() + config_.write_delay;
      update_timer();
    }
  }

  if (const auto event = std::exchange(pending_event_, std::nullopt)) host_.on_writer_event(*event);
}

void Writer::on_timer() {
  timer_at_ = kNever;
  const TimePoint now = host_.now();

  if (write_deadline() <= now) {
    // A socket reports itself writable only once a third of its buffer is free, so try a write
    // before timing out.
    flush();
  }
  if (write_deadline() <= now) {
    if (sink_is_limited() && !std::exchange(backlog_->deadline_extended, true)) {
      backlog_->deadline += kTimeoutExtension;
    } else {
      end(WriterEvent::timed_out);
    }
  }
  if (write_at_ <= now) {
    write_at_ = kNever;
    if (state_ == State::open && !backlog_) write_due();
  }
  queue_.shrink_if_due(now);
  update_timer();
}

// Whether the sink may be refusing bytes only because its buffer is limited.
bool Writer::sink_is_limited() const {
  return state_ == State::open && (paced_ || sending_large_ || sink_.withheld_capacity() > 0);
}

void Writer::on_writable() {
  awaiting_writable_ = false;
  if (backlog_) flush();

  if (!paced_) return;
  // The producers are called in rotation, as there may be room for only one.
  auto& [wakers, next] = *paced_;
  for (std::size_t left = wakers.size(); left > 0 && !backlog_; --left) {
    wakers[next++ % wakers.size()]();
  }
}

void Writer::when_unblocked(Waker waker) {
  assert(blocked());
  backlog_->on_written = waker;
}

bool Writer::take_progress() {
  const bool made_progress = made_progress_;
  made_progress_ = false;
  return made_progress;
}

void Writer::add_paced_producer(Waker on_unblocked) {
  if (!paced_) {
    paced_ = std::make_unique<PacedProducers>();
    sink_.limit_send_buffer(true);
  }
  paced_->wakers.push_back(on_unblocked);
}

void Writer::remove_paced_producer(Waker on_unblocked) {
  std::erase(paced_->wakers, on_unblocked);
  if (!paced_->wakers.empty()) return;
  paced_.reset();
  if (state_ == State::open) lift_send_buffer_limit();
}

void Writer::lift_send_buffer_limit() {
  sink_.limit_send_buffer(sending_large_);
  if (backlog_) backlog_->deadline = host_.now() + config_.write_timeout;
  update_timer();
}

// Limits the send buffer while a large packet is sent. Otherwise the kernel would hold a copy for
// each connection, the loop would be busy copying, and the peer's progress would be hidden.
void Writer::set_sending_large(bool on) {
  if (sending_large_ == on) return;
  sending_large_ = on;
  if (!paced_) sink_.limit_send_buffer(on);
}

std::optional<int> Writer::gather(std::string& out) {
  if (state_ != State::open || backlog_ || overflowed_ || delayed()) return std::nullopt;
  const std::optional<int> descriptor = sink_.descriptor();
  if (!descriptor || queue_.bytes() > config_.write_bytes) return std::nullopt;

  std::vector<Packet>& packets = host_.scratch().packets;
  queue_.drain(packets, WriterConfig::kUnlimited, waker());
  if (std::ranges::any_of(packets, &Packet::is_large)) {
    write_or_keep(packets, {config_.max_weight()});
  } else {
    std::size_t messages = 0;
    for (std::span<const Packet> rest = packets; !rest.empty();) {
      rest = append_frame(out, rest, messages);
    }
    if (messages > 0) host_.on_write(messages);
  }
  packets.clear();
  update_timer();
  return descriptor;
}

void Writer::write_rest(std::string_view bytes) {
  on_written({bytes}, sink_.write(bytes), {});
  if (backlog_) report_stall();
}

// Writes what is due after a delay: all the full frames, or one partial frame if there is no full
// one.
void Writer::write_due() {
  const std::size_t queued = queue_.size();
  const std::size_t frame = config_.max_frame_messages;
  write_queued(queued < frame ? frame : queued - queued % frame);
}

void Writer::write_queued(std::size_t limit) {
  std::vector<Packet>& packets = host_.scratch().packets;
  write_at_ = kNever;
  timer_armed_.store(false, std::memory_order_relaxed);
  const std::size_t left = queue_.drain(packets, limit, timer_driven() ? Waker{} : waker());
  if (left > 0) {
    timer_armed_.store(true, std::memory_order_relaxed);
    write_at_ = host_.now();
    if (left < config_.max_frame_messages) write_at_ += config_.write_delay;
  }

  write_or_keep(packets, {config_.max_weight()});
  packets.clear();
  update_timer();
}

// Adds to `messages`, and returns the packets that are left.
std::span<const Packet> Writer::append_frame(std::string& out, std::span<const Packet> packets,
                                             std::size_t& messages) const {
  if (packets.front().is_verbatim()) {
    out += packets.front().bytes();
    return packets.subspan(1);
  }
  const std::size_t length = frame_length(packets, config_.max_frame_messages);
  framing_.append_frame(out, packets.first(length));
  for (const Packet& packet : packets.first(length)) messages += packet.message_count();
  return packets.subspan(length);
}

// Writes what the sink takes of `packets`, and leaves the rest in the backlog.
void Writer::write_or_keep(std::span<const Packet> packets, PacketWeight weight) {
  if (!backlog_) packets = packets.subspan(write_frames(packets));
  if (!backlog_) return set_sending_large(false);
  for (const Packet& packet : packets) backlog_->add_waiting(packet, weight(packet));
  report_stall();
}

// Writes until the sink refuses bytes, and returns how many packets it has framed. If the writer
// ends, it does not touch `packets` again.
std::size_t Writer::write_frames(std::span<const Packet> packets) {
  std::string& out = host_.scratch().bytes;
  std::span<const Packet> rest = packets;
  while (!rest.empty() && state_ != State::ended && !(backlog_ && backlog_->has_write())) {
    std::size_t messages = 0;
    Packet large;
    Framing::FrameRest frame;
    while (!rest.empty() && !large && out.size() < config_.write_bytes) {
      if (rest.front().is_large()) {
        large = rest.front();
        frame = framing_.start_frame(out, large);
        rest = rest.subspan(1);
        ++messages;
      } else {
        rest = append_frame(out, rest, messages);
      }
    }
    if (frame.body.size() > config_.write_bytes && state_ == State::open) set_sending_large(true);
    if (messages > 0) host_.on_write(messages);

    const WriteBacklog::Parts parts{out, frame.body, frame.end};
    on_written(parts, large ? sink_.write_parts(parts) : sink_.write(out), large);
    out.clear();
  }
  return packets.size() - rest.size();
}

void Writer::on_written(WriteBacklog::Parts parts, std::optional<std::size_t> taken,
                        const Packet& large) {
  if (!taken) return end(WriterEvent::broken);
  if (*taken == parts[0].size() + parts[1].size() + parts[2].size()) return;

  if (!backlog_) {
    backlog_ = std::make_unique<WriteBacklog>();
    backlog_->deadline = host_.now() + config_.write_timeout;
    update_timer();
  }
  backlog_->keep_write(parts, *taken, large);
  await_writable();
}

void Writer::write_backlog() {
  const WriteBacklog::Parts parts = backlog_->write();
  const std::optional<std::size_t> taken = sink_.write_parts(parts);
  if (!taken) return end(WriterEvent::broken);
  if (*taken > 0) {
    backlog_->deadline = host_.now() + config_.write_timeout;
    backlog_->deadline_extended = false;
    made_progress_ = true;
    update_timer();
  }
  backlog_->on_taken(*taken);

  const std::size_t framed = write_frames(backlog_->waiting());
  if (state_ == State::ended) return;
  backlog_->remove_waiting(framed);
  if (backlog_->has_write()) {
    await_writable();
  } else {
    set_sending_large(false);
    std::exchange(backlog_, nullptr)->on_written();
  }
  report_stall();
}

void Writer::drop_waiting() {
  if (backlog_) backlog_->remove_waiting(backlog_->waiting().size());
}

// Moves the queued packets into the backlog, and reports its size to the producers and the host.
// The writer may have ended when this returns.
void Writer::report_stall() {
  if (!backlog_) {
    backlog_weight_.store(0, std::memory_order_relaxed);
    return host_.on_stall(0, {});
  }
  while (std::optional<Packet> packet = queue_.take()) {
    const std::size_t weight = config_.weight_of(packet->bytes().size());
    backlog_->add_waiting(std::move(*packet), weight);
  }
  backlog_weight_.store(std::max<std::size_t>(backlog_weight(), 1), std::memory_order_relaxed);
  const std::size_t small_bytes = std::max<std::size_t>(stalled_small_bytes(), 1);
  host_.on_stall(small_bytes, backlog_->take_changes());
}

void Writer::await_writable() {
  if (awaiting_writable_) return;
  awaiting_writable_ = true;
  sink_.await_writable();
}

Writer::TimePoint Writer::write_deadline() const { return backlog_ ? backlog_->deadline : kNever; }

void Writer::end(WriterEvent event) {
  state_ = State::ended;
  if (blocked()) was_blocked_at_close_ = true;
  pending_event_ = event;
  write_at_ = kNever;
  if (std::exchange(backlog_, nullptr)) report_stall();
  queue_.close();
  host_.request_poll();
}

// The timer is only ever moved earlier. One that fires too soon costs a check, which is cheaper
// than moving it on every write.
void Writer::update_timer() {
  TimePoint due = std::min(write_at_, write_deadline());
  if (queue_.capacity() > config_.queue.initial_capacity) {
    due = std::min(due, queue_.shrink_deadline(host_.now()).value_or(kNever));
  }
  if (due < timer_at_) {
    timer_at_ = due;
    host_.set_timer(due);
  }
}

}  // namespace gyre
