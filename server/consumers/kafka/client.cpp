#include "server/consumers/kafka/client.hpp"

#include <syslog.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <future>
#include <optional>
#include <span>
#include <thread>
#include <utility>

#include <openssl/x509v3.h>

#include "server/consumers/kafka/properties.hpp"
#include "server/consumers/memory_file.hpp"
#include "server/runtime/log_throttle.hpp"

namespace gyre::consumers::kafka {

/// What librdkafka's callbacks need. It is a copy, since they may outlive the configuration.
struct CallbackContext {
  std::string consumer;
  std::string server_name;
};

namespace {

using namespace std::chrono_literals;

using ErrorText = std::array<char, 512>;
using OwnedError = Owned<rd_kafka_error_t, rd_kafka_error_destroy>;
using PartitionList = Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;
using Metadata = Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy>;

void on_log(const rd_kafka_t* kafka, int level, const char* facility, const char* text) {
  const auto& context = *static_cast<const CallbackContext*>(rd_kafka_opaque(kafka));
  // A connection's failure also arrives as an error event, if it matters.
  if (level <= LOG_WARNING && std::string_view{facility} != "FAIL") {
    return log_problem(context.consumer, text);
  }
  log::debug("the Kafka client reports", {{"consumer", context.consumer}, {"text", text}});
}

// It is called for each certificate of the chain, with the result of OpenSSL's own checks.
int verify_server_name(rd_kafka_t* /*kafka*/, const char* /*broker*/, std::int32_t /*broker_id*/,
                       int* x509_error, int depth, const char* der, std::size_t size, char* problem,
                       std::size_t problem_size, void* opaque) {
  if (*x509_error == X509_V_OK && depth == 0) {
    const char* name = static_cast<const CallbackContext*>(opaque)->server_name.c_str();
    const auto* bytes = reinterpret_cast<const unsigned char*>(der);
    const Owned<X509, X509_free> certificate{d2i_X509(nullptr, &bytes, static_cast<long>(size))};
    const bool matches =
        certificate && (X509_check_ip_asc(certificate.get(), name, 0) == 1 ||
                        X509_check_host(certificate.get(), name, 0,
                                        X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS, nullptr) == 1);
    if (!matches) *x509_error = X509_V_ERR_HOSTNAME_MISMATCH;
  }
  std::snprintf(problem, problem_size, "%s", X509_verify_cert_error_string(*x509_error));
  return *x509_error == X509_V_OK ? 1 : 0;
}

void add_to(rd_kafka_topic_partition_list_t& list, const PartitionId& partition,
            std::int64_t offset) {
  rd_kafka_topic_partition_list_add(&list, partition.topic.c_str(), partition.number)->offset =
      offset;
}

PartitionList list_of(const PartitionId& partition, std::int64_t offset) {
  PartitionList list{rd_kafka_topic_partition_list_new(1)};
  add_to(*list, partition, offset);
  return list;
}

int whole_milliseconds(Duration timeout) {
  return static_cast<int>(std::min<Duration>(timeout, 1h) / 1ms);
}

// Asks about `topic` or, if that is null, only about the brokers. Returns null without an answer.
Metadata ask_metadata(rd_kafka_t* kafka, rd_kafka_topic_t* topic, Duration timeout) {
  const rd_kafka_metadata_t* metadata = nullptr;
  rd_kafka_metadata(kafka, 0, topic, &metadata, whole_milliseconds(timeout));
  return Metadata{metadata};
}

}  // namespace

std::string to_string(const PartitionId& partition) {
  return "topic " + partition.topic + ", partition " + std::to_string(partition.number);
}

void log_problem(std::string_view consumer, std::string_view problem) {
  // It is never destroyed, since a client that has not closed in time may log during the exit.
  static auto& lines = *new log::Throttled{"the Kafka client reports a problem"};
  lines.write(log::Level::warn, consumer, {{"consumer", consumer}, {"error", problem}});
}

struct Client::Handle {
  CallbackContext context;
  Owned<rd_kafka_t, rd_kafka_destroy> kafka;  // Destroying it closes the consumer first.
  bool awaits_first_assignment = false;
};

Client::Client(const config::Consumer& config) : config_{config} {}

Client::~Client() { close(); }

SourceResult<> Client::open() {
  if (abandoned_handles_ >= kMaxAbandonedHandles) {
    return SourceError{
        "the group has refused this member too often, and librdkafka before 2.3.0 cannot free "
        "such a member; see the earlier errors, and restart the node"};
  }
  const config::Tls& tls = config_.kafka.tls;
  auto handle = std::make_unique<Handle>();
  handle->context = {config_.name, tls.server_name};
  Properties properties = properties_of(config_.kafka);

  // From text, librdkafka 2.0 takes only the first certificate. From a file it takes the chain.
  std::optional<MemoryFile> chain;
  if (tls.enabled && !tls.cert_pem.empty()) {
    if (!chain.emplace(tls.cert_pem).is_written())
      return SourceError{"tls.cert_pem cannot be copied to a file in memory"};
    properties.emplace_back("ssl.certificate.location", chain->path());
  }

  Owned<rd_kafka_conf_t, rd_kafka_conf_destroy> settings{rd_kafka_conf_new()};
  for (const auto& [name, value] : properties) {
    // librdkafka's own message would quote the value, which may be a secret.
    if (rd_kafka_conf_set(settings.get(), name, value.c_str(), nullptr, 0) != RD_KAFKA_CONF_OK) {
      return SourceError{std::string{"librdkafka refuses the value for its "} + name};
    }
  }
  rd_kafka_conf_set_opaque(settings.get(), &handle->context);
  rd_kafka_conf_set_log_cb(settings.get(), on_log);
  rd_kafka_conf_set_events(settings.get(),
                           RD_KAFKA_EVENT_REBALANCE | RD_KAFKA_EVENT_ERROR | RD_KAFKA_EVENT_STATS);
  if (tls.enabled && !tls.insecure_skip_verify && !tls.server_name.empty() &&
      rd_kafka_conf_set_ssl_cert_verify_cb(settings.get(), verify_server_name) !=
          RD_KAFKA_CONF_OK) {
    return SourceError{"this librdkafka cannot verify tls.server_name"};
  }

  ErrorText error{};
  handle->kafka.reset(rd_kafka_new(RD_KAFKA_CONSUMER, settings.get(), error.data(), error.size()));
  if (!handle->kafka) return SourceError{error.data()};
  [[maybe_unused]] const auto* owned_by_librdkafka = settings.release();
  rd_kafka_poll_set_consumer(handle->kafka.get());
  handle_ = std::move(handle);
  return Done{};
}

// rd_kafka_destroy() takes no deadline, and waits up to the session timeout for a coordinator that
// is down. So it gets a thread that can be left behind.
void Client::close() {
  if (!handle_) return;
  // Before 2.3.0, destroying a member that has joined and has had no assignment aborts. So it is
  // only closed, and its threads and memory are left behind.
  const bool abandons = handle_->awaits_first_assignment && rd_kafka_version() < 0x02030000;
  if (abandons) ++abandoned_handles_;
  std::packaged_task<void()> destroy{[handle = std::move(handle_), abandons]() mutable {
    if (abandons) rd_kafka_consumer_close(handle.release()->kafka.get());
    handle.reset();
  }};
  const std::future<void> destroyed = destroy.get_future();
  std::thread thread{std::move(destroy)};
  if (destroyed.wait_for(kCloseTimeout) == std::future_status::ready) return thread.join();
  thread.detach();
  log::warn("Kafka has not confirmed the last commit, so some records may be read again",
            {{"consumer", config_.name}});
}

bool Client::reaches_broker(Duration timeout) {
  return ask_metadata(handle_->kafka.get(), nullptr, timeout) != nullptr;
}

bool Client::may_see_topics() {
  return std::ranges::all_of(config_.kafka.topics, [this](const std::string& name) {
    const Owned<rd_kafka_topic_t, rd_kafka_topic_destroy> topic{
        rd_kafka_topic_new(handle_->kafka.get(), name.c_str(), nullptr)};
    const Metadata answer = ask_metadata(handle_->kafka.get(), topic.get(), 1s);
    return answer && answer->topic_cnt == 1 &&
           answer->topics->err != RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
  });
}

ByPartition Client::offsets_at(const ByPartition& timestamps) {
  const PartitionList list{rd_kafka_topic_partition_list_new(static_cast<int>(timestamps.size()))};
  for (const auto& [partition, timestamp] : timestamps) add_to(*list, partition, timestamp);
  // The broker first answers the fetch that is under way.
  const int timeout = whole_milliseconds(std::min<Duration>(config_.kafka.fetch_max_wait + 1s, 5s));
  ByPartition offsets;
  if (rd_kafka_offsets_for_times(handle_->kafka.get(), list.get(), timeout) !=
      RD_KAFKA_RESP_ERR_NO_ERROR) {
    return offsets;
  }
  for (const auto& item : std::span{list->elems, static_cast<std::size_t>(list->cnt)}) {
    if (item.err == RD_KAFKA_RESP_ERR_NO_ERROR) offsets[{item.topic, item.partition}] = item.offset;
  }
  return offsets;
}

SourceResult<> Client::apply_rebalance(rd_kafka_event_t* event) {
  const bool assigns = rd_kafka_event_error(event) == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
  if (assigns) handle_->awaits_first_assignment = false;
  const auto apply = assigns ? rd_kafka_incremental_assign : rd_kafka_incremental_unassign;
  const OwnedError error{apply(handle_->kafka.get(), rd_kafka_event_topic_partition_list(event))};
  if (error) return SourceError{rd_kafka_error_string(error.get())};
  return Done{};
}

SourceResult<> Client::subscribe() {
  const PartitionList topics{rd_kafka_topic_partition_list_new(1)};
  for (const std::string& topic : config_.kafka.topics) {
    // librdkafka refuses a list that has a name twice.
    if (rd_kafka_topic_partition_list_find(topics.get(), topic.c_str(), RD_KAFKA_PARTITION_UA)) {
      continue;
    }
    rd_kafka_topic_partition_list_add(topics.get(), topic.c_str(), RD_KAFKA_PARTITION_UA);
  }
  const rd_kafka_resp_err_t error = rd_kafka_subscribe(handle_->kafka.get(), topics.get());
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) return SourceError{rd_kafka_err2str(error)};
  handle_->awaits_first_assignment = true;
  return Done{};
}

