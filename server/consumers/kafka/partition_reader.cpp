#include "server/consumers/kafka/partition_reader.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

#include "server/consumers/kafka/properties.hpp"
#include "server/runtime/log.hpp"

namespace gyre::consumers::kafka {
namespace {

// Longer than the second between two fetches of a refused topic.
constexpr std::chrono::seconds kFailingPeriod{3};

std::string text_of(const void* bytes, std::size_t size) {
  return bytes == nullptr ? std::string{} : std::string{static_cast<const char*>(bytes), size};
}

Headers headers_of(const rd_kafka_message_t& record) {
  Headers headers;
  rd_kafka_headers_t* all = nullptr;
  if (rd_kafka_message_headers(&record, &all) != RD_KAFKA_RESP_ERR_NO_ERROR) return headers;
  const char* name = nullptr;
  const void* value = nullptr;
  std::size_t size = 0;
  while (rd_kafka_header_get_all(all, headers.size(), &name, &value, &size) ==
         RD_KAFKA_RESP_ERR_NO_ERROR) {
    headers.emplace_back(name, text_of(value, size));
  }
  return headers;
}

}  // namespace

PartitionReader::PartitionReader(Consumer& consumer, Client& client, PartitionId id,
                                 OwnedQueue queue, ReadPosition position)
    : consumer_{consumer},
      config_{consumer.config().kafka},
      client_{client},
      id_{std::move(id)},
      label_{to_string(id_)},
      position_{std::move(position)},
      queue_{consumer.loop(), std::move(queue)},
      consuming_{consume()} {}

Async<> PartitionReader::stop() {
  stopping_ = true;
  position_.cancel_comparison();
  queue_.wake();
  retry_alarm_.wake();
  co_await consuming_;
  co_return Done{};
}

Async<> PartitionReader::consume() {
  while (!stopping_) {
    co_await MaybeYield{consumer_.loop(), Work::api};
    if (stopping_) break;
    take_batch();
    if (batch_.empty()) {
      co_await queue_.wait();
    } else {
      co_await run_batch();
    }
  }
  co_return Done{};
}

// Records are taken one by one. The batch calls of librdkafka 2.0 lose records in a rebalance.
void PartitionReader::take_batch() {
  std::size_t bytes = 0;
  while (std::cmp_less(batch_.size(), config_.max_poll_records) && bytes < kMaxBatchBytes) {
    const Event event = queue_.take();
    if (!event) return on_queue_empty();
    if (const rd_kafka_message_t* record = rd_kafka_event_message_next(event.get())) {
      bytes += record->len;
      on_record(*record);
    } else if (rd_kafka_event_type(event.get()) == RD_KAFKA_EVENT_ERROR) {
      on_fetch_error(event.get());
    }
  }
}

void PartitionReader::on_record(const rd_kafka_message_t& record) {
  Message message = message_of(record);
  const std::int64_t timestamp = rd_kafka_message_timestamp(&record, nullptr);
  switch (position_.on_record({record.offset, timestamp, message.identity})) {
    case ReadPosition::Action::run:
      ++records_in_a_row_;
      bytes_in_a_row_ += record.len;
      batch_.push_back(std::move(message));
      return batch_offsets_.push_back(record.offset);
    case ReadPosition::Action::skip:
      return;
    case ReadPosition::Action::resume:
      return seek(position_.next_offset());
    case ReadPosition::Action::restart:
      log::warn("a Kafka partition has been replaced, and is read from its start",
                {{"consumer", consumer_.name()}, {"position", label_}});
      return seek(RD_KAFKA_OFFSET_BEGINNING);
  }
}

Message PartitionReader::message_of(const rd_kafka_message_t& record) const {
  Message message;
  message.body = text_of(record.payload, record.len);
  message.position = label_ + ", offset " + std::to_string(record.offset);
  Headers headers = headers_of(record);
  if (config_.publication_data_mode.enabled) {
    message.headers = std::move(headers);
  } else if (const auto method =
                 std::ranges::find(headers, config_.method_header, &Headers::value_type::first);
             method != headers.end()) {
    message.method = std::move(method->second);
  }
  // A topic that is created again has the same offsets.
  const std::string timestamp = std::to_string(rd_kafka_message_timestamp(&record, nullptr));
  message.identity = identity_of({message.position, timestamp, message.method, message.body});
  return message;
}

// librdkafka repeats the fetch by itself, after a pause for this partition alone.
void PartitionReader::on_fetch_error(rd_kafka_event_t* event) {
  consumer_.count_error();
  log_problem(consumer_.name(), label_ + ": " + rd_kafka_event_error_string(event));
  failing_until_ = consumer_.loop().now() + kFailingPeriod;

  const rd_kafka_resp_err_t error = rd_kafka_event_error(event);
  if (error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
    // librdkafka retries a commit for a missing topic, which may then reach a new one.
    client_.store(id_, RD_KAFKA_OFFSET_INVALID);
    return seek(position_.compare());
  }
  // It reports a refusal only once after each seek, and is_failing() must show that it lasts.
  if (error != RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) return;
  const Owned<rd_kafka_topic_partition_t, rd_kafka_topic_partition_destroy> refused{
      rd_kafka_event_topic_partition(event)};
  if (refused && refused->offset >= 0) seek(refused->offset);
}

// Once the queue has been full, librdkafka looks at it again only after up to a second, which would
// limit the partition to one fetch a second. A seek to where it stands makes it fetch now.
void PartitionReader::on_queue_empty() {
  if (records_in_a_row_ >= max_queued_records(config_) || bytes_in_a_row_ >= kMaxQueuedBytes) {
    seek(position_.next_offset());
  }
  records_in_a_row_ = 0;
  bytes_in_a_row_ = 0;
}

void PartitionReader::seek(std::optional<std::int64_t> offset) {
  if (!offset) return;
  client_.seek(id_, *offset);
  records_in_a_row_ = 0;
  bytes_in_a_row_ = 0;
}

void PartitionReader::commit_if_behind(std::int64_t committed_offset) {
  const bool has_gone_back = std::exchange(has_gone_back_, false);
  if (stored_offset_ && (has_gone_back || *stored_offset_ < committed_offset)) {
    client_.commit(id_, *stored_offset_);
  }
}

Async<> PartitionReader::run_batch() {
  for (std::size_t failures = 0; !batch_.empty() && !stopping_;) {
    const std::size_t finished = co_await consumer_.run(batch_);
    if (finished > 0) {
      has_gone_back_ |= batch_offsets_.front() < stored_offset_;
      stored_offset_ = batch_offsets_[finished - 1] + 1;
      client_.store(id_, *stored_offset_);
      const auto count = static_cast<std::ptrdiff_t>(finished);
      batch_.erase(batch_.begin(), batch_.begin() + count);
      batch_offsets_.erase(batch_offsets_.begin(), batch_offsets_.begin() + count);
      failures = 0;
    }
    if (!batch_.empty() && !stopping_) {
      co_await retry_alarm_.sleep_until(consumer_.loop().now() + backoff(++failures));
    }
  }
  co_return Done{};
}

}  // namespace gyre::consumers::kafka
