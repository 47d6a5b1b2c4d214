#pragma once

#include <cstddef>

#include "server/runtime/held_bytes.hpp"
#include "server/runtime/loop.hpp"

namespace gyre {

/// Counts the unsent bytes that the kernel holds for one accepted socket, so that all of them
/// together stay within memory_shares::kSendBuffers.
///
/// The kernel takes megabytes for a peer that has stopped reading, and a cgroup is charged for
/// them. Sockets may use half of the share as they like. Past that, memory is scarce, and each
/// socket may hold only its equal part of the other half. What it refuses stays in its writer,
/// where the queue budget counts it.
///
/// Threads: its loop's. Ownership: borrows the descriptor, which must be closed after this ends.
class SendBuffer {
 public:
  SendBuffer(Loop& loop, int descriptor) : loop_{loop}, descriptor_{descriptor} {}
  SendBuffer(const SendBuffer&) = delete;
  SendBuffer& operator=(const SendBuffer&) = delete;
  ~SendBuffer();

  /// Any thread.
  static bool is_scarce();

  /// How many bytes may be sent now, while memory is scarce.
  std::size_t room();
  void on_sent(std::size_t bytes);

  /// As Sink::withheld_capacity().
  std::size_t withheld_capacity() const;

  /// As Sink::limit_send_buffer().
  void keep_short(bool on);

  /// Whether the stream lacks bytes that the socket has refused. If so, closing it is a reset.
  void set_incomplete(bool incomplete) { incomplete_ = incomplete; }

  /// To be called before a wait for the socket to become writable.
  void update_watermark();

 private:
  using UnsentBytes = HeldBytes<SendBuffer>;

  void measure();

  Loop& loop_;
  const int descriptor_;
  int watermark_ = 0;  // TCP_NOTSENT_LOWAT. Zero is the system's setting.
  UnsentBytes measured_;
  std::size_t unmeasured_ = 0;  // Sent since the last measurement.
  bool keeps_short_ = false;
  bool rationed_ = false;  // The watermark was set while memory was scarce.
  bool incomplete_ = false;
  Timer next_measurement_{Waker::to<&SendBuffer::measure>(*this)};
};

}  // namespace gyre
