#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/cluster/messages.hpp"
#include "server/engine/remote.hpp"
#include "server/runtime/async.hpp"
#include "server/runtime/job_sequence.hpp"
#include "server/runtime/memory_shares.hpp"

namespace gyre::cluster {

/// Logs a message that this node cannot use.
void log_skipped(const Envelope& envelope, std::string_view reason);

/// Carries envelopes over a control channel. Long ones go in parts, since brokers limit the size of
/// a message; what arrives is handed over whole, on the home loop.
///
/// Threads: send() on any loop. Ownership: borrows its arguments.
class Link final : private ControlListener {
 public:
  static constexpr std::size_t kPartBytes = std::size_t{128} << 10;
  static constexpr std::size_t kMaxBodyBytes = std::size_t{128} << 20;
  /// For what waits for the home loop; and again, for what waits for its other parts.
  static std::size_t max_held_bytes() { return memory_shares::kLargeBacklog.bytes(); }
  static constexpr std::chrono::seconds kPartTimeout{10};

  class Receiver {
   public:
    virtual void on_envelope(Link& link, Envelope envelope) = 0;
    /// Some may have been lost.
    virtual void on_gap(Link& link) = 0;

   protected:
    ~Receiver() = default;
  };

  /// Starts the route's channel.
  Link(ControlRoute route, Loop& home, std::string self, Receiver& receiver);

  const std::string& self() const { return self_; }
  const std::vector<std::string>& roles() const { return roles_; }

  /// With an empty `node`, to all, this one included. Ends when the engine has it.
  Async<EngineResult<Done>> send(Loop& loop, std::string node, Envelope envelope);
  /// A short one to all, from the home loop.
  Future<EngineResult<ControlChannel::ListenerCount>> send_and_count(Envelope envelope);

 private:
  struct Partial {
    std::string body;
    std::uint32_t parts = 0;
    TimePoint deadline;
  };

  void on_control(std::string_view message) override;
  void on_control_gap() override;

  void post(Task step);
  void receive(std::string_view message);
  void add_part(Envelope part);
  void drop_stale_parts();

  ControlChannel& control_;
  const std::vector<std::string> roles_;
  Loop& home_;
  const std::string self_;
  Receiver& receiver_;

  // One for all links, since two routes may lead to the same server.
  static inline std::atomic<std::uint64_t> last_series_ = 0;
  std::atomic<std::size_t> waiting_bytes_ = 0;
  std::atomic<bool> overrun_ = false;
  JobSequence arrivals_{home_, Work::order};

  std::map<std::pair<std::string, std::uint64_t>, Partial> partials_;  // By sender and series.
  std::size_t partial_bytes_ = 0;
  Timer sweep_{Waker::to<&Link::drop_stale_parts>(*this)};
};

/// One for each route. Questions, orders and bans go by the first.
using Links = std::deque<Link>;

}  // namespace gyre::cluster
