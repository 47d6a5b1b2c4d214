#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "server/engine/redis/bus_watch.hpp"
#include "server/engine/redis/feed.hpp"
#include "server/engine/redis/lease.hpp"
#include "server/engine/redis/membership.hpp"
#include "server/engine/redis/names.hpp"
#include "server/engine/redis/probe.hpp"
#include "server/engine/redis/publish_queue.hpp"
#include "server/engine/redis/router.hpp"
#include "server/engine/redis/topology.hpp"
#include "server/net/resolver.hpp"

namespace gyre::redis {

/// Called on the shard's loop.
class TopicListener {
 public:
  virtual void on_message(const Names& names, std::string_view topic, std::string_view payload) = 0;
  /// For each channel's topic, and that of control messages for all: messages may have been lost.
  /// Unless `mended`, more may be.
  virtual void on_gap(const Names& names, std::string_view topic, bool mended) = 0;

 protected:
  ~TopicListener() = default;
};

/// One master or one Cluster, kept connected. Every second it checks its masters and probes its
/// links. It reports what fails, mends it, and announces the gaps that it has caused.
///
/// Threads: any. The work, and every completion, is on `loop`.
/// Ownership: borrows its arguments.
class Shard final : private Link::Listener, private Lease::Listener {
 public:
  /// Throws if the TLS settings are unusable.
  Shard(const config::RedisShard& config, Loop& loop, TopicListener& listener,
        std::string_view prefix);

  const Names& names() const { return names_; }

  /// Before open(). Without this, the shard makes no use of pub/sub.
  void listen(std::string_view node_id);
  /// Before open(). As listen(), and the node takes part in all that publishing needs: the
  /// Membership and flow control.
  void carry_publications(std::string_view node_id);
  /// Before open().
  void want(std::string topic) { feed_.want(std::move(topic)); }

  /// As RemoteEngine's.
  void open(EngineCompletion<Done> done);
  std::optional<std::string> unhealthy_reason() const;
  void drain(Completion<Done> done);

  /// What the last check found out, besides unhealthy_reason().
  struct Condition {
    /// As when Redis is out of memory. Publications without history still pass.
    bool refuses_writes = false;
    /// A node may have published through a former master, which the epochs do not show yet.
    bool has_missing_nodes = false;
    /// Such a node is still expected, so the outage is not over for its publications.
    bool awaits_nodes = false;
    /// As in ServerInfo, of any master.
    std::string policy_evicting_any_key;
  };
  Condition condition() const;

  /// For messages. It holds no secret.
  const std::string& label() const { return label_; }
  Loop& loop() const { return loop_; }
  /// On its loop, once it is open.
  bool is_cluster() const { return topology_.is_cluster(); }

  void call(Request request, EngineCompletion<Reply> done);
  void subscribe(std::string topic, EngineCompletion<Done> done);
  void unsubscribe(std::string topic);
  /// On its loop. As Feed's.
  void schedule(const std::string& topic, Duration delay, Task task) {
    feed_.schedule(topic, delay, std::move(task));
  }

 private:
  template <class Work>
  void on_loop(Work work);

  Async<> watch(EngineCompletion<Done> opened);
  Async<> leave(Completion<Done> done);
  Async<EngineResult<Done>> check();
  Async<> check_bus();
  Async<EngineResult<Done>> check_masters();
  Async<EngineResult<Done>> check_master(Master& master, Condition& condition);
  Async<EngineResult<Done>> renew_membership(Master& master, Condition& condition);
  void set_condition(Condition condition);
  void check_soon();
  bool needs_new_feed() const;
  void report(const EngineResult<Done>& verdict);
  void announce_gap(bool link_works);
  void announce_gap_in(const std::string& topic);

  void on_message(std::string_view topic, std::string_view payload) override;
  void on_down(const EngineError& error) override;
  void on_new_masters();
  void on_lease_renewed() override { queue_.resume(); }
  void on_master_replaced() override;

  Loop& loop_;
  TopicListener& listener_;
  const std::string label_;
  Names names_;
  std::string node_id_;  // Empty unless the shard carries publications.
  const std::string generation_topic_ = names_.generation_topic();
  const std::string marker_topic_ = names_.flow_topic({});
  std::string receipt_topic_;

  Resolver resolver_;
  const Dialer dialer_;
  Topology topology_{dialer_, Waker::to<&Shard::on_new_masters>(*this)};
  Router router_{dialer_, names_, topology_};
  Feed feed_{dialer_, *this, [this](const std::string& topic) { announce_gap_in(topic); }};
  Probe probe_{dialer_, router_};
  BusWatch bus_watch_;
  Lease lease_{dialer_, topology_, router_, *this};
  PublishQueue queue_{dialer_, names_, router_, lease_, node_id_};
  std::map<std::string, std::shared_ptr<Membership>>
      memberships_;  // By the key that holds the registrations.

  std::size_t restores_ = 0;
  bool check_is_due_ = false;
  bool leaving_ = false;
  bool opened_ = false;
  bool gap_is_untold_ = false;
  bool gap_is_ongoing_ = false;  // As the channels were last told.

  mutable std::mutex mutex_;  // For the next two, which only the loop writes.
  std::optional<std::string> trouble_{"not connected yet"};
  Condition condition_;

  Alarm alarm_{loop_};
  Async<> watching_;
  Async<> leaving_task_;
};

}  // namespace gyre::redis
