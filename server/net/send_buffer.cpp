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

std::size_t half_of_share() {
  static const std::size_t bytes = memory_shares::send_buffer_bytes() / 2;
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

void SendBuffer::prepare_for_close() const {
  if (incomplete_) {
    // The peer cannot get the end of the stream anyway, so the connection is reset.
    const linger at_once{.l_onoff = 1, .l_linger = 0};
    ::setsockopt(descriptor_, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  } else if (measured_) {
    ::setsockopt(descriptor_, IPPROTO_TCP, TCP_USER_TIMEOUT, &kOrphanTimeoutMs, sizeof(int));
  }
}

bool SendBuffer::is_rationing() { return UnsentBytes::total() > half_of_share(); }

std::size_t SendBuffer::room() {
  const std::size_t ration = ration_bytes();
  if (most_unsent() > ration / 2) measure();
  return ration - std::min(ration, most_unsent());
}

void SendBuffer::on_sent(std::size_t bytes) {
  unmeasured_ += static_cast<std::uint32_t>(bytes);  // One send takes less than 2 GiB.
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
  if (unsent == 0) return measured_.reset();
  if (!measured_) measured_ = std::make_unique<Measurement>(Waker::to<&SendBuffer::measure>(*this));
  measured_->bytes.set(static_cast<std::size_t>(unsent));
  // No event reports that the peer has read these bytes, so measure again later.
  loop_.schedule(measured_->timer, kMeasurementInterval);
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