OwnedQueue Client::event_queue() {
  return OwnedQueue{rd_kafka_queue_get_consumer(handle_->kafka.get())};
}

OwnedQueue Client::partition_queue(const PartitionId& partition) {
  OwnedQueue queue{rd_kafka_queue_get_partition(handle_->kafka.get(), partition.topic.c_str(),
                                                partition.number)};
  if (queue) rd_kafka_queue_forward(queue.get(), nullptr);
  return queue;
}

bool Client::has_lost_assignment() { return rd_kafka_assignment_lost(handle_->kafka.get()) != 0; }

// These three fail only for a partition that is no longer assigned, where they have no purpose.

void Client::store(const PartitionId& partition, std::int64_t offset) {
  rd_kafka_offsets_store(handle_->kafka.get(), list_of(partition, offset).get());
}

void Client::commit(const PartitionId& partition, std::int64_t offset) {
  constexpr int kAsynchronously = 1;
  rd_kafka_commit(handle_->kafka.get(), list_of(partition, offset).get(), kAsynchronously);
}

// Even without waiting, librdkafka marks the fetched records as outdated before it returns.
void Client::seek(const PartitionId& partition, std::int64_t offset) {
  constexpr int kWithoutWaiting = 0;
  const OwnedError ignored{rd_kafka_seek_partitions(
      handle_->kafka.get(), list_of(partition, offset).get(), kWithoutWaiting)};
}

}  // namespace gyre::consumers::kafka
