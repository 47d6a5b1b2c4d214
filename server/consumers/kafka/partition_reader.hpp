#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "server/consumers/consumer.hpp"
#include "server/consumers/kafka/client.hpp"
#include "server/consumers/kafka/event_queue.hpp"
#include "server/consumers/kafka/read_position.hpp"

namespace gyre::consumers::kafka {

/// Runs the records of one assigned partition in order, and stores the offset after those that are
/// finished. It holds one batch; the rest wait in librdkafka's queue for the partition.
///
/// Threads: the consumer's loop. Ownership: borrows `consumer` and `client`.
class PartitionReader {
 public:
  /// A batch ends with the record that takes it past this size.
  static constexpr std::size_t kMaxBatchBytes = std::size_t{1} << 20;

  /// It starts at once.
  PartitionReader(Consumer& consumer, Client& client, PartitionId id, OwnedQueue queue,
                  ReadPosition position);

  /// Completes when the attempt that is under way has ended. Call it once, and return to the loop
  /// before destroying the reader.
  Async<> stop();

  /// The offset of the oldest record that it has taken and not finished, if there is one.
  std::optional<std::int64_t> unfinished_offset() const {
    return batch_offsets_.empty() ? std::nullopt : std::optional{batch_offsets_.front()};
  }
  /// Whether a fetch has failed within the last few seconds.
  bool is_failing() const { return consumer_.loop().now() < failing_until_; }

  /// librdkafka's periodic commit sends only an offset above the last one, which is wrong once the
  /// partition has started again. This commits in that case. Do not call it during a rebalance.
  void commit_if_behind(std::int64_t committed_offset);

  /// See ReadPosition.
  const ReadPosition& position() const { return position_; }
  std::optional<std::int64_t> begin_check() { return position_.begin_check(); }
  void end_check(std::int64_t offset) { seek(position_.end_check(offset)); }

 private:
  Async<> consume();
  void take_batch();
  void on_record(const rd_kafka_message_t& record);
  Message message_of(const rd_kafka_message_t& record) const;
  void on_fetch_error(rd_kafka_event_t* event);
  void on_queue_empty();
  void seek(std::optional<std::int64_t> offset);
  Async<> run_batch();

  Consumer& consumer_;
  const config::KafkaConsumer& config_;
  Client& client_;
  const PartitionId id_;
  const std::string label_;

  // These two are parallel, and hold the records that are not finished.
  std::vector<Message> batch_;
  std::vector<std::int64_t> batch_offsets_;
  std::optional<std::int64_t> stored_offset_;  // The one after the last finished record.
  bool has_gone_back_ = false;

  ReadPosition position_;
  // What has been taken since the queue was last empty, or since the last seek.
  std::size_t records_in_a_row_ = 0;
  std::size_t bytes_in_a_row_ = 0;

  TimePoint failing_until_;
  bool stopping_ = false;

  EventQueue queue_;
  Alarm retry_alarm_{consumer_.loop()};
  Async<> consuming_;
};

}  // namespace gyre::consumers::kafka
