#include "server/hub/fanout_backlog.hpp"

#include <algorithm>

namespace gyre {

FanoutBacklog::~FanoutBacklog() {
  remove_runs(runs_.size());
  subtract_sizes(ungrouped_);
  --context_.backlogs;
}

void FanoutBacklog::add(std::span<const SharedParcel> parcels) {
  for (const SharedParcel& parcel : parcels) {
    if (context_.backlog_memory.add(parcel->bytes)) context_.loop.pause_publishers();
    if (unsent_.add(as_delivery(parcel).wire_bytes())) context_.congested.add(channel_);
    ungrouped_.push_back(parcel);
  }
}

void FanoutBacklog::group_into_runs() {
  for (std::span<const SharedParcel> rest = ungrouped_; !rest.empty();) {
    const std::size_t length = DeliveryRun{rest, context_.run_limits}.parcels().size();
    runs_.emplace_back(rest.first(length), context_.run_limits);
    rest = rest.subspan(length);
  }
  ungrouped_.clear();
}

std::size_t FanoutBacklog::runs_to_reach(std::size_t bytes) const {
  std::size_t count = 0;
  for (std::size_t sum = 0; count < runs_.size() && sum < bytes; ++count) {
    sum += std::min(runs_[count].run.wire_bytes(), Packet::kMaxMergedBytes);
  }
  return count;
}

void FanoutBacklog::remove_runs(std::size_t count) {
  for (; count > 0; --count) {
    record_fan_out(runs_.front().run, runs_.front().since_start);
    subtract_sizes(runs_.front().parcels);
    runs_.pop_front();
  }
  if (unsent_.is_too_high()) context_.congested.release_one(channel_);
}

void FanoutBacklog::subtract_sizes(std::span<const SharedParcel> parcels) {
  for (const SharedParcel& parcel : parcels) {
    if (context_.backlog_memory.remove(parcel->bytes)) context_.loop.resume_publishers();
    if (unsent_.remove(as_delivery(parcel).wire_bytes())) context_.congested.remove(channel_);
  }
}

}  // namespace gyre
