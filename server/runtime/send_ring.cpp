#include "server/runtime/send_ring.hpp"

#include <liburing.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <utility>

namespace gyre {
namespace {

constexpr std::size_t kMaxSends = 256;
constexpr std::size_t kEnoughBytes = std::size_t{128} << 10;  // More would leave the cache.

std::optional<std::size_t> taken_by(int result) {
  if (result >= 0) return result;
  if (result == -EAGAIN || result == -EINTR) return 0;
  return std::nullopt;
}

// A sandbox that imitates Linux may have a ring with only a few operations.
bool can_send(io_uring& ring) {
  const std::unique_ptr<io_uring_probe, decltype(&io_uring_free_probe)> probe{
      io_uring_get_probe_ring(&ring), io_uring_free_probe};
  return probe && io_uring_opcode_supported(probe.get(), IORING_OP_SEND) != 0;
}

}  // namespace

std::unique_ptr<SendRing> SendRing::open() {
  auto ring = std::make_unique<io_uring>();
  // Asking for this flag also rules out kernels before 5.18.
  if (io_uring_queue_init(kMaxSends, ring.get(), IORING_SETUP_SUBMIT_ALL) != 0) return nullptr;
  std::unique_ptr<SendRing> opened{new SendRing{std::move(ring)}};
  return can_send(*opened->ring_) ? std::move(opened) : nullptr;
}

SendRing::SendRing(std::unique_ptr<io_uring> ring) : ring_{std::move(ring)} {}

SendRing::~SendRing() {
  if (ring_) io_uring_queue_exit(ring_.get());
}

bool SendRing::add(Writer& writer) {
  const std::size_t start = bytes_.size();
  const std::optional<int> descriptor = ring_ ? writer.gather(bytes_) : std::nullopt;
  if (!descriptor) return false;
  if (bytes_.size() > start) sends_.push_back({&writer, *descriptor, start, bytes_.size() - start});
  if (sends_.size() == kMaxSends || bytes_.size() >= kEnoughBytes) submit();
  return true;
}

void SendRing::submit() {
  // A single send is cheaper as a plain call. Sends that the ring refused go that way too.
  for (std::size_t i = sends_.size() > 1 ? submit_to_ring() : 0; i < sends_.size(); ++i) {
    Writer& writer = *sends_[i].writer;
    writer.on_sent(bytes_of(sends_[i]), writer.sink().write(bytes_of(sends_[i])));
  }
  sends_.clear();
  bytes_.clear();
}

// Returns how many sends were submitted, counting from the first.
std::size_t SendRing::submit_to_ring() {
  for (std::size_t i = 0; i < sends_.size(); ++i) {
    const Send& send = sends_[i];
    io_uring_sqe* entry = io_uring_get_sqe(ring_.get());
    io_uring_prep_send(entry, send.descriptor, &bytes_[send.start], send.size,
                       MSG_DONTWAIT | MSG_NOSIGNAL);
    io_uring_sqe_set_data64(entry, i);
  }

  const auto made = static_cast<std::size_t>(std::max(io_uring_submit(ring_.get()), 0));
  for (std::size_t left = made; left > 0;) {
    io_uring_cqe* completion = nullptr;
    if (io_uring_wait_cqe(ring_.get(), &completion) != 0) continue;  // A signal.
    const Send& send = sends_[io_uring_cqe_get_data64(completion)];
    const std::optional<std::size_t> taken = taken_by(completion->res);
    send.writer->sink().on_sent_directly(taken.value_or(0));
    send.writer->on_sent(bytes_of(send), taken);
    io_uring_cqe_seen(ring_.get(), completion);
    --left;
  }

  // The refused entries must not go out with the next call, and cannot be withdrawn. So the ring is
  // closed for good.
  if (made < sends_.size()) io_uring_queue_exit(std::exchange(ring_, nullptr).get());
  return made;
}

}  // namespace gyre
