#include "server/runtime/send_ring.hpp"

#include <liburing.h>
#include <sys/socket.h>

#include <algorithm>
#include <optional>
#include <utility>

namespace gyre {
namespace {

constexpr std::size_t kMaxSends = 256;
constexpr std::size_t kEnoughBytes = std::size_t{128} << 10;  // More would leave the cache.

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
  if (bytes_.size() > start)
    sends_.push_back({&writer, *descriptor, {start, bytes_.size() - start}});
  if (sends_.size() == kMaxSends || bytes_.size() >= kEnoughBytes) submit();
  return true;
}

void SendRing::submit() {
  const bool uses_ring = sends_.size() > 1;  // A single send is cheaper as a plain call.
  if (uses_ring) {
    encrypt();
    submit_to_ring();
  }
  // A plain write also finds out why a send has failed, and replaces one that the ring has refused.
  for (const auto& [writer, descriptor, gathered, offered, sent] : sends_) {
    const std::size_t taken =
        uses_ring ? writer->sink().on_sent_directly(bytes_in(offered), sent) : 0;
    if (taken < gathered.size) writer->write_rest(bytes_in(gathered).substr(taken));
  }
  sends_.clear();
  bytes_.clear();
}

void SendRing::encrypt() {
  for (Send& send : sends_) {
    const std::string_view gathered = bytes_in(send.gathered);
    const std::string_view offered = send.writer->sink().encrypt(gathered);
    if (offered.data() == gathered.data()) continue;
    send.offered = {bytes_.size(), offered.size()};
    bytes_ += offered;
  }
}

void SendRing::submit_to_ring() {
  for (Send& send : sends_) {
    io_uring_sqe* entry = io_uring_get_sqe(ring_.get());
    io_uring_prep_send(entry, send.descriptor, &bytes_[send.offered.start], send.offered.size,
                       MSG_DONTWAIT | MSG_NOSIGNAL);
    io_uring_sqe_set_data(entry, &send);
  }

  const auto made = static_cast<std::size_t>(std::max(io_uring_submit(ring_.get()), 0));
  for (std::size_t left = made; left > 0;) {
    io_uring_cqe* completion = nullptr;
    if (io_uring_wait_cqe(ring_.get(), &completion) != 0) continue;  // A signal.
    static_cast<Send*>(io_uring_cqe_get_data(completion))->sent =
        static_cast<std::size_t>(std::max(completion->res, 0));
    io_uring_cqe_seen(ring_.get(), completion);
    --left;
  }

  // The refused entries must not go out with the next call, and cannot be withdrawn. So the ring is
  // closed for good.
  if (made < sends_.size()) io_uring_queue_exit(std::exchange(ring_, nullptr).get());
}

}  // namespace gyre
