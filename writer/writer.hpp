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
#include <vector>

#include "queue/queue.hpp"
#include "writer/packet.hpp"
#include "writer/sink.hpp"
#include "writer/write_backlog.hpp"

namespace gyre {

struct WriterConfig {
  static constexpr std::size_t kUnlimited = std::numeric_limits<std::size_t>::max();
  static constexpr std::size_t kMinQueueMessages = 16;

  /// How much a message of this size counts against max_queue_bytes.
  std::size_t weight_of(std::size_t bytes) const { return std::min(bytes, max_weight()); }
  std::size_t max_weight() const {
    return std::max<std::size_t>(max_queue_bytes / min_queue_messages, 1);
  }

  /// When more bytes of replies than this wait for the sink, the peer's input is no longer read.
  std::size_t max_reply_bytes() const {
    return std::min(std::size_t{64} << 10, max_queue_bytes / 4);
  }

  /// The peer is slow when more bytes than this are queued or partly written.
  std::size_t max_queue_bytes = std::size_t{1} << 20;
  /// This many messages can wait whatever their size, because none counts for more than that
  /// fraction of the limit.
  std::size_t min_queue_messages = kMinQueueMessages;
  std::size_t max_frame_messages = 16;
  /// How long messages are collected before a write.
  std::chrono::nanoseconds write_delay{0};
  /// With a delay: wait for all of it even when a frame is full.
  bool write_with_timer = false;
  /// The longest time that the sink may go without taking a byte.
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
  slow,       ///< The queue passed its limit and was dropped. close() can still send a packet.
  timed_out,  ///< No progress for write_timeout. Final.
  evicted,    ///< evict() was called. Final.
  broken,     ///< The sink failed. Final.
  finished,   ///< Everything up to close() has been written. Final.
};

/// Runs a writer's consumer side: schedules it, and provides the clock and working memory.
class WriterHost {
 public:
  using TimePoint = std::chrono::steady_clock::time_point;

  /// Any thread. Arranges a call of Writer::poll() on the consumer's thread, not from inside this.
  virtual void request_poll() = 0;
  /// Any thread.
  virtual bool on_consumer_thread() const = 0;

  /// Arranges a call of Writer::on_timer() at `when` or later, in place of an earlier request.
  virtual void set_timer(TimePoint when) = 0;
  virtual TimePoint now() const = 0;
  virtual FlushScratch& scratch() = 0;

  /// Called only at the end of Writer::poll(), so never in the middle of a fan-out.
  virtual void on_writer_event(WriterEvent event) = 0;

  /// The writer is about to offer the sink this many messages in one write. It must not call the
  /// writer.
  virtual void on_write(std::size_t /*messages*/) {}
  /// Reports how many bytes a blocked writer holds, not counting its large packets. Zero means that
  /// it is no longer blocked and holds nothing. If the amount has grown, the host may call evict()
  /// on any blocked writer.
  virtual void on_stall(std::size_t /*small_bytes*/, const LargePacketChanges& /*large*/) {}

 protected:
  ~WriterHost() = default;
};

/// One connection's outbound path: a queue of packets, merged into frames and written to a sink.
/// It holds bytes of its own only while the sink refuses them.
///
/// A single large message never makes its peer slow. The message being written does not count
/// against the limit, and one that waits counts as WriterConfig::weight_of() says. After a message
/// larger than write_bytes, write_timeout is 30 s longer until the peer has caught up.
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
  /// A peer is slow only if the sink has refused bytes, so at the limit the queue is flushed first.
  /// Only the consumer's thread can flush. On another thread, passing the limit makes the peer
  /// slow.
  bool enqueue(Packet packet);
  /// As enqueue(), under one lock. Moves from `packets`.
  bool enqueue_many(std::span<Packet> packets);

  /// Writes what is queued now, whatever the delay.
  void flush();

  enum class Pending { flush, drop };

  /// Takes no more packets. Writes the rest of a frame already begun, the queue unless it is to be
  /// dropped, and then `last_packet`. Later calls do nothing.
  void close(Pending pending, Packet last_packet = {});

