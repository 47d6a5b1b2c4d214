#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "server/runtime/held_bytes.hpp"
#include "server/runtime/loop.hpp"

namespace gyre {

/// Counts the unsent bytes that the kernel holds for one accepted socket, so that all of them
/// together stay within memory_shares::send_buffer_bytes().
///
/// The kernel buffers megabytes for a peer that has stopped reading, and charges them to the
/// cgroup. Sockets may use half of the share freely. Beyond that, sends are rationed: each socket
/// may hold only an equal part of the other half. The bytes that it refuses stay in its writer,
/// where the queue budget counts them.
///
/// Threads: its loop's. Ownership: borrows the descriptor.
class SendBuffer {
 public:
  SendBuffer(Loop& loop, int descriptor) : loop_{loop}, descriptor_{descriptor} {}
  SendBuffer(const SendBuffer&) = delete;
  SendBuffer& operator=(const SendBuffer&) = delete;

  Loop& loop() const { return loop_; }
  int descriptor() const { return descriptor_; }

  /// Whether all sockets together hold more than half of the share. Any thread.
  static bool is_rationing();

  /// How many bytes may be sent now, while sends are rationed.
  std::size_t room();
  void on_sent(std::size_t bytes);

  /// Implements Sink::withheld_capacity().
  std::size_t withheld_capacity() const;

  /// Implements Sink::limit_send_buffer().
  void keep_short(bool on);

  /// Records whether the socket has refused bytes that the peer still needs. If so, closing the
  /// socket resets the connection.
  void set_incomplete(bool incomplete) { incomplete_ = incomplete; }

  /// Call before waiting for the socket to become writable.
  void update_watermark();

  /// Limits how long the kernel keeps the unsent bytes. After an ordinary close that is minutes.
  void prepare_for_close() const;

 private:
  using UnsentBytes = HeldBytes<SendBuffer>;

  struct Measurement {
    explicit Measurement(Waker measure_again) : timer{measure_again} {}

    UnsentBytes bytes;
    Timer timer;
  };

  void measure();
  std::size_t most_unsent() const { return (measured_ ? measured_->bytes.get() : 0) + unmeasured_; }

  Loop& loop_;
  const int descriptor_;
  int watermark_ = 0;                      // TCP_NOTSENT_LOWAT. Zero is the system's setting.
  std::unique_ptr<Measurement> measured_;  // Null if the last measurement found nothing unsent.
  std::uint32_t unmeasured_ = 0;           // Sent since the last measurement.
  bool keeps_short_ = false;
  bool rationed_ = false;  // The watermark was set while sends were rationed.
  bool incomplete_ = false;
};

}  // namespace gyre
