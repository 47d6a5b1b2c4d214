#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "server/engine/redis/cluster_bus_monitor.hpp"
#include "server/engine/redis/names.hpp"
#include "server/engine/redis/pattern_subscriptions.hpp"
#include "server/engine/redis/publish_lease.hpp"
#include "server/engine/redis/publish_queue.hpp"
#include "server/engine/redis/publisher_registration.hpp"
#include "server/engine/redis/pubsub_client.hpp"
#include "server/engine/redis/pubsub_probe.hpp"
#include "server/engine/redis/router.hpp"
#include "server/engine/redis/topology.hpp"
#include "server/engine/remote.hpp"
#include "server/net/resolver.hpp"

namespace gyre::redis {

/// Receives what a shard brings for the channels, on the shard's loop.
class ChannelListener {
 public:
  virtual void on_message(std::string_view channel, std::string_view payload) = 0;
  /// Messages may have been lost. With `ongoing`, the outage is not over yet.
  virtual void on_gap(std::string_view channel, bool ongoing) = 0;

  /// The same for a pattern.
  virtual void on_pattern_message(std::string_view pattern, std::string_view payload) = 0;
  virtual void on_pattern_gap(std::string_view pattern, bool ongoing) = 0;

 protected:
  ~ChannelListener() = default;
};

/// One master or one Cluster, kept connected. Every second it checks its masters and probes
/// pub/sub. It reports failures, reconnects, and announces the gaps that they cause.
///
/// Threads: any. The work and all completions run on `loop`. Ownership: borrows its arguments.
class Shard final : private RedisConnection::Listener, private PublishLease::Listener {
 public:
  /// Throws if the TLS settings are unusable.
  Shard(const config::RedisShard& config, Loop& loop, std::string_view prefix);

  const Names& names() const { return names_; }

  // Call these before open(). Without either, the shard does not use pub/sub.

  void carry_control_messages(std::string_view node_id, ControlListener& listener);
  /// This also enables PublisherRegistration and flow control.
  void carry_publications(std::string_view node_id, ChannelListener& listener);

  bool carries_publications() const { return channel_listener_ != nullptr; }

  /// From now on the shard announces a gap when Redis has been emptied, since mirrors of maps would
  /// otherwise keep the lost keys.
  void keep_maps() { keeps_maps_ = true; }

  /// See RemoteEngine for these three.
  void open(EngineCompletion<Done> done);
  std::optional<std::string> unhealthy_reason() const;
  void drain(Completion<Done> done);

  /// What the last check found, apart from unhealthy_reason().
  struct Health {
    /// As when Redis is out of memory. Publications without history are still delivered.
    bool refuses_writes = false;
    /// A node may have published through a former master, which the epochs do not show yet.
    bool has_missing_nodes = false;
    /// Such a node may still arrive, so the outage is not over for its publications.
    bool awaits_nodes = false;
    /// See ServerInfo. Set if any master has such a policy.
    std::string policy_evicting_any_key;
  };
  Health health() const;
  /// See RecordStore.
  std::optional<std::string> eviction_risk() const;

  /// Names the shard in messages. It holds no secret.
  const std::string& label() const { return label_; }
  Duration io_timeout() const { return env_.config.io_timeout; }
  /// How often all channels have been told of a gap. Call this on the shard's loop.
  std::uint64_t gap_count() const { return pubsub_.gap_count(); }
  Loop& loop() const { return loop_; }
  /// Call this on the shard's loop, after open().
  bool is_cluster() const { return topology_.is_cluster(); }

  void call(Request request, EngineCompletion<Reply> done);
  void subscribe(std::string topic, EngineCompletion<Done> done);
  void unsubscribe(std::string topic);
  void subscribe_pattern(std::string pattern, EngineCompletion<Done> done);
  void unsubscribe_pattern(std::string pattern);
  /// See PubSubClient::schedule(). Call this on the shard's loop.
  void schedule(const std::string& topic, Duration delay, Task task) {
    pubsub_.schedule(topic, delay, std::move(task));
  }
  /// Announces a gap in the topic's ephemeral map if `top` shows that its subscribers have missed
  /// something. Call this on the shard's loop.
  void check_continuity(const std::string& topic, const proto::StreamPosition& top);

  /// Runs `work` on the shard's loop: at once if that is the current one.
  template <class Work>
  void on_loop(Work work) {
    loop_.is_current() ? work() : loop_.post(std::move(work));
  }

 private:
  void enable_probe(std::string_view node_id);
  Async<> monitor(EngineCompletion<Done> opened);
  Async<> leave(Completion<Done> done);
  Async<EngineResult<Done>> check();
  Async<> check_bus();
  Async<EngineResult<Done>> check_masters();
  Async<EngineResult<Done>> check_master(Master& master, Health& health);
  Async<> check_for_flush(Master& master);
  Async<EngineResult<Done>> renew_registration(Master& master, Health& health);
  void set_health(Health health);
  void check_soon();
  bool pubsub_is_down_or_stale() const;
  void report_health(const EngineResult<Done>& result);
  void announce_gap(bool available);
  void announce_gap_in(const std::string& topic);
  void on_channel_message(std::string_view topic, std::string_view channel,
                          std::string_view payload);

  void on_message(std::string_view topic, std::string_view payload) override;
  void on_down(const EngineError& error) override;
  void on_new_masters();
  void on_lease_renewed() override { queue_.resume(); }
  void on_master_replaced() override;

  Loop& loop_;
  ChannelListener* channel_listener_ = nullptr;
  ControlListener* control_listener_ = nullptr;
  const std::string label_;
  Names names_;
  std::string node_id_;  // Empty unless the shard carries publications.
  const std::string generation_topic_ = names_.generation_topic();
  const std::string marker_topic_ = names_.flow_topic({});
  std::string receipt_topic_;

  Resolver resolver_;
  const ShardEnvironment env_;
  Topology topology_{env_, Waker::to<&Shard::on_new_masters>(*this)};
  Router router_{env_, names_, topology_};
  PubSubClient pubsub_{env_, *this, [this](const std::string& topic) { announce_gap_in(topic); }};
  PatternSubscriptions patterns_{
      env_, names_, topology_, router_, pubsub_, [this](const std::string& pattern) {
        channel_listener_->on_pattern_gap(pattern, gap_is_ongoing_);
      }};
  PubSubProbe probe_{env_, router_};
  ClusterBusMonitor bus_monitor_;
  PublishLease lease_{env_, topology_, router_, *this};
  PublishQueue queue_{env_, names_, router_, lease_, node_id_};
  std::map<std::string, std::shared_ptr<PublisherRegistration>> registrations_;  // By Redis key.
  std::map<std::string, std::string> flush_marks_;                               // The same.
  std::atomic<bool> keeps_maps_ = false;

  std::size_t restores_ = 0;
  bool check_is_due_ = false;
  bool leaving_ = false;
  bool opened_ = false;
  bool gap_is_pending_ = false;
  bool gap_is_ongoing_ = false;  // What the channels were last told.

  mutable std::mutex mutex_;  // Guards the next two members, which only the loop writes.
  std::optional<std::string> failure_{"not connected yet"};
  Health health_;

  Alarm alarm_{loop_};
  Async<> monitoring_;
  Async<> leaving_task_;
};

}  // namespace gyre::redis
