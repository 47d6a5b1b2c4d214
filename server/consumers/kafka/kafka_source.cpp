#include "server/consumers/kafka/kafka_source.hpp"

#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "server/consumers/kafka/partition_reader.hpp"
#include "server/consumers/kafka/statistics.hpp"
#include "server/net/tls_context.hpp"
#include "server/runtime/log.hpp"
#include "server/runtime/worker_thread.hpp"

namespace gyre::consumers::kafka {
namespace {

constexpr std::chrono::seconds kReopenDelay{5};
constexpr std::chrono::seconds kPositionCheckPause{1};
// The group is retried every second or so, and each attempt that fails is an error.
constexpr std::chrono::seconds kRecentErrorAge{5};
// A problem must last for this many reports, a second apart, so that a reconnect is no outage.
constexpr int kReportsUntilDown = 3;

constexpr int kFirstVersionWithCorrectScram = 0x02060100;

std::vector<PartitionId> partitions_in(rd_kafka_event_t* event) {
  const rd_kafka_topic_partition_list_t& list = *rd_kafka_event_topic_partition_list(event);
  std::vector<PartitionId> partitions;
  for (const auto& item : std::span{list.elems, static_cast<std::size_t>(list.cnt)}) {
    partitions.push_back({item.topic, item.partition});
  }
  return partitions;
}

// librdkafka's own consumer_lag is unknown until the first commit, and does not reach zero after a
// transaction, whose marker takes an offset.
std::uint64_t lag_of(const Statistics::Partition& partition, const PartitionReader& reader) {
  const std::int64_t position = reader.unfinished_offset().value_or(partition.untaken_offset);
  if (position < 0 || position > partition.end_offset) return 0;
  return static_cast<std::uint64_t>(partition.end_offset - position);
}

/// The loop takes the group's events and the partitions' records from librdkafka's queues. Every
/// call that may block runs on `worker_`.
class KafkaSource final : public Source {
 public:
  explicit KafkaSource(Consumer& consumer) : consumer_{consumer} {}

  Async<SourceResult<>> open() override {
    // This names a faulty key, and refuses the same certificates as for any other connection.
    if (config_.tls.enabled) {
      if (const auto tls = make_client_tls_context(config_.tls); !tls) {
        const auto& [key, problem, remedy] = tls.error();
        co_return SourceError{"tls." + key + ' ' + problem + "; " + remedy};
      }
    }
    const SourceResult<> opened = co_await open_client();
    if (!opened) co_return opened;

    const Duration timeout = 2 * config_.dial_timeout * std::ssize(config_.brokers);
    auto asking = worker_.run(loop_, [this, timeout] { return client_.reaches_broker(timeout); });
    const bool has_answered = co_await asking;
    if (!has_answered) co_return SourceError{explain_silence()};
    co_return Done{};
  }

  void start() override { serving_ = serve(); }

  Async<> stop() override {
    stopping_ = true;
    if (events_) events_->wake();
    reopen_alarm_.wake();
    co_await serving_;
    co_return Done{};
  }

 private:
  Async<SourceResult<>> open_client() {
    auto opening = worker_.run(loop_, [this] { return client_.open(); });
    const SourceResult<> opened = co_await opening;
    if (opened) events_.emplace(loop_, client_.event_queue());
    co_return opened;
  }

  Async<> close_client() {
    std::vector<PartitionId> all;
    all.reserve(readers_.size());
    for (const auto& [id, reader] : readers_) all.push_back(id);
    co_await stop_readers(all, /*are_lost=*/false);
    consumer_.set_lag(0);
    events_.reset();
    auto closing = worker_.run(loop_, [this] {
      client_.close();
      return Done{};
    });
    co_return co_await closing;
  }

