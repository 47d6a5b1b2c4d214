#include "server/hub/push_batch.hpp"

#include <utility>

#include "server/metrics/series.hpp"

namespace gyre {

void PushBatch::add(Packet packet, bool is_publication) {
  if (is_publication && skips_publications()) {
    if (latest_) on_skip_(1);
    latest_ = std::move(packet);
  } else {
    bytes_ += packet.bytes().size();
    packets_.push_back(std::move(packet));
  }

  const std::int64_t items = std::ssize(packets_) + (latest_ ? 1 : 0);
  if (items == options_.batch_max_size || bytes_ > writer_.config().max_queue_bytes / 2) {
    flush();
  } else if (options_.batch_max_delay.count() > 0 && !due_.pending()) {
    loop_.schedule(due_, options_.batch_max_delay);
  }
}

void PushBatch::flush() {
  due_.cancel();
  if (latest_) {
    metrics::count_sent(transport_, metrics::Frame::push_publication, latest_.bytes().size());
    packets_.push_back(std::exchange(latest_, {}));
  }
  if (packets_.empty()) return;
  writer_.enqueue_many(packets_);
  packets_ = std::vector<Packet>{};
  bytes_ = 0;
}

}  // namespace gyre
