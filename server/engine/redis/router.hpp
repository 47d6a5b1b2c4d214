#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <vector>

#include "server/engine/redis/master.hpp"
#include "server/engine/redis/topology.hpp"
#include "server/runtime/memory_shares.hpp"

namespace gyre::redis {

struct Request {
  std::uint16_t slot = 0;
  const Script* script = nullptr;  ///< If null, the arguments are the whole command.
  Arguments arguments;
  /// Roughly how many bytes it sends to each subscribed node. With zero it needs no flow control.
  std::size_t pubsub_bytes = 0;
  /// What a script is expected to add to that at most: copies for patterns, or what it takes from a
  /// map. A script that has added anything replies with a pair: its result, and the actual size.
  std::size_t max_extra_bytes = 0;
  bool reaches_patterns = false;

  /// The memory that it takes while it waits.
  std::size_t bytes() const {
    constexpr std::size_t kOverheadBytes = 256;
    return kOverheadBytes + arguments.bytes().size();
  }
};

/// Sends each request to the master of its slot.
///
/// A request is resent only when Redis says that it did not run it: MOVED, ASK, TRYAGAIN or
/// NOSCRIPT. Later requests for the slot then wait behind it, to keep their order. A request that
/// was already in flight, and that Redis does run, such as a plain PUBLISH, overtakes it; but then
/// neither had been answered when the other was made. No attempt starts later than `io_timeout`
/// after the call.
///
/// Threads: the shard's loop.
class Router {
 public:
  /// The memory limit for unanswered requests. Beyond it, calls fail at once.
  static std::size_t max_unanswered_bytes() { return memory_shares::kLargeBacklog.bytes(); }
  /// By default Redis disconnects a subscriber whose buffer reaches 32 MiB, after its allocator's
  /// rounding. One larger request would cause a gap in every channel of the nodes that receive it.
  static constexpr std::size_t kMaxRequestBytes = std::size_t{24} << 20;

  Router(const ShardEnvironment& env, const Names& names, Topology& topology);

  /// An error reply from Redis fails the call.
  void call(Request request, EngineCompletion<Reply> done);

  /// Completes when all earlier calls have completed.
  void drain(Completion<Done> done);

  bool is_master(const Endpoint& server) const;
  Master& master_at(const Endpoint& server);
  /// Fails the unanswered calls on servers that are no longer masters.
  void disconnect_former_masters();
  /// Destroys the idle connections to such servers. Do not call it from a completion.
  void prune();

 private:
  struct Call;
  using SharedCall = std::shared_ptr<Call>;

  struct Drain {
    std::uint64_t last_call;
    std::size_t calls_left;
    Completion<Done> done;
  };

  void send(const SharedCall& call);
  void send_to(Master& master, const SharedCall& call);
  void on_reply(const SharedCall& call, Master& master, EngineResult<Reply> reply);
  bool prepare_retry(Call& call, RedisConnection& connection, const Reply& error);
  void hold(const SharedCall& call);
  void release_held();
  void finish(Call& call, EngineResult<Reply> reply);

  const ShardEnvironment& env_;
  const Names& names_;
  Topology& topology_;
  std::map<Endpoint, Master> masters_;

  std::vector<std::uint32_t> in_flight_;  // By slot.
  // By slot, then by call number.
  std::map<std::uint16_t, std::map<std::uint64_t, SharedCall>> held_;
  Timer release_{Waker::to<&Router::release_held>(*this)};

  std::uint64_t last_call_ = 0;
  std::size_t unanswered_calls_ = 0;
  std::size_t unanswered_bytes_ = 0;
  std::list<Drain> drains_;
};

}  // namespace gyre::redis
