#include "server/consumers/kafka/read_position.hpp"

#include <algorithm>
#include <utility>

namespace gyre::consumers::kafka {
namespace {

// A producer chooses the timestamp, and the broker reads a negative one as another question.
constexpr std::int64_t kMaxTimestamp = std::int64_t{1} << 62;

}  // namespace

ReadPosition::Action ReadPosition::on_record(Record record) {
  if (checks_while_comparing_ && record.offset >= checked_->offset) {
    if (record.offset == checked_->offset && record.identity != checked_->identity) {
      *this = {};
      return Action::restart;
    }
    checks_while_comparing_.reset();
    harmless_offset_ = suspect_offset_;
    checked_ = last_;
    return Action::resume;
  }
  // A rebalance makes librdkafka fetch again after the last record that it knows to be taken. So
  // the one that was being taken at that moment can come twice.
  if (last_ && record.identity == last_->identity) return Action::skip;
  // librdkafka has found the partition too short, and gone back to its start.
  if (last_ && record.offset <= last_->offset) *this = {};

  record.timestamp = std::clamp(record.timestamp, last_ ? last_->timestamp : 0, kMaxTimestamp);
  last_ = std::move(record);
  if (!checked_) checked_ = last_;
  return Action::run;
}

std::optional<std::int64_t> ReadPosition::begin_check() {
  last_before_check_ = last_;
  if (!checked_) return std::nullopt;
  return checked_->timestamp + 1;
}

std::optional<std::int64_t> ReadPosition::end_check(std::int64_t offset) {
  if (!last_before_check_) return std::nullopt;
  if (checks_while_comparing_) {
    if (++*checks_while_comparing_ < kMaxChecksWhileComparing) return std::nullopt;
    checks_while_comparing_.reset();
    return next_offset();
  }
  if (offset >= 0 && offset <= checked_->offset && offset != harmless_offset_) {
    suspect_offset_ = offset;
    return compare();
  }
  checked_ = last_before_check_;
  return std::nullopt;
}

std::optional<std::int64_t> ReadPosition::compare() {
  if (!checked_ || checks_while_comparing_) return std::nullopt;
  checks_while_comparing_ = 0;
  return checked_->offset;
}

}  // namespace gyre::consumers::kafka
