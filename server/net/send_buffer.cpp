#include "server/net/send_buffer.hpp"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "server/net/socket.hpp"
#include "server/runtime/memory_shares.hpp"

namespace gyre {
namespace {

// Bytes in flight do not count towards any of these, so they do not slow a peer that keeps up.
constexpr std::size_t kShortBufferBytes = 16 << 10;
constexpr std::size_t kLeastPartBytes = 4 << 10;
constexpr std::size_t kLargestPartBytes = 64 << 10;

constexpr std::size_t kFullBufferBytes = 4 << 20;  // Linux's default limit.

// A measurement is a system call, which costs little beside sending this much.
constexpr std::size_t kMostUnmeasuredBytes = 512 << 10;

constexpr std::chrono::seconds kMeasurementInterval{1};
// How long the kernel keeps the unsent bytes of a closed socket while the peer takes none.
constexpr int kOrphanTimeoutMs = 10'000;

std::size_t half_of_share() {
  static const std::size_t bytes = memory_shares::kSendBuffers.bytes() / 2;
  return bytes;
}

// What one socket may send without being measured.
std::size_t unmeasured_limit() {
  return std::max(half_of_share() / std::max<std::size_t>(accepted_socket_count(), 1),
                  kLeastPartBytes);
}

// What one socket may hold while memory is scarce.
std::size_t equal_part() { return std::min(unmeasured_limit(), kLargestPartBytes); }

}  // namespace

// After an ordinary close, the kernel would keep the unsent bytes for minutes.
SendBuffer::~SendBuffer() {
  if (incomplete_) {
    // The peer cannot get the end of the stream anyway, so the connection is reset.
    const linger at_once{.l_onoff = 1, .l_linger = 0};
    ::setsockopt(descriptor_, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  } else if (measured_.get() > 0) {
    ::setsockopt(descriptor_, IPPROTO_TCP, TCP_USER_TIMEOUT, &kOrphanTimeoutMs, sizeof(int));
  }
}

bool SendBuffer::is_scarce() { return UnsentBytes::total() > half_of_share(); }

std::size_t SendBuffer::room() {
  const std::size_t part = equal_part();
  if (measured_.get() + unmeasured_ > part / 2) measure();
  return part - std::min(part, measured_.get() + unmeasured_);
}

void SendBuffer::on_sent(std::size_t bytes) {
  unmeasured_ += bytes;
  if (unmeasured_ >= kLeastPartBytes &&
      unmeasured_ >= std::min(unmeasured_limit(), kMostUnmeasuredBytes))
    measure();
}

void SendBuffer::keep_short(bool on) {
  keeps_short_ = on;
  update_watermark();
}

std::size_t SendBuffer::withheld_capacity() const {
  return rationed_ || is_scarce() ? kFullBufferBytes : 0;
}

void SendBuffer::measure() {
  int unsent = 0;
  ::ioctl(descriptor_, SIOCOUTQNSD, &unsent);
  unmeasured_ = 0;
  measured_.set(static_cast<std::size_t>(unsent));
  // Nothing else tells when the peer has read them.
  if (unsent > 0) loop_.schedule(next_measurement_, kMeasurementInterval);
}

// A socket is reported writable only below half of its watermark, so room() then has some.
void SendBuffer::update_watermark() {
  std::size_t bytes = keeps_short_ ? kShortBufferBytes : 0;
  rationed_ = is_scarce();
  if (rationed_) bytes = keeps_short_ ? std::min(bytes, equal_part()) : equal_part();
  if (std::cmp_equal(bytes, watermark_)) return;
  watermark_ = static_cast<int>(bytes);
  ::setsockopt(descriptor_, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &watermark_, sizeof watermark_);
}

}  // namespace gyre
