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
  const Script* script = nullptr;  ///< Null: the arguments are the whole command.
  Arguments arguments;
  /// About how much it puts on each subscribed node's feed. With zero it needs no flow control.
  std::size_t feed_bytes = 0;

  /// The memory that it takes while it waits.
  std::size_t bytes() const {
    constexpr std::size_t kOverheadBytes = 256;
    return kOverheadBytes + arguments.bytes().size();
  }
};

/// Takes each request to the master of its slot.
///
/// A request is sent again only when Redis says that it did not run it: MOVED, ASK, TRYAGAIN or
/// NOSCRIPT. Later ones for the slot then wait behind it, so that they keep their order. One that
/// was already on its way, and that Redis does run, such as a bare PUBLISH, overtakes it; neither
/// had been answered when the other was made. No attempt starts later than `io_timeout` after the
/// call.
///
/// Threads: the dialer's loop.
class Router {
 public:
  /// What the unanswered requests may take. Past it, calls fail at once.
  static std::size_t max_unanswered_bytes() { return memory_shares::kLargeBacklog.bytes(); }
  /// Of one request. By default Redis drops a subscriber for which it holds 32 MiB, as its
  /// allocator rounds them, so one larger message would be a gap in every channel of the nodes that
  /// get it.
  static constexpr std::size_t kMaxRequestBytes = std::size_t{24} << 20;

  Router(const Dialer& dialer, const Names& names, Topology& topology);

  /// An error reply is a failure.
  void call(Request request, EngineCompletion<Reply> done);

  /// Ends once the calls made before it have.
  void drain(Completion<Done> done);

  bool is_master(const Endpoint& server) const;
  Master& master_at(const Endpoint& server);
  /// Fails what is unanswered on servers that are masters no longer.
  void leave_former_masters();
  /// Drops the idle links to such servers. Not from inside a completion.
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
  bool prepare_retry(Call& call, Link& link, const Reply& error);
  void hold(const SharedCall& call);
  void release_held();
  void finish(Call& call, EngineResult<Reply> reply);

  const Dialer& dialer_;
  const Names& names_;
  Topology& topology_;
  std::map<Endpoint, Master> masters_;

  std::vector<std::uint32_t> in_flight_;                               // By slot.
  std::map<std::uint16_t, std::map<std::uint64_t, SharedCall>> held_;  // By slot, then by number.
  Timer release_{Waker::to<&Router::release_held>(*this)};

  std::uint64_t last_call_ = 0;
  std::size_t unanswered_calls_ = 0;
  std::size_t unanswered_bytes_ = 0;
  std::list<Drain> drains_;
};

}  // namespace gyre::redis
