#include "server/cli/gap_detector.hpp"

#include <utility>

namespace gyre::cli {

void GapDetector::resume(proto::SubscribeRequest& request) const {
  if (!recoverable_ || !offset_) return;
  request.recover = true;
  request.offset = *offset_;
  request.epoch = epoch_;
}

GapDetector::Gap GapDetector::on_subscribed(const proto::SubscribeResult& result) {
  const bool resuming = std::exchange(recoverable_, result.recoverable) && offset_;
  epoch_ = result.epoch;
  if (resuming && result.recovered) return std::nullopt;

  // A cache's latest publication may come with a first subscription, from any offset.
  const bool at_top = (result.positioned || result.recoverable) && result.publications.empty();
  offset_ = at_top ? std::optional{result.offset} : std::nullopt;
  return resuming ? Gap{"the channel's history does not reach back to the interruption"} : Gap{};
}

GapDetector::Gap GapDetector::on_publication(const proto::Publication& publication) {
  if (publication.offset == 0) {
    saw_unstored_ = true;
    return std::nullopt;
  }
  if (!publication.epoch.empty()) epoch_ = publication.epoch;
  const std::optional<std::uint64_t> last = std::exchange(offset_, publication.offset);
  if (!last || publication.offset == *last + 1) return std::nullopt;
  return "offset " + std::to_string(publication.offset) + " came after " + std::to_string(*last);
}

GapDetector::Gap GapDetector::on_interrupted() {
  if (!recoverable_) return "the subscription has no recovery";
  return saw_unstored_ ? Gap{"some of the channel's publications bypass its history"} : Gap{};
}

}  // namespace gyre::cli
