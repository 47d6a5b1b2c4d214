#include "writer/writer.hpp"

#include <algorithm>
#include <cassert>
#include <tuple>

namespace gyre {
namespace {

// Added to write_timeout while there is a patient producer. Not every peer owes pongs, so nothing
// else is sure to end one that has stopped reading.
constexpr std::chrono::seconds kPatientWait{30};

// How many of `packets` go in the next frame.
std::size_t frame_length(std::span<const Packet> packets, std::size_t max_messages) {
  std::size_t length = 1;
  std::size_t messages = packets.front().message_count();
  for (; length < packets.size() && !packets[length].is_verbatim(); ++length) {
    messages += packets[length].message_count();
    if (messages > max_messages) break;
  }
  return length;
}

}  // namespace

// Framed bytes that the sink has not taken yet.
struct Writer::Backlog {
  std::string bytes;
  std::size_t written = 0;
  TimePoint deadline;
  bool extended = false;  // The deadline, by kPatientWait.
  Waker on_written;

  std::string_view rest() const { return std::string_view{bytes}.substr(written); }
};

Writer::Writer(const WriterConfig& config, const Framing& framing, Sink& sink, WriterHost& host)
    : queue_{config.queue}, config_{config}, framing_{framing}, sink_{sink}, host_{host} {
  if (!timer_driven()) std::ignore = queue_.park(waker());
}

Writer::~Writer() = default;

bool Writer::enqueue(Packet packet) {
  const std::size_t size = packet.bytes().size();
  return admit(queue_.add(std::move(packet)), size);
}

bool Writer::enqueue_many(std::span<Packet> packets) {
  std::size_t largest = 0;
  for (const Packet& packet : packets) largest = std::max(largest, packet.bytes().size());
  return admit(queue_.add_many(packets), largest);
}

bool Writer::admit(std::optional<std::size_t> queued_bytes, std::size_t largest_packet) {
  if (!queued_bytes) return false;

  // Relaxed is enough. The consumer disarms before it drains, so the queue's lock puts this packet
  // either in that drain or after the disarming.
  if (timer_driven() && !timer_armed_.load(std::memory_order_relaxed) &&
      !timer_armed_.exchange(true, std::memory_order_relaxed)) {
    host_.request_poll();
  }

  if (const std::size_t refused = backlog_bytes_.load(std::memory_order_relaxed);
      *queued_bytes + refused <= config_.max_queue_bytes) {
    if (refused == 0) return true;
    host_.on_consumer_thread() ? report_stall() : host_.request_poll();
    return !queue_.closed();
  }
  if (largest_packet <= config_.max_queue_bytes && host_.on_consumer_thread()) {
    flush();
    if (stalled_bytes() <= config_.max_queue_bytes) return state_ == State::open;
  }

  overflowed_ = true;
  queue_.close();
  host_.request_poll();
  return false;
}

void Writer::flush() {
  assert(host_.on_consumer_thread());
  if (backlog_) write_backlog();
  if (backlog_ || state_ == State::ended) return;
  if (state_ == State::closing) return end(WriterEvent::finished);
  write_queued(WriterConfig::kUnlimited);
}

void Writer::close(Pending pending, Packet farewell) {
  assert(host_.on_consumer_thread());
  if (state_ == State::closing || state_ == State::ended) return;
  state_ = State::closing;
  write_at_ = kNever;
  if (!patient_producers_.empty()) end_patience();

  std::vector<Packet> packets = queue_.close_remaining();
  if (pending == Pending::drop) packets.clear();
  if (farewell) packets.push_back(std::move(farewell));
  write_frames(packets);
  flush();
}

void Writer::poll() {
  assert(host_.on_consumer_thread());
  if (state_ == State::open && overflowed_) {
    state_ = State::slow;
    unreported_ = WriterEvent::slow;
  }
  if (backlog_) report_stall();

  if (state_ == State::open && !backlog_) {
    if (!delayed()) {
      write_queued(WriterConfig::kUnlimited);
    } else if (!timer_driven() && queue_.size() >= config_.max_frame_messages) {
      write_due();
    } else if (write_at_ == kNever) {
      write_at_ = host_.now() + config_.write_delay;
      update_alarm();
    }
  }

  if (const auto event = std::exchange(unreported_, std::nullopt)) host_.on_writer_event(*event);
}

void Writer::on_alarm() {
  alarm_at_ = kNever;
  const TimePoint now = host_.now();

  if (write_deadline() <= now) {
    // A socket reports room only once a third of its buffer is free, so ask it before judging.
    flush();
  }
  if (write_deadline() <= now) {
    const bool patient = !patient_producers_.empty() && state_ == State::open;
    if (patient && !std::exchange(backlog_->extended, true)) {
      backlog_->deadline += kPatientWait;
    } else {
      end(WriterEvent::timed_out);
    }
  }
  if (write_at_ <= now) {
    write_at_ = kNever;
    if (state_ == State::open && !backlog_) write_due();
  }
  queue_.shrink_if_due(now);
  update_alarm();
}

void Writer::on_writable() {
  awaiting_writable_ = false;
  if (backlog_) flush();

  // They take turns at being first, as there may be room for only one.
  for (std::size_t left = patient_producers_.size(); left > 0 && !backlog_; --left) {
    patient_producers_[next_patient_++ % patient_producers_.size()]();
  }
}

void Writer::when_unblocked(Waker waker) {
  assert(blocked());
  backlog_->on_written = waker;
}

void Writer::add_patient_producer(Waker on_room) {
  if (patient_producers_.empty()) sink_.keep_buffer_short(true);
  patient_producers_.push_back(on_room);
}

void Writer::remove_patient_producer(Waker on_room) {
  std::erase(patient_producers_, on_room);
  if (patient_producers_.empty() && state_ == State::open) end_patience();
}

void Writer::end_patience() {
  sink_.keep_buffer_short(false);
  if (backlog_) backlog_->deadline = host_.now() + config_.write_timeout;
  update_alarm();
}

std::optional<int> Writer::gather(std::string& out) {
  if (state_ != State::open || backlog_ || overflowed_ || delayed()) return std::nullopt;
  const std::optional<int> descriptor = sink_.descriptor();
  if (!descriptor || queue_.bytes() > config_.write_bytes) return std::nullopt;

  std::vector<Packet>& packets = host_.scratch().packets;
  queue_.drain(packets, WriterConfig::kUnlimited, waker());
  std::size_t messages = 0;
  for (std::span<const Packet> rest = packets; !rest.empty();) {
    rest = append_frame(out, rest, messages);
  }
  if (messages > 0) host_.on_write(messages);
  packets.clear();
  update_alarm();
  return descriptor;
}

void Writer::on_sent(std::string_view bytes, std::optional<std::size_t> taken) {
  if (!taken) return end(WriterEvent::broken);
  if (*taken == bytes.size()) return;

  backlog_ = std::make_unique<Backlog>();
  backlog_->deadline = host_.now() + config_.write_timeout;
  if (!std::exchange(awaiting_writable_, true)) sink_.await_writable();
  update_alarm();
  extend_backlog(bytes.substr(*taken));
}

// After a delay: all the full frames, or the one partial frame if that is all there is.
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

