#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "server/poll/messages.hpp"
#include "server/poll/poll_metrics.hpp"
#include "server/poll/polled_keys.hpp"
#include "server/poll/poller.hpp"
#include "server/runtime/async.hpp"

namespace gyre {

class SharedPolls;

/// One shared poll on its home loop. It keeps the epoch and the keys, turns the backend's answers
/// and direct publishes into updates, and sends each to the loops that track its key. It waits
/// until they have delivered one batch before it makes the next, so updates never pile up.
///
/// Threads: the channel's home loop. Ownership: SharedPolls, until the last loop has left, or for
/// `channel_shutdown_delay` longer if the backend has given it an epoch.
class PolledChannel {
 public:
  PolledChannel(SharedPolls& polls, Loop& loop, std::string name, PollSettings settings);
  ~PolledChannel();

  const std::string& name() const { return name_; }
  const PollEpoch& epoch() const { return epoch_; }
  /// The namespace's options as last reloaded. They are valid until the next wait.
  const config::ChannelOptions& options();
  Proxy& proxy() const { return *settings_.proxy; }

  /// A loop takes part from its first report until it leaves, which it does with no key tracked.
  void on_reports(std::size_t loop, const std::vector<KeyReport>& reports);
  void on_leave(std::size_t loop);
  /// Takes a Delivery from the hub: a direct publish, or a gap.
  void on_event(const SharedParcel& parcel);

  /// Applies the answer to a poll that began in the epoch with that number. The arguments outlive
  /// the coroutine.
  Async<> apply_answer(std::string_view body, const Questions& questions, std::uint64_t epoch,
                       poll_metrics::Trigger trigger);
  /// Counts and logs that a poll or an item was of no use.
  void report_failure(poll_metrics::Trigger trigger, std::string_view reason) const;

 private:
  using UpdatesByLoop = std::map<std::size_t, std::vector<KeyUpdate>>;

  void apply_item(const PolledItem& item, const Questions& questions, poll_metrics::Trigger trigger,
                  UpdatesByLoop& updates);
  Async<> apply_publishes();
  void add_update(const PolledItem& item, const PolledKeys::Effect& effect,
                  UpdatesByLoop& updates) const;
  Async<> send(UpdatesByLoop updates);
  Async<> adopt_epoch(std::string name);
  void recover_lost_publishes();
  void shut_down();

  SharedPolls& polls_;
  Loop& loop_;
  const std::string name_;
  PollSettings settings_;
  PollEpoch epoch_;
  TimePoint keep_until_;
  std::set<std::size_t> loops_;
  PolledKeys keys_;
  std::list<SharedParcel> publishes_;
  Timer shutdown_{Waker::to<&PolledChannel::shut_down>(*this)};
  Poller poller_{polls_, loop_, *this, keys_};
  Async<> applying_publishes_;
};

}  // namespace gyre
