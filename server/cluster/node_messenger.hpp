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

/// Sends and receives envelopes over one control channel. Brokers limit the size of a message, so a
/// long envelope is sent in parts. The receiver gets whole envelopes, on the home loop.
///
/// Threads: send() works on any loop. Ownership: borrows its arguments.
class NodeMessenger final : private ControlListener {
 public:
  static constexpr std::size_t kPartBytes = std::size_t{128} << 10;
  static constexpr std::size_t kMaxBodyBytes = std::size_t{128} << 20;
  /// Bounds the messages that wait for the home loop and, separately, the incomplete ones.
  static std::size_t max_held_bytes() { return memory_shares::kLargeBacklog.bytes(); }
  static constexpr std::chrono::seconds kPartTimeout{10};

  class Receiver {
   public:
    virtual void on_envelope(NodeMessenger& messenger, Envelope envelope) = 0;
    /// Envelopes may have been lost.
    virtual void on_gap(NodeMessenger& messenger) = 0;

   protected:
    ~Receiver() = default;
  };

  /// Starts the route's channel.
  NodeMessenger(ControlRoute route, Loop& home, std::string self, Receiver& receiver);

  const std::string& self() const { return self_; }
  const std::vector<std::string>& roles() const { return roles_; }

  /// An empty `node` sends to all nodes, including this one. Completes when the engine has accepted
  /// the whole message.
  Async<EngineResult<Done>> send(Loop& loop, std::string node, Envelope envelope);
  /// Sends an envelope that fits in one part to all nodes. Call it on the home loop.
  Future<EngineResult<ControlChannel::ListenerCount>> send_and_count(Envelope envelope);

 private:
  struct PartialMessage {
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

  // Shared by all messengers, since two routes may lead to the same server.
  static inline std::atomic<std::uint64_t> last_series_ = 0;
  std::atomic<std::size_t> waiting_bytes_ = 0;
  std::atomic<bool> overrun_ = false;
  JobSequence arrivals_{home_, Work::order};

  // By sender and series.
  std::map<std::pair<std::string, std::uint64_t>, PartialMessage> partials_;
  std::size_t partial_bytes_ = 0;
  Timer cleanup_timer_{Waker::to<&NodeMessenger::drop_stale_parts>(*this)};
};

/// One for each route. Questions, orders and bans use the first.
using NodeMessengers = std::deque<NodeMessenger>;

}  // namespace gyre::cluster