  std::string explain_silence() {
    std::string cause = "no broker has answered within twice dial_timeout for each";
    while (const Event event = events_->take()) {
      const rd_kafka_resp_err_t error = rd_kafka_event_error(event.get());
      if (rd_kafka_event_type(event.get()) != RD_KAFKA_EVENT_ERROR ||
          error == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
        continue;
      }
      cause = rd_kafka_event_error_string(event.get());
      if (error != RD_KAFKA_RESP_ERR__AUTHENTICATION) continue;
      if (config_.sasl_mechanism != config::SaslMechanism::plain &&
          rd_kafka_version() < kFirstVersionWithCorrectScram) {
        cause.append("; note that SCRAM with Kafka 4 needs librdkafka 2.6.1, and this is ")
            .append(rd_kafka_version_str());
      }
      break;
    }
    return cause;
  }

  // librdkafka retries everything by itself, except after an error that it calls fatal.
  Async<> serve() {
    while (!stopping_) {
      SourceResult<> result = Done{};
      if (!events_) result = co_await open_client();
      if (result) result = co_await take_part_in_group();
      if (!result) {
        consumer_.count_error();
        consumer_.set_down(result.error().message);
      }
      co_await close_client();
      if (!stopping_) co_await reopen_alarm_.sleep_until(loop_.now() + kReopenDelay);
    }
    co_return Done{};
  }

  Async<SourceResult<>> take_part_in_group() {
    auto subscribing = worker_.run(loop_, [this] { return client_.subscribe(); });
    SourceResult<> result = co_await subscribing;
    while (result && !stopping_) {
      const Event event = events_->take();
      if (event) {
        result = co_await handle(event.get());
      } else {
        co_await events_->wait();
      }
    }
    co_return result;
  }

  Async<SourceResult<>> handle(rd_kafka_event_t* event) {
    switch (rd_kafka_event_type(event)) {
      case RD_KAFKA_EVENT_REBALANCE:
        co_return co_await rebalance(event);
      case RD_KAFKA_EVENT_ERROR:
        co_return on_error(event);
      case RD_KAFKA_EVENT_STATS:
        co_return co_await on_statistics(rd_kafka_event_stats(event));
      case RD_KAFKA_EVENT_FETCH:
        co_return SourceError{"librdkafka has delivered a record outside its partition's queue"};
      default:
        co_return Done{};
    }
  }

  // librdkafka commits a revoked partition's stored offset before the group hands it to another.
  Async<SourceResult<>> rebalance(rd_kafka_event_t* event) {
    const std::vector<PartitionId> partitions = partitions_in(event);
    if (rd_kafka_event_error(event) == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS) {
      for (const PartitionId& id : partitions) {
        OwnedQueue queue = client_.partition_queue(id);
        if (queue) readers_.try_emplace(id, consumer_, client_, id, std::move(queue), lost_[id]);
        lost_.erase(id);
      }
    } else {
      co_await stop_readers(partitions, client_.has_lost_assignment());
    }
    auto applying = worker_.run(loop_, [this, event] { return client_.apply_rebalance(event); });
    const SourceResult<> applied = co_await applying;
    if (applied && !partitions.empty()) {
      log::info("a consumer's Kafka partitions have changed",
                {{"consumer", consumer_.name()}, {"partitions", readers_.size()}});
    }
    co_return applied;
  }

  Async<> stop_readers(const std::vector<PartitionId>& partitions, bool are_lost) {
    std::vector<Async<>> stops;
    for (const PartitionId& id : partitions) {
      if (const auto found = readers_.find(id); found != readers_.end()) {
        stops.push_back(found->second.stop());
      }
    }
    for (Async<>& stopping : stops) co_await stopping;
    co_await after_mailbox(loop_);
    for (const PartitionId& id : partitions) {
      const auto reader = readers_.extract(id);
      if (!reader || !are_lost) continue;
      // The offset of a deleted topic must not be committed for a new one of the same name.
      client_.store(id, RD_KAFKA_OFFSET_INVALID);
      if (!reader.mapped().unfinished_offset()) lost_[id] = reader.mapped().position();
    }
    co_return Done{};
  }

  SourceResult<> on_error(rd_kafka_event_t* event) {
    const char* text = rd_kafka_event_error_string(event);
    if (rd_kafka_event_error_is_fatal(event) != 0) return SourceError{text};
    const rd_kafka_resp_err_t error = rd_kafka_event_error(event);
    // This one only sums up the errors before it.
    if (error == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) return Done{};
    log_problem(consumer_.name(), text);
    // A topic need not exist yet.
    if (error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) return Done{};
    consumer_.count_error();
    if (error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) {
      has_refused_topic_ = true;
    } else {
      last_error_at_ = loop_.now();
    }
    return Done{};
  }

