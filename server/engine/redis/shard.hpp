#pragma once

#include <cstddef>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "server/engine/redis/feed.hpp"
#include "server/engine/redis/names.hpp"
#include "server/engine/redis/probe.hpp"
#include "server/engine/redis/router.hpp"
#include "server/engine/redis/topology.hpp"
#include "server/http/client_resolver.hpp"

namespace gyre::redis {

/// Called on the shard's loop.
class TopicListener {
 public:
  virtual void on_message(const Names& names, std::string_view topic, std::string_view payload) = 0;
  /// Messages may have been lost. Unless `mended`, more may be.
  virtual void on_gap(const Names& names, std::string_view topic, bool mended) = 0;

 protected:
  ~TopicListener() = default;
};

/// One master or one Cluster, kept connected. It probes its links every second, says so when they
/// fail, and mends them.
///
/// A master that the sentinels have replaced may go on acknowledging the publications of a node
/// that has not heard yet, and nobody on the new master would miss them. So each node, once it has
/// left the old one, starts a new generation on the new one: every stream there changes its epoch.
///
/// Threads: any. The work, and every completion, is on `loop`.
/// Ownership: borrows its arguments.
class Shard final : private Link::Listener {
 public:
  /// Throws if the TLS settings are unusable.
  Shard(const config::RedisShard& config, Loop& loop, TopicListener& listener,
        std::string_view prefix);

  const Names& names() const { return names_; }

  /// Empty unless the shard has sentinels.
  const std::string& generation_key() const { return generation_key_; }

  /// Before open(). Without this, the shard makes no use of pub/sub.
  void listen(std::string_view node_id);
  /// Before open().
  void want(std::string topic) { feed_.want(std::move(topic)); }

  /// As RemoteEngine's.
  void open(EngineCompletion<Done> done);
  std::optional<std::string> trouble() const;
  void drain(Completion<Done> done);

  void call(Request request, EngineCompletion<Reply> done);
  void subscribe(std::string topic, EngineCompletion<Done> done);
  void unsubscribe(std::string topic);

 private:
  template <class Work>
  void on_loop(Work work);

  Async<> watch(EngineCompletion<Done> opened);
  Async<EngineResult<Done>> check();
  Async<EngineResult<Done>> start_generation();
  bool needs_new_feed() const;
  void report(const EngineResult<Done>& verdict);
  void announce_gap(bool mended);

  void on_message(std::string_view topic, std::string_view payload) override;
  void on_down(const EngineError& error) override;
  void on_new_masters();

  Loop& loop_;
  TopicListener& listener_;
  const std::string label_;
  const Names names_;
  const std::string generation_key_;
  const std::string generation_topic_ = names_.generation_topic();

  Resolver resolver_;
  const Dialer dialer_;
  Topology topology_{dialer_, Waker::to<&Shard::on_new_masters>(*this)};
  Router router_{dialer_, topology_};
  Feed feed_{dialer_, *this};
  Probe probe_{dialer_, router_, names_.generation_key()};

  std::size_t restores_ = 0;
  bool masters_are_new_ = false;
  bool owes_generation_ = false;
  bool opened_ = false;
  bool gap_is_untold_ = false;
  mutable std::mutex trouble_mutex_;
  std::optional<std::string> trouble_{"not connected yet"};  // Only the loop writes it.

  Alarm alarm_{loop_};
  Async<> watching_;
};

}  // namespace gyre::redis
