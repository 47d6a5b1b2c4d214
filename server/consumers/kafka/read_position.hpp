#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace gyre::consumers::kafka {

/// Where a partition has been read up to, and whether it is still the same partition.
///
/// librdkafka 2.0 does not know a topic's id. If the topic is deleted, created again and filled up
/// to the reader's offset between two fetches, it goes on from there and skips the earlier records.
/// So the broker is asked from time to time for the first record that is newer than those read. If
/// that is not after them, one of them is fetched again and compared.
///
/// It does no I/O. A method that returns an offset asks the caller to seek there.
class ReadPosition {
 public:
  /// A comparison is given up after this many checks, since its record may no longer exist.
  static constexpr int kMaxChecksWhileComparing = 3;

  struct Record {
    std::int64_t offset = 0;
    std::int64_t timestamp = 0;
    std::string identity;
  };

  enum class Action {
    run,
    skip,
    resume,   ///< Skip it, and seek to next_offset().
    restart,  ///< Skip it, and seek to the partition's start.
  };

  [[nodiscard]] Action on_record(Record record);

  /// The offset after the last record to run. It requires that there has been one.
  std::int64_t next_offset() const { return last_->offset + 1; }

  /// Returns the timestamp to look up, unless no record has been read.
  std::optional<std::int64_t> begin_check();
  /// `offset` is that of the first record with that timestamp or a later one, or else negative.
  [[nodiscard]] std::optional<std::int64_t> end_check(std::int64_t offset);

  /// Starts a comparison without a check. Call it when the topic has been reported missing.
  [[nodiscard]] std::optional<std::int64_t> compare();
  /// Ends a comparison whose seek no longer applies, as when the partition is assigned again.
  void cancel_comparison() { checks_while_comparing_.reset(); }

 private:
  // The timestamp of each of these is the newest of all the records up to it.
  std::optional<Record> last_;
  std::optional<Record> last_before_check_;
  std::optional<Record> checked_;  // The last one that is known to be of the same partition.

  std::optional<int> checks_while_comparing_;  // Set during a comparison.
  std::int64_t suspect_offset_ = -1;
  // A record that is newer than later ones only because its producer's clock was ahead.
  std::int64_t harmless_offset_ = -1;
};

}  // namespace gyre::consumers::kafka
