#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "server/backend/semaphore.hpp"
#include "server/client/settings.hpp"
#include "server/engine/engine.hpp"
#include "server/poll/memory_use.hpp"
#include "server/poll/messages.hpp"
#include "server/runtime/async.hpp"
#include "server/runtime/reloadable.hpp"

namespace gyre {

class Hub;
class PolledChannel;
class TrackedChannel;
class Tracer;

/// The node's shared polls. Each has a PolledChannel on its home loop, which calls the backend, and
/// a TrackedChannel on each loop that has subscribers. This class owns both, and carries the
/// messages between them through the mailboxes, so that they need no lock.
///
/// Threads: any loop, which reaches only its own channels. Ownership: borrows its arguments.
/// Destroy it when no subscription is left and the loops have stopped.
class SharedPolls final : private ParcelReceiver {
 public:
  SharedPolls(LoopGroup& loops, const Reloadable<Settings>& settings,
              const config::SharedPoll& config, Hub& hub, Broker& broker, Tracer& tracer);
  ~SharedPolls();

  /// Sends a key's value to every node that has subscribers to the channel. `value` has its
  /// channel, key, version, epoch and data.
  Future<EngineResult<proto::StreamPosition>> publish(Loop& loop,
                                                      const proto::Publication& value) const;

  /// Finds or makes the channel on this loop. It lasts only if a subscription is added at once.
  TrackedChannel& open(Loop& loop, const std::string& name,
                       const std::shared_ptr<const config::ChannelOptions>& options);

  /// The memory of all tracked keys.
  MemoryUse& key_memory() { return key_memory_; }

  // The rest is for the channels.

  /// The answer is a call of `from.on_reports_taken()`, and `from` must live until then.
  void send_to_home(TrackedChannel& from, std::vector<KeyReport> reports);
  void send_to_loop(std::size_t loop, const std::string& name, UpdateBatch batch,
                    Completion<Done> delivered);
  /// Each of these destroys the channel.
  void remove(TrackedChannel& channel);
  void remove(PolledChannel& channel);

  const Settings& settings(const Loop& loop) const { return settings_.of(loop); }
  Semaphore& permits() { return permits_; }
  /// The memory of the direct publishes that wait on their home loops.
  MemoryUse& publish_memory() { return publish_memory_; }
  /// The memory of the updates that wait for slow clients.
  MemoryUse& held_memory() { return held_memory_; }
  /// Every channel without versions has this epoch, and makes up versions from this one counter.
  const std::string& own_epoch() const { return own_epoch_; }
  std::atomic<std::uint64_t>& last_version() { return last_version_; }

 private:
  struct Channels;

  void receive(std::span<const SharedParcel> parcels) override;

  LoopGroup& loops_;
  const Reloadable<Settings>& settings_;
  const Hub& hub_;
  Broker& broker_;
  Tracer& tracer_;
  const std::string own_epoch_;
  std::atomic<std::uint64_t> last_version_ = 0;
  Semaphore permits_;
  MemoryUse key_memory_{memory_shares::kTrackedKeys};
  MemoryUse publish_memory_{memory_shares::kBacklog};
  MemoryUse held_memory_{memory_shares::kLargeBacklog};
  std::vector<Channels> by_loop_;
};

}  // namespace gyre
