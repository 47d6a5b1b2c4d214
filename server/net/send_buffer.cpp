#include "server/net/send_buffer.hpp"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "server/net/socket.hpp"
#include "server/runtime/memory_shares.hpp"

namespace gyre {
namespace {

// These limits do not count bytes in flight, so they do not slow down a peer that keeps up.
constexpr std::size_t kShortBufferBytes = 16 << 10;
constexpr std::size_t kMinRationBytes = 4 << 10;
constexpr std::size_t kMaxRationBytes = 64 << 10;

constexpr std::size_t kFullBufferBytes = 4 << 20;  // Linux's default limit.

// A measurement is a system call, which is cheap compared with sending this much.
constexpr std::size_t kMaxUnmeasuredBytes = 512 << 10;

constexpr std::chrono::seconds kMeasurementInterval{1};
// How long the kernel keeps the unsent bytes of a closed socket while the peer takes none.
constexpr int kOrphanTimeoutMs = 10'000;

// Linux slows down every TCP connection on the machine once their buffers hold a sixteenth of its
// memory. So the share is at most half of that, whatever the node's own limit is.
std::size_t half_of_share() {
  static const std::size_t bytes = [] {
    const auto machine_bytes =
        static_cast<std::size_t>(::sysconf(_SC_PHYS_PAGES) * ::getpagesize());
    return std::min(memory_shares::kSendBuffers.bytes(), machine_bytes / 32) / 2;
  }();
  return bytes;
}

// How many bytes one socket may send between measurements.
std::size_t unmeasured_limit() {
  return std::max(half_of_share() / std::max<std::size_t>(accepted_socket_count(), 1),
                  kMinRationBytes);
}

// How many unsent bytes one socket may hold while sends are rationed.
std::size_t ration_bytes() { return std::min(unmeasured_limit(), kMaxRationBytes); }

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

bool SendBuffer::is_rationing() { return UnsentBytes::total() > half_of_share(); }

std::size_t SendBuffer::room() {
  const std::size_t ration = ration_bytes();
  if (measured_.get() + unmeasured_ > ration / 2) measure();
  return ration - std::min(ration, measured_.get() + unmeasured_);
}

void SendBuffer::on_sent(std::size_t bytes) {
  unmeasured_ += bytes;
  if (unmeasured_ >= kMinRationBytes &&
      unmeasured_ >= std::min(unmeasured_limit(), kMaxUnmeasuredBytes))
    measure();
}

void SendBuffer::keep_short(bool on) {
  keeps_short_ = on;
  update_watermark();
}

std::size_t SendBuffer::withheld_capacity() const {
  return rationed_ || is_rationing() ? kFullBufferBytes : 0;
}

void SendBuffer::measure() {
  int unsent = 0;
  ::ioctl(descriptor_, SIOCOUTQNSD, &unsent);
  unmeasured_ = 0;
  measured_.set(static_cast<std::size_t>(unsent));
  // No event reports that the peer has read these bytes, so measure again later.
  if (unsent > 0) loop_.schedule(next_measurement_, kMeasurementInterval);
}

// The kernel reports a socket as writable only below half of its watermark, so room() is then above
// zero.
void SendBuffer::update_watermark() {
  std::size_t bytes = keeps_short_ ? kShortBufferBytes : 0;
  rationed_ = is_rationing();
  if (rationed_) bytes = keeps_short_ ? std::min(bytes, ration_bytes()) : ration_bytes();
  if (std::cmp_equal(bytes, watermark_)) return;
  watermark_ = static_cast<int>(bytes);
  ::setsockopt(descriptor_, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &watermark_, sizeof watermark_);
}

}  // namespace gyre