  /// Frees all that it holds, even the rest of a partly sent frame, so nothing more can be sent.
  void evict() { end(WriterEvent::evicted); }

  /// Registers a producer that goes at the peer's pace, and so enqueues only while !blocked().
  /// `on_unblocked` is called when the writer may have become unblocked.
  ///
  /// While there is such a producer, the sink's send buffer is limited and write_timeout is 30 s
  /// longer.
  void add_paced_producer(Waker on_unblocked);
  void remove_paced_producer(Waker on_unblocked);
  /// Whether the sink is refusing bytes.
  bool blocked() const { return backlog_ != nullptr; }
  /// Whether the writer was blocked when it was closed or ended.
  bool was_blocked_at_close() const { return was_blocked_at_close_; }
  /// Call it only while blocked(). It calls `waker` once the sink has taken what it now refuses,
  /// and replaces any earlier waker. The waker must not call the writer, which may soon be blocked
  /// again.
  void when_unblocked(Waker waker);
  /// Whether, since the last call, the sink has taken bytes that it had refused. If so the peer is
  /// alive, although it may not have read as far as a ping.
  bool take_progress();
  /// The weight of the packets that wait for a flush.
  std::size_t queued_bytes() const { return queue_.bytes(); }

  /// Replaces poll() for a host that sends for many writers at once. Appends the bytes to send to
  /// `out` and returns the socket. If the host does not send them all, the next call on the
  /// consumer's thread must be write_rest(). If more than one plain send is needed, it does nothing
  /// and returns nothing.
  std::optional<int> gather(std::string& out);
  void write_rest(std::string_view bytes);

  /// Starts loading the queue's slots into the CPU cache.
  void prefetch_queue() const { queue_.prefetch(); }

  void poll();
  void on_timer();
  void on_writable();

  Sink& sink() const { return sink_; }
  const WriterConfig& config() const { return config_; }
  /// The unsent bytes while the writer is blocked, and otherwise zero.
  std::size_t stalled_bytes() const { return backlog_ ? backlog_->unsent_bytes() : 0; }
  /// The memory that those bytes take, not counting large packets.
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
  struct PacedProducers {
    std::vector<Waker> wakers;
    std::size_t next = 0;
  };
  enum class State : char { open, slow, closing, ended };

  static constexpr TimePoint kNever = TimePoint::max();

  bool delayed() const { return config_.write_delay.count() > 0; }
  bool timer_driven() const { return delayed() && config_.write_with_timer; }
  Waker waker() { return Waker::to<&WriterHost::request_poll>(host_); }

  bool after_enqueue(std::optional<std::size_t> queued_weight);
  std::size_t backlog_weight() const;
  bool is_over_limit() const;
  void write_due();
  void write_queued(std::size_t limit);
  std::span<const Packet> append_frame(std::string& out, std::span<const Packet> packets,
                                       std::size_t& messages) const;
  void write_or_keep(std::span<const Packet> packets, PacketWeight weight);
  std::size_t write_frames(std::span<const Packet> packets);
  void on_written(WriteBacklog::Parts parts, std::optional<std::size_t> taken, const Packet& large);
  void write_backlog();
  void drop_waiting();
  void report_stall();
  void await_writable();
  void set_sending_large(bool on);
  bool sink_is_limited() const;
  TimePoint write_deadline() const;
  void lift_send_buffer_limit();
  void end(WriterEvent event);
  void update_timer();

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
  bool sending_large_ : 1 = false;  // The send buffer is limited for a large packet.
  bool made_progress_ : 1 = false;
  bool was_blocked_at_close_ : 1 = false;

  std::optional<WriterEvent> pending_event_;
  std::unique_ptr<WriteBacklog> backlog_;
  std::unique_ptr<PacedProducers> paced_;  // Null while there are none.
  TimePoint write_at_ = kNever;            // End of the current delay.
  TimePoint timer_at_ = kNever;
};

}  // namespace gyre
