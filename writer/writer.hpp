#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "queue/queue.hpp"
#include "writer/backlog.hpp"
#include "writer/packet.hpp"
#include "writer/sink.hpp"

namespace gyre {

struct WriterConfig {
  static constexpr std::size_t kUnlimited = std::numeric_limits<std::size_t>::max();
  static constexpr std::size_t kMinQueueMessages = 16;

  /// What a message of this size counts for against max_queue_bytes.
  std::size_t weight_of(std::size_t bytes) const { return std::min(bytes, max_weight()); }
  std::size_t max_weight() const {
    return std::max<std::size_t>(max_queue_bytes / min_queue_messages, 1);
  }

  /// Bytes of answers to the peer that may wait for the sink before the peer is no longer read.
  std::size_t max_reply_bytes() const {
    return std::min(std::size_t{64} << 10, max_queue_bytes / 4);
  }

  /// Bytes queued or half written, past which the peer is slow.
  std::size_t max_queue_bytes = std::size_t{1} << 20;
  /// So many messages may wait whatever their size: none counts for more than its part of the
  /// limit.
  std::size_t min_queue_messages = kMinQueueMessages;
  std::size_t max_frame_messages = 16;
  /// How long messages are collected before a write.
  std::chrono::nanoseconds write_delay{0};
  /// With a delay: always wait it out, rather than write a full frame at once.
  bool write_with_timer = false;
  /// How long the sink may take nothing at all.
  std::chrono::nanoseconds write_timeout = std::chrono::seconds{1};
  QueueOptions queue{.initial_capacity = 2, .shrink_delay = std::chrono::seconds{1}};
  /// Frames are gathered into one write until it is this long.
  std::size_t write_bytes = std::size_t{256} << 10;
};

/// Working memory for a flush, shared by all the writers of one thread.
struct FlushScratch {
  std::vector<Packet> packets;
  std::string bytes;
};

enum class WriterEvent : std::uint8_t {
  slow,       ///< Past max_queue_bytes. The queue is gone; close() can still add a farewell.
  timed_out,  ///< No progress for write_timeout. Final.
  evicted,    ///< By evict(). Final.
  broken,     ///< The sink failed. Final.
  finished,   ///< Everything up to close() has been written. Final.
};

/// Runs a writer's consumer side: gives it turns, time and working memory.
class WriterHost {
 public:
  using TimePoint = std::chrono::steady_clock::time_point;

  /// Any thread. Arranges a call of Writer::poll() on the consumer's thread, not from inside this.
  virtual void request_poll() = 0;
  /// Any thread.
  virtual bool on_consumer_thread() const = 0;

  /// Arranges a call of Writer::on_alarm() at `when` or later, in place of an earlier request.
  virtual void set_alarm(TimePoint when) = 0;
  virtual TimePoint now() const = 0;
  virtual FlushScratch& scratch() = 0;

  /// Only ever the last act of Writer::poll(), so never in the middle of a fan-out.
  virtual void on_writer_event(WriterEvent event) = 0;

  /// The sink is about to be offered so many messages at once. Must not call the writer.
  virtual void on_write(std::size_t /*messages*/) {}
  /// The writer now holds so many bytes, besides its large packets, for a sink that refuses them.
  /// Zero means that this is over, and that it holds no large packet either. If what it holds has
  /// grown, this may call evict(), of any writer that is blocked.
  virtual void on_stall(std::size_t /*small_bytes*/, const LargePacketChanges& /*large*/) {}

 protected:
  ~WriterHost() = default;
};

/// One connection's outbound path: a queue of packets, merged into frames and written to a sink.
/// It holds bytes of its own only while the sink refuses them.
///
/// No message makes its peer slow by its size. One that is being written is judged by its progress
/// and by what waits behind it, and one that waits counts as WriterConfig::weight_of() says. From a
/// message over write_bytes until the peer has caught up, write_timeout is 30 s longer.
///
/// Threads: enqueue() and enqueue_many() from any; the rest on the consumer's.
/// Ownership: borrows everything it is given.
class Writer {
 public:
  using TimePoint = WriterHost::TimePoint;

  Writer(const WriterConfig& config, const Framing& framing, Sink& sink, WriterHost& host);
  ~Writer();

  /// False if the packet will not be written: the writer has ended, or the peer is slow.
  ///
  /// Slow means that the sink refused bytes, so at the limit the queue is first flushed. Only the
  /// consumer's thread can do that: on another, passing the limit is enough.
  bool enqueue(Packet packet);
  /// As enqueue(), under one lock. Moves from `packets`.
  bool enqueue_many(std::span<Packet> packets);
  /// Writes the queue and then `packets`, which never count against the limit. The caller bounds
  /// them, by stalled_bytes().
  void write_beyond_limit(std::span<const Packet> packets);

  /// Writes what is queued now, whatever the delay.
  void flush();

  enum class Pending { flush, drop };

