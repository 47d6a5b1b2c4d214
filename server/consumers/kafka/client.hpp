#pragma once

#include <librdkafka/rdkafka.h>

#include <chrono>
#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "config/sections/consumers.hpp"
#include "server/consumers/source.hpp"

namespace gyre::consumers::kafka {

template <auto destroy>
struct Destroy {
  void operator()(auto* object) const { destroy(object); }
};

/// Owns one of librdkafka's objects.
template <class T, auto destroy>
using Owned = std::unique_ptr<T, Destroy<destroy>>;

using Event = Owned<rd_kafka_event_t, rd_kafka_event_destroy>;
using OwnedQueue = Owned<rd_kafka_queue_t, rd_kafka_queue_destroy>;

struct PartitionId {
  std::string topic;
  std::int32_t number = 0;

  auto operator<=>(const PartitionId&) const = default;
};

using ByPartition = std::map<PartitionId, std::int64_t>;

/// Such as "topic orders, partition 3".
std::string to_string(const PartitionId& partition);

/// Logs a message of librdkafka's, unless there have been too many. Any thread may call it.
void log_problem(std::string_view consumer, std::string_view problem);

/// One member of a consumer group. librdkafka runs its threads from open() to close().
///
/// Threads: the methods marked as blocking belong on a WorkerThread, and the others on the loop.
/// None may overlap open() or close(). Ownership: borrows `config`. Destroy all its queues, events
/// and records before close() or its destruction.
class Client {
 public:
  static constexpr std::chrono::seconds kCloseTimeout{5};
  /// open() fails once close() has been unable to free this many of librdkafka's clients.
  static constexpr int kMaxAbandonedHandles = 8;

  explicit Client(const config::Consumer& config);
  ~Client();

  /// Blocking. It does not wait for a broker.
  SourceResult<> open();
  /// Blocking. Commits the stored offsets and leaves the group. After kCloseTimeout it returns, and
  /// leaves librdkafka to finish alone.
  void close();
  /// Blocking. Whether any broker answers in time.
  bool reaches_broker(Duration timeout);
  /// Blocking. Whether a broker says, within a second for each, that it allows all the topics.
  bool may_see_topics();
  /// Blocking. For each timestamp, the first offset that has it or a later one, or else -1. Leaves
  /// out the partitions for which there is no answer.
  ByPartition offsets_at(const ByPartition& timestamps);
  /// Blocking. Starts to join the group.
  SourceResult<> subscribe();
  /// Blocking. The group waits for this answer to each rebalance event.
  SourceResult<> apply_rebalance(rd_kafka_event_t* event);

  /// The queue of rebalances, errors and statistics.
  OwnedQueue event_queue();
  /// Gives a partition a queue of its own, to which the fetch limits then apply. Call it before the
  /// partition is assigned.
  OwnedQueue partition_queue(const PartitionId& partition);

  /// Whether the partitions of the current revoke event are gone already: their topic is missing or
  /// refused, or the group has expelled this member.
  bool has_lost_assignment();

  /// Sets the offset that the next commit will send. With RD_KAFKA_OFFSET_INVALID it sends none.
  void store(const PartitionId& partition, std::int64_t offset);
  /// Starts to commit this offset now.
  void commit(const PartitionId& partition, std::int64_t offset);
  /// Discards what has been fetched, and fetches from `offset`.
  void seek(const PartitionId& partition, std::int64_t offset);

 private:
  struct Handle;

  const config::Consumer& config_;
  std::unique_ptr<Handle> handle_;
  int abandoned_handles_ = 0;
};

}  // namespace gyre::consumers::kafka
