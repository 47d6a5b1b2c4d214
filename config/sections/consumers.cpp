#include "config/sections/consumers.hpp"

#include <algorithm>
#include <set>
#include <string_view>

#include "config/schema/rows.hpp"
#include "config/schema/section_report.hpp"
#include "config/schema/text.hpp"
#include "config/sections/postgres_dsn.hpp"
#include "util/regex.hpp"

namespace gyre::config {
namespace {

constexpr std::int64_t kMillisecondNs = Duration{std::chrono::milliseconds{1}}.count();

/// `noun` ends each key: it is `header` for Kafka and `value` for Redis.
void add_data_mode_rows(const Rows& rows, PublicationDataMode& in, const std::string& noun) {
  OPTION(enabled, "A message's body is the data of a publication, and not a command.");
  rows.add("channels_" + noun, &in.channels, "This one lists the channels, separated by commas.");
  rows.add("idempotency_key_" + noun, &in.idempotency_key, "This one is the `idempotency_key`.");
  rows.add("delta_" + noun, &in.delta, "This one is `delta`, as `true` or `false`.");
  rows.add("version_" + noun, &in.version, "This one is the `version`.");
  rows.add("version_epoch_" + noun, &in.version_epoch, "This one is the `version_epoch`.");
  rows.add("tags_" + noun + "_prefix", &in.tags_prefix,
           "Each one whose name starts with this is a tag, named by the rest.");
}

void add_postgres_rows(const Rows& rows, PostgresConsumer& in) {
  OPTION(dsn, "Names the database, as a `postgresql://` URL or as `key=value` pairs.")
      .secret(Secret::opaque);
  OPTION(outbox_table_name, "Names the table as SQL does, so `app.outbox` and `\"Outbox\"` work.");
  OPTION(num_partitions, "Partitions from 0 to one below this are read, side by side.", {1, 4096});
  OPTION(partition_select_limit, "One transaction takes at most this many rows.", {1, 100'000});
  OPTION(partition_poll_interval, "A partition with no rows left is read again after this long.",
         kPositiveTime);
  OPTION(partition_notification_channel,
         "A `NOTIFY` on this channel, with a partition's number, has that partition read at once.");
  OPTION(partition_notification_dsn,
         "Gyre listens for notifications here, to bypass a transaction pooler. `tls` does not "
         "apply to it.")
      .secret(Secret::opaque);
  OPTION(use_try_lock,
         "While another node works on a partition, Gyre asks for it again only after "
         "`partition_poll_interval` or a notification.");
  add_engine_tls_rows(rows.under("tls"), in.tls);
}

void add_kafka_rows(const Rows& rows, KafkaConsumer& in) {
  using enum SaslMechanism;
  OPTION(brokers, "Lists some of the brokers, as `host:port`. The default port is 9092.");
  OPTION(topics, "Lists the topics, which need not exist yet.");
  OPTION(consumer_group, "The nodes share the partitions as members of this group.");
  OPTION(method_header, "If a record has this header, its value is that method's request.");
  OPTION(max_poll_records, "At most this many records are taken at a time.", {1, 100'000});
  OPTION(fetch_max_bytes, "Limits the bytes of one fetch.", kMessageBytes);
  OPTION(fetch_max_wait, "A broker may wait this long for records before it answers a fetch.",
         {1, 300'000 * kMillisecondNs});
  OPTION(fetch_read_uncommitted, "Also reads the records of open and aborted transactions.");
  OPTION(partition_queue_max_size,
         "Fetching of a partition pauses when this many of its records wait. With -1 it pauses "
         "whenever any do.",
         {-1, kMaxCount});
  OPTION(dial_timeout, "Connecting to a broker may take this long.", {1, kHour});
  OPTION(session_timeout, "A node that has been silent for this long loses its partitions.",
         {1000 * kMillisecondNs, 60'000 * kMillisecondNs});
  rows.add("sasl_mechanism",
           choice(&in.sasl_mechanism, {{"", none},
                                       {"plain", plain},
                                       {"scram-sha-256", scram_sha_256},
                                       {"scram-sha-512", scram_sha_512},
                                       {"aws-msk-iam", aws_msk_iam}}),
           "Gyre signs in by this mechanism. It refuses the last.");
  OPTION(sasl_user, "Gyre signs in as this user.");
  OPTION(sasl_password, "Gyre signs in with this password.").secret(Secret::remote_password);
  OPTION(assume_role_arn, "It belongs to `aws-msk-iam`, and must be empty.");
  OPTION(instance_id,
         "Makes the node a static member, whose restart causes no rebalance. Each node needs its "
         "own.");
  add_engine_tls_rows(rows.under("tls"), in.tls);
  add_data_mode_rows(rows.under("publication_data_mode"), in.publication_data_mode, "header");
}

void add_redis_stream_rows(const Rows& rows, RedisStreamConsumer& in) {
  OPTION(streams, "Lists the keys of the streams.");
  OPTION(consumer_group, "The nodes share the entries as members of this group.");
  OPTION(payload_value, "This field of an entry holds the body.");
  OPTION(method_value, "If an entry has this field, the body is that method's request.");
  OPTION(num_workers, "This many entries of one stream may be in work at once.", {1, 100'000});
  OPTION(visibility_timeout, "An entry that has been pending for this long is taken over.",
         {kMillisecondNs, kCentury});
  add_data_mode_rows(rows.under("publication_data_mode"), in.publication_data_mode, "value");
  add_rows_without_prefix(rows, in);
}

void require_value(bool is_given, std::string_view name, const SectionReport& report) {
  if (!is_given) report.error(name, "is missing", "set it, or switch the consumer off");
}

void require_names(const std::vector<std::string>& names, std::string_view name,
                   const SectionReport& report) {
  require_value(!names.empty(), name, report);
  if (std::ranges::count(names, "") > 0) report.error(name, "has an empty item", "remove it");
}

void check_dsn(const std::string& dsn, std::string_view name, const SectionReport& report) {
  if (const auto parsed = parse_postgres_dsn(dsn); !parsed) {
    report.error(name, parsed.error().problem, parsed.error().remedy);
  }
}

void check_postgres_consumer(const PostgresConsumer& in, const SectionReport& report) {
  require_value(!in.dsn.empty(), "dsn", report);
  check_dsn(in.dsn, "dsn", report);
  check_dsn(in.partition_notification_dsn, "partition_notification_dsn", report);
  require_value(!in.outbox_table_name.empty(), "outbox_table_name", report);
  const std::string name = R"(([A-Za-z_[:^ascii:]][\w$[:^ascii:]]*|"([^"\x00]|"")+"))";
  if (!regex_matches('^' + name + R"((\.)" + name + "){0,2}$", in.outbox_table_name)) {
    report.error("outbox_table_name", "is not the name of a table",
                 "write it like outbox, app.outbox or \"Outbox\"");
  }
  // PostgreSQL's NAMEDATALEN. LISTEN would cut a longer name short, and pg_notify() refuses it.
  constexpr std::size_t kMaxChannelBytes = 63;
  const std::string& channel = in.partition_notification_channel;
  if (channel.size() > kMaxChannelBytes || channel.find('\0') != std::string::npos) {
    report.error("partition_notification_channel", "is not a name that PostgreSQL takes",
                 "use at most 63 bytes of text");
  }
  if (channel.empty() && !in.partition_notification_dsn.empty()) {
    report.warn("partition_notification_dsn", "is not used",
                "set partition_notification_channel, or remove it");
  }
  validate_dial_tls(in.tls, report.under("tls"));
}

void check_kafka_consumer(const KafkaConsumer& in, const SectionReport& report) {
  require_names(in.brokers, "brokers", report);
  require_names(in.topics, "topics", report);
  for (const std::string& topic : in.topics) {
    if (regex_matches(R"(^[-\w.]{1,249}$)", topic)) continue;
    report.error("topics", quote_if_short(topic) + " is not the name of a topic",
                 "use up to 249 ASCII letters, digits, hyphens, underscores or dots");
  }
  require_value(!in.consumer_group.empty(), "consumer_group", report);

  const std::string lacks_iam = "asks for AWS's IAM for Kafka, which Gyre does not have";
  if (!in.assume_role_arn.empty()) report.error("assume_role_arn", lacks_iam, "remove it");
  if (in.sasl_mechanism == SaslMechanism::aws_msk_iam) {
    report.error("sasl_mechanism", lacks_iam, "use scram-sha-512, or a client certificate");
  } else if (in.sasl_mechanism != SaslMechanism::none) {
    require_value(!in.sasl_user.empty(), "sasl_user", report);
    require_value(!in.sasl_password.empty(), "sasl_password", report);
  } else if (!in.sasl_user.empty() || !in.sasl_password.empty()) {
    report.warn("sasl_mechanism", "is not set, so sasl_user and sasl_password are not used",
                "set it, or remove them");
  }
  validate_dial_tls(in.tls, report.under("tls"));
}

void check_redis_stream_consumer(const RedisStreamConsumer& in, const SectionReport& report) {
  require_names(in.streams, "streams", report);
  require_value(!in.consumer_group.empty(), "consumer_group", report);
  report.require_not_empty("payload_value", in.payload_value);
  if (in.shards.size() > 1) {
    report.error("", "names several Redis shards", "give each its own consumer");
  }
}

void check_enabled_consumer(const Consumer& consumer, const SectionReport& report) {
  const auto refuse = [&](const std::string& source) {
    report.error("type", "asks for a consumer of " + source + ", which Gyre does not have",
                 "switch it off, or use postgresql, kafka or redis_stream");
  };
  switch (consumer.type) {
    case ConsumerType::postgresql:
      return check_postgres_consumer(consumer.postgresql, report.under("postgresql"));
    case ConsumerType::kafka:
      return check_kafka_consumer(consumer.kafka, report.under("kafka"));
    case ConsumerType::redis_stream:
      return check_redis_stream_consumer(consumer.redis_stream, report.under("redis_stream"));
    case ConsumerType::nats_jetstream:
      return refuse("NATS JetStream");
    case ConsumerType::google_pub_sub:
      return refuse("Google Cloud Pub/Sub");
    case ConsumerType::aws_sqs:
      return refuse("AWS SQS");
    case ConsumerType::azure_service_bus:
      return refuse("Azure Service Bus");
    case ConsumerType::none:
      return;
  }
}

}  // namespace

const PublicationDataMode* Consumer::publication_data_mode() const {
  const PublicationDataMode* mode = nullptr;
  if (type == ConsumerType::kafka) mode = &kafka.publication_data_mode;
  if (type == ConsumerType::redis_stream) mode = &redis_stream.publication_data_mode;
  return mode != nullptr && mode->enabled ? mode : nullptr;
}

void add_rows(const Rows& rows, Consumer& in) {
  using enum ConsumerType;
  OPTION(enabled, "Runs this consumer.");
  rows.add(
      "type",
      choice(&in.type, {{"postgresql", postgresql},
                        {"kafka", kafka},
                        {"redis_stream", redis_stream},
                        {"nats_jetstream", nats_jetstream},
                        {"google_pub_sub", google_pub_sub},
                        {"aws_sqs", aws_sqs},
                        {"azure_service_bus", azure_service_bus},
                        {"", none}}),
      "Chooses the source, and the section that applies. Only the first three can be enabled.");
  add_postgres_rows(rows.under("postgresql"), in.postgresql);
  add_kafka_rows(rows.under("kafka"), in.kafka);
  add_redis_stream_rows(rows.under("redis_stream"), in.redis_stream);
}

void validate(const std::vector<Consumer>& consumers, const SectionReport& report) {
  std::set<std::string_view> names;
  for (const Consumer& consumer : consumers) {
    const SectionReport item = report.item("consumers", consumer.name);
    if (!regex_matches(R"(^\w{2,}$)", consumer.name)) {
      item.error("name", consumer.name.empty() ? "is missing" : "is not a valid name",
                 "use two or more ASCII letters, digits or underscores");
    } else if (!names.insert(consumer.name).second) {
      item.error("name", "is taken by an earlier consumer", "rename or remove one");
    }
    if (consumer.type == ConsumerType::none) {
      item.error("type", "is missing", "choose postgresql, kafka or redis_stream");
    }
    if (consumer.enabled) {
      check_enabled_consumer(consumer, item);
    } else if (!item.is_set("enabled")) {
      item.warn("enabled", "is not set, so the consumer does not run",
                "set it to true, or to false if that is meant");
    }
  }
}

}  // namespace gyre::config