  Async<> on_statistics(const char* json) {
    // The text grows with the topics' partitions, so it is not parsed on the loop.
    auto parsing = worker_.run(
        loop_, [this, json] { return Statistics::parse(json, config_.fetch_read_uncommitted); });
    Statistics statistics = co_await parsing;
    // librdkafka tells when a topic is refused, but not when it is allowed again.
    if (has_refused_topic_ && statistics.reaches_coordinator && events_->is_empty()) {
      auto asking = worker_.run(loop_, [this] { return client_.may_see_topics(); });
      const bool may_see_topics = co_await asking;
      has_refused_topic_ = !may_see_topics;
    }

    std::uint64_t lag = 0;
    for (auto& [id, reader] : readers_) {
      const Statistics::Partition& partition = statistics.partitions[id];
      lag += lag_of(partition, reader);
      if (statistics.has_joined) reader.commit_if_behind(partition.committed_offset);
    }
    consumer_.set_lag(lag);

    if (const std::optional<std::string> problem = find_problem(statistics); !problem) {
      bad_reports_ = 0;
      consumer_.set_up();
    } else if (++bad_reports_ >= kReportsUntilDown) {
      consumer_.set_down(*problem);
    }
    if (loop_.now() >= next_check_ && !stopping_ && events_->is_empty()) {
      co_await check_positions(statistics);
    }
    co_return Done{};
  }

  // One partition's error would fail the whole request, so those known to have one are left out.
  Async<> check_positions(const Statistics& statistics) {
    ByPartition timestamps;
    for (auto& [id, reader] : readers_) {
      if (reader.is_failing() || !statistics.partitions.at(id).reaches_leader) continue;
      if (const auto timestamp = reader.begin_check()) timestamps[id] = *timestamp;
    }
    if (timestamps.empty()) co_return Done{};
    auto asking = worker_.run(loop_, [&, this] { return client_.offsets_at(timestamps); });
    const ByPartition offsets = co_await asking;
    for (const auto& [id, offset] : offsets) readers_.at(id).end_check(offset);
    next_check_ = loop_.now() + kPositionCheckPause;
    co_return Done{};
  }

  std::optional<std::string> find_problem(const Statistics& statistics) const {
    if (!statistics.reaches_coordinator) return "the group's coordinator cannot be reached";
    if (has_refused_topic_) return "Kafka refuses access to a topic";
    if (!statistics.has_joined && loop_.now() < last_error_at_ + kRecentErrorAge) {
      return "the group cannot be joined";
    }
    for (const auto& [id, reader] : readers_) {
      if (reader.is_failing() || !statistics.partitions.at(id).reaches_leader) {
        return to_string(id) + " cannot be fetched";
      }
    }
    return std::nullopt;
  }

  Consumer& consumer_;
  const config::KafkaConsumer& config_ = consumer_.config().kafka;
  Loop& loop_ = consumer_.loop();

  Client client_{consumer_.config()};
  std::optional<EventQueue> events_;  // Set while the client is open.
  std::map<PartitionId, PartitionReader> readers_;
  // Where lost partitions had been read up to. If one comes back, this shows whether it is a new
  // one that has been given the old offset by a commit that was already under way.
  std::map<PartitionId, ReadPosition> lost_;

  bool stopping_ = false;
  bool has_refused_topic_ = false;
  TimePoint last_error_at_;
  TimePoint next_check_;
  std::int64_t bad_reports_ = 0;

  Alarm reopen_alarm_{loop_};
  Async<> serving_;
  WorkerThread worker_;  // It is destroyed first, because its calls use the members above.
};

}  // namespace
}  // namespace gyre::consumers::kafka

namespace gyre::consumers {

std::unique_ptr<Source> make_kafka_source(Consumer& consumer) {
  return std::make_unique<kafka::KafkaSource>(consumer);
}

}  // namespace gyre::consumers
