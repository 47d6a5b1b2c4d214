#include "server/consumers/kafka/properties.hpp"

#include <algorithm>
#include <cstdint>

#include "util/strings.hpp"

namespace gyre::consumers::kafka {
namespace {

using namespace std::chrono_literals;

// Each clamp in this file is to the range that librdkafka accepts.
std::string milliseconds_between(Duration value, Duration least, Duration most) {
  using std::chrono::milliseconds;
  return std::to_string(std::chrono::ceil<milliseconds>(std::clamp(value, least, most)).count());
}

const char* name_of(config::SaslMechanism mechanism) {
  if (mechanism == config::SaslMechanism::scram_sha_256) return "SCRAM-SHA-256";
  if (mechanism == config::SaslMechanism::scram_sha_512) return "SCRAM-SHA-512";
  return "PLAIN";
}

void add_security(Properties& out, const config::KafkaConsumer& config) {
  const config::Tls& tls = config.tls;
  const bool has_sasl = config.sasl_mechanism != config::SaslMechanism::none;
  out.emplace_back("security.protocol",
                   std::string{has_sasl ? "sasl_" : ""} + (tls.enabled ? "ssl" : "plaintext"));
  if (has_sasl) {
    out.emplace_back("sasl.mechanism", name_of(config.sasl_mechanism));
    out.emplace_back("sasl.username", config.sasl_user);
    out.emplace_back("sasl.password", config.sasl_password);
  }
  if (!tls.enabled) return;

  if (!tls.server_ca_pem.empty()) out.emplace_back("ssl.ca.pem", tls.server_ca_pem);
  if (!tls.key_pem.empty()) out.emplace_back("ssl.key.pem", tls.key_pem);
  out.emplace_back("enable.ssl.certificate.verification",
                   tls.insecure_skip_verify ? "false" : "true");
  // librdkafka can only compare with the broker's host. Client checks a `server_name` itself.
  const bool checks_host = !tls.insecure_skip_verify && tls.server_name.empty();
  out.emplace_back("ssl.endpoint.identification.algorithm", checks_host ? "https" : "none");
}

}  // namespace

std::size_t max_queued_records(const config::KafkaConsumer& config) {
  return static_cast<std::size_t>(
      std::clamp<std::int64_t>(config.partition_queue_max_size, 1, 10'000'000));
}

Duration dial_timeout(const config::KafkaConsumer& config) {
  return std::max<Duration>(config.dial_timeout, config.tls.enabled ? 10s : 1s);
}

Properties properties_of(const config::KafkaConsumer& config) {
  const auto fetch_bytes = std::clamp<std::int64_t>(config.fetch_max_bytes, 1000, 1'000'000'000);
  Properties properties{
      {"bootstrap.servers", join(config.brokers, ",")},
      {"client.id", "centrifugo"},
      {"socket.connection.setup.timeout.ms", milliseconds_between(dial_timeout(config), 1s, 1h)},
      {"socket.timeout.ms", milliseconds_between(config.fetch_max_wait + 20s, 20s, 5min)},
      {"socket.keepalive.enable", "true"},
      {"socket.nagle.disable", "true"},
      {"reconnect.backoff.max.ms", "5000"},
      {"statistics.interval.ms", "1000"},
      // Only this refresh finds a topic or a partition that is created later.
      {"topic.metadata.refresh.interval.ms", "5000"},

      {"group.id", config.consumer_group},
      {"partition.assignment.strategy", "cooperative-sticky"},
      {"session.timeout.ms", milliseconds_between(config.session_timeout, 1ms, 60s)},
      {"heartbeat.interval.ms", milliseconds_between(config.session_timeout / 10, 1ms, 3s)},
      {"max.poll.interval.ms", "60000"},  // This is also the rebalance timeout.

      // librdkafka commits the offsets that PartitionReader has stored. It skips the periodic
      // commit during a rebalance, where one would cost this member its partitions.
      {"enable.auto.offset.store", "false"},
      {"enable.auto.commit", "true"},
      {"auto.commit.interval.ms", "5000"},
      {"auto.offset.reset", "earliest"},

      {"isolation.level", config.fetch_read_uncommitted ? "read_uncommitted" : "read_committed"},
      {"fetch.wait.max.ms", milliseconds_between(config.fetch_max_wait, 1ms, 4min)},
      {"fetch.max.bytes", std::to_string(fetch_bytes)},
      // It must not exceed fetch.max.bytes. A larger record is fetched all the same.
      {"message.max.bytes", std::to_string(std::min<std::int64_t>(fetch_bytes, 1'000'000))},
      // For a refused topic, librdkafka waits a second instead.
      {"fetch.error.backoff.ms", "100"},
      {"check.crcs", "true"},
      {"queued.min.messages", std::to_string(max_queued_records(config))},
      {"queued.max.messages.kbytes", std::to_string(kMaxQueuedBytes / 1024)},
  };
  if (!config.instance_id.empty()) properties.emplace_back("group.instance.id", config.instance_id);
  add_security(properties, config);
  return properties;
}

}  // namespace gyre::consumers::kafka