  write_frames(packets);
  packets.clear();
  update_alarm();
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

void Writer::write_frames(std::span<const Packet> packets) {
  std::string& out = host_.scratch().bytes;
  std::size_t messages = 0;
  while (!packets.empty() && state_ != State::ended) {
    packets = append_frame(out, packets, messages);
    if (packets.empty() || out.size() >= config_.write_bytes) {
      if (messages > 0 && !backlog_) host_.on_write(messages);
      backlog_ ? extend_backlog(out) : on_sent(out, sink_.write(out));
      out.clear();
      messages = 0;
    }
  }
}

void Writer::extend_backlog(std::string_view bytes) {
  backlog_->bytes += bytes;
  backlog_bytes_.store(backlog_->rest().size(), std::memory_order_relaxed);
  report_stall();
}

// The writer may have ended when this returns.
void Writer::report_stall() {
  host_.on_stall(backlog_ ? backlog_->bytes.size() + queue_.bytes() : 0);
}

Writer::TimePoint Writer::write_deadline() const { return backlog_ ? backlog_->deadline : kNever; }

void Writer::write_backlog() {
  const auto written = sink_.write(backlog_->rest());
  if (!written) return end(WriterEvent::broken);
  if (*written > 0) {
    backlog_->deadline = host_.now() + config_.write_timeout;
    backlog_->extended = false;
  }
  backlog_->written += *written;
  backlog_bytes_.store(backlog_->rest().size(), std::memory_order_relaxed);

  if (backlog_->rest().empty()) {
    std::exchange(backlog_, nullptr)->on_written();
  } else {
    if (backlog_->written > backlog_->rest().size()) {
      std::string{backlog_->rest()}.swap(backlog_->bytes);
      backlog_->written = 0;
    }
    if (!std::exchange(awaiting_writable_, true)) sink_.await_writable();
  }
  report_stall();
}

void Writer::end(WriterEvent event) {
  state_ = State::ended;
  unreported_ = event;
  write_at_ = kNever;
  if (std::exchange(backlog_, nullptr)) report_stall();
  backlog_bytes_.store(0, std::memory_order_relaxed);
  queue_.close();
  host_.request_poll();
}

// The alarm only ever moves earlier. One that rings too soon costs a look; moving it on every
// write would cost more.
void Writer::update_alarm() {
  TimePoint due = std::min(write_at_, write_deadline());
  if (queue_.capacity() > config_.queue.initial_capacity) {
    due = std::min(due, queue_.shrink_deadline(host_.now()).value_or(kNever));
  }
  if (due < alarm_at_) {
    alarm_at_ = due;
    host_.set_alarm(due);
  }
}

}  // namespace gyre
