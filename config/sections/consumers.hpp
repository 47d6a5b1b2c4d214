#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "config/schema/types.hpp"
#include "config/sections/redis.hpp"
#include "config/sections/tls.hpp"

namespace gyre::config {

/// Only the first three can be enabled. The others are Centrifugo's, and are refused by name.
enum class ConsumerType {
  postgresql,
  kafka,
  redis_stream,
  nats_jetstream,
  google_pub_sub,
  aws_sqs,
  azure_service_bus,
  none,
};

/// In this mode a message's body is a publication's data, and these headers say the rest. For Redis
/// Streams they are fields.
struct PublicationDataMode {
  bool enabled = false;
  std::string channels = "centrifugo-channels";
  std::string idempotency_key = "centrifugo-idempotency-key";
  std::string delta = "centrifugo-delta";
  std::string version = "centrifugo-version";
  std::string version_epoch = "centrifugo-version-epoch";
  std::string tags_prefix = "centrifugo-tag-";
};

struct PostgresConsumer {
  std::string dsn;
  std::string outbox_table_name;  ///< A valid SQL name, which may have a schema and quotes.
  std::int64_t num_partitions = 1;
  std::int64_t partition_select_limit = 100;
  Duration partition_poll_interval = std::chrono::milliseconds{300};
  std::string partition_notification_channel;
  std::string partition_notification_dsn;
  bool use_try_lock = false;
  Tls tls;
};

enum class SaslMechanism { none, plain, scram_sha_256, scram_sha_512, aws_msk_iam };

struct KafkaConsumer {
  std::vector<std::string> brokers;
  std::vector<std::string> topics;
  std::string consumer_group;
  std::string method_header = "centrifugo-method";
  std::int64_t max_poll_records = 100;
  std::int64_t fetch_max_bytes = std::int64_t{50} << 20;
  Duration fetch_max_wait = std::chrono::milliseconds{500};
  bool fetch_read_uncommitted = false;
  std::int64_t partition_queue_max_size = 1000;  ///< With -1, fetching pauses after every take.
  Duration dial_timeout = std::chrono::seconds{3};
  Duration session_timeout = std::chrono::seconds{45};
  Tls tls;
  SaslMechanism sasl_mechanism = SaslMechanism::none;  ///< Never `aws_msk_iam` once validated.
  std::string sasl_user;
  std::string sasl_password;
  std::string assume_role_arn;  ///< Empty once validated.
  std::string instance_id;
  PublicationDataMode publication_data_mode;
};

/// Once an enabled consumer is loaded, `shards` has exactly one item.
struct RedisStreamConsumer : Redis {
  std::vector<std::string> streams;
  std::string consumer_group;
  std::string payload_value = "payload";
  std::string method_value = "method";
  std::int64_t num_workers = 1;
  Duration visibility_timeout = std::chrono::seconds{30};
  PublicationDataMode publication_data_mode;
};

/// Takes messages from a table or a queue, and runs them as calls of the server API.
struct Consumer {
  std::string name;
  bool enabled = false;
  ConsumerType type = ConsumerType::none;
  PostgresConsumer postgresql;
  KafkaConsumer kafka;
  RedisStreamConsumer redis_stream;

  /// Null unless the section of its type enables the mode.
  const PublicationDataMode* publication_data_mode() const;
};

void add_rows(const Rows& rows, Consumer& in);
/// `report` is the root's. The Redis keys of a `redis_stream` are checked with the other Redis
/// sections.
void validate(const std::vector<Consumer>& consumers, const SectionReport& report);

}  // namespace gyre::config