  /// Takes no more packets. Writes the rest of a frame already begun, the queue unless it is to be
  /// dropped, and then `farewell`. Later calls do nothing.
  void close(Pending pending, Packet farewell = {});

  /// Frees all that it holds, even the rest of a frame already begun, so no farewell can follow.
  void evict() { end(WriterEvent::evicted); }

  /// For a producer that would rather skip messages than have them pile up, and so enqueues only
  /// while !blocked(). `on_room` is called when that may have changed.
  ///
  /// While there is such a producer the sink keeps little, and write_timeout is 30 s longer.
  void add_conflating_producer(Waker on_room);
  void remove_patient_producer(Waker on_room);
  /// Whether the sink is refusing bytes.
  bool blocked() const { return backlog_ != nullptr; }
  /// Whether it was, when the writer was closed or ended.
  bool was_blocked_at_close() const { return was_blocked_at_close_; }
  /// Only while blocked(). Has `waker`, in place of an earlier one, called once the sink has taken
  /// what it now refuses. The waker must not call the writer, which may soon be blocked again.
  void when_unblocked(Waker waker);
  /// Whether the sink has taken bytes, since the last call, that it had refused at first. If so the
  /// peer is alive, though it may not have come to a ping yet.
  bool take_progress();
  /// The weight of the packets that wait for a flush.
  std::size_t queued_bytes() const { return queue_.bytes(); }

  /// In place of poll(), for a host that sends for many writers at once: appends to `out` what is
  /// to be sent, and returns the socket. The next call on the consumer's thread must be on_sent().
  /// Nothing, with nothing done, if there is more to do than one plain send.
  std::optional<int> gather(std::string& out);
  /// `taken` is as from Sink::write().
  void on_sent(std::string_view bytes, std::optional<std::size_t> taken);

  /// Start loading into the cache what lies behind its pointers.
  void prefetch_queue() const { queue_.prefetch(); }
  void prefetch_sink() const { __builtin_prefetch(&sink_); }

  void poll();
  void on_alarm();
  void on_writable();

  Sink& sink() const { return sink_; }
  const WriterConfig& config() const { return config_; }
  /// All that is unsent, if the sink has refused some of it. Otherwise zero.
  std::size_t stalled_bytes() const { return backlog_ ? backlog_->unsent_bytes() : 0; }
  /// The memory that this takes, less the large packets.
  std::size_t stalled_small_bytes() const {
    return backlog_ ? backlog_->small_bytes() + sink_.buffered_bytes() : 0;
  }
  std::size_t queue_capacity() const { return queue_.capacity(); }

 private:
  struct PacketWeight {
    std::size_t operator()(const Packet& packet) const noexcept {
      return std::min(packet.bytes().size(), max);
    }

    std::size_t max;
  };
  enum class State : char { open, slow, closing, ended };

  static constexpr TimePoint kNever = TimePoint::max();

  bool delayed() const { return config_.write_delay.count() > 0; }
  bool timer_driven() const { return delayed() && config_.write_with_timer; }
  Waker waker() { return Waker::to<&WriterHost::request_poll>(host_); }

  bool admit(std::optional<std::size_t> queued_weight);
  std::size_t backlog_weight() const;
  bool is_over_limit() const;
  void write_due();
  void write_queued(std::size_t limit);
  std::span<const Packet> append_frame(std::string& out, std::span<const Packet> packets,
                                       std::size_t& messages) const;
  void write_or_keep(std::span<const Packet> packets, PacketWeight weight);
  std::size_t write_frames(std::span<const Packet> packets);
  void on_written(Backlog::Parts parts, std::optional<std::size_t> taken, const Packet& large);
  void write_backlog();
  void drop_waiting();
  void report_stall();
  void await_writable();
  void set_sending_large(bool on);
  bool is_patient() const;
  TimePoint write_deadline() const;
  void end_patience();
  void end(WriterEvent event);
  void update_alarm();

  Queue<Packet, PacketWeight> queue_;
  const WriterConfig& config_;
  const Framing& framing_;
  Sink& sink_;
  WriterHost& host_;

  // Shared with producers.
  std::atomic<std::size_t> backlog_weight_ = 0;  // Never zero while there is a backlog.
  std::atomic<bool> timer_armed_ = false;
  std::atomic<bool> overflowed_ = false;

  State state_ = State::open;
  bool awaiting_writable_ : 1 = false;
  bool sending_large_ : 1 = false;  // The sink keeps little, for the sake of a large packet.
  bool made_progress_ : 1 = false;
  bool was_blocked_at_close_ : 1 = false;
  std::uint16_t next_patient_ = 0;
  std::optional<WriterEvent> unreported_;
  std::unique_ptr<Backlog> backlog_;
  std::vector<Waker> patient_producers_;
  TimePoint write_at_ = kNever;  // End of the current delay.
  TimePoint alarm_at_ = kNever;
};

}  // namespace gyre
