#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/consumers/consumer.hpp"
#include "server/consumers/redis_stream/key_connection.hpp"
#include "server/runtime/alarm.hpp"

namespace gyre::consumers {

/// Reads one Redis stream as a member of the consumer group, under the node's id. It holds at most
/// `num_workers` entries, runs them in order, and reads more when all are acknowledged.
///
/// Threads: the consumer's loop. Ownership: borrows its arguments, except for the key.
class StreamReader {
 public:
  /// How long a read waits for an entry. It is short because stop() waits for the read: Redis might
  /// still hand an entry to one that was abandoned.
  static constexpr std::chrono::milliseconds kBlockTime{500};

  /// `on_change` is called when error() or lag() may have changed.
  StreamReader(Consumer& consumer, const redis::ShardEnvironment& env, redis::Topology& topology,
               std::string key, Waker on_change);

  /// Creates the group at the stream's end, unless it exists.
  Async<EngineResult<Done>> open();
  void start();
  /// Finishes what has been read, and leaves the group.
  Async<> stop();

  const std::string& key() const { return key_; }
  /// Why the last attempt to read or to acknowledge failed, if it did.
  const std::optional<std::string>& error() const { return error_; }
  /// How many entries the whole group has yet to acknowledge.
  std::uint64_t lag() const { return lag_; }

 private:
  struct GroupInfo {
    std::string last_delivered_id;
    std::uint64_t pending = 0;
    std::optional<std::uint64_t> unread;  // Redis 6 never tells, and Redis 7 does not always.
  };
  using Reply = EngineResult<redis::Reply>;

  Async<> consume();
  Async<Reply> read();
  Async<Reply> take_over();
  Async<> run_batch();
  Async<EngineResult<Done>> acknowledge();
  void set_result(const EngineResult<Done>& result);

  void add_to_batch(std::string_view id, redis::Value fields);
  Message message_of(std::string_view id, redis::Value fields) const;

  Async<EngineResult<std::optional<GroupInfo>>> describe_group();
  Async<EngineResult<Done>> create_group(std::string start_id);
  Async<EngineResult<Done>> restore_group();
  Async<EngineResult<bool>> is_same_stream();

  Async<> maintain();
  Async<> measure_lag();
  Async<Reply> set_idle_time(Duration idle);
  Async<> leave();

  Consumer& consumer_;
  const config::RedisStreamConsumer& config_;
  const std::string key_;
  const std::string batch_size_;
  const Waker on_change_;
  KeyConnection connection_;

  // These two are parallel, and hold the entries that are not finished.
  std::vector<Message> batch_;
  std::vector<std::string> batch_ids_;
  std::vector<std::string> unacknowledged_ids_;

  // Whether Redis may have entries pending under this node's name that the node has not seen.
  bool may_have_pending_ = false;
  std::string takeover_cursor_ = "0-0";
  TimePoint next_takeover_;

  // The newest entry that was read. Until there is one, the group's position and no identity.
  std::string last_id_;
  std::string last_identity_;

  std::optional<std::string> error_;
  std::uint64_t lag_ = 0;
  bool stopping_ = false;

  Alarm retry_alarm_{consumer_.loop()};
  Async<> consuming_;
  Async<> maintaining_;
};

}  // namespace gyre::consumers
