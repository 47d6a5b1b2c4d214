// The commands that choose which keys of a shared poll a client is sent. Each runs alone, so they
// take effect in their order. A large one runs in time slices, and its subscription may end in
// between.

#include <algorithm>
#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "server/client/pacing.hpp"
#include "server/poll/poll_subscription.hpp"
#include "server/poll/shared_polls.hpp"
#include "server/poll/tracked_channel.hpp"
#include "server/session/commands.hpp"

namespace gyre {
namespace {

// A command may handle this many keys between two looks at the clock.
constexpr std::size_t kKeysPerStep = 32;

CommandError not_subscribed() {
  return {proto::errors::permission_denied, "the connection is not subscribed"};
}

Expected<PollSubscription*, CommandError> find_poll(const Client& client,
                                                    std::string_view channel) {
  Subscription* const subscription = client.subscriptions().find_started(channel);
  if (subscription == nullptr) return not_subscribed();
  if (auto* poll = dynamic_cast<PollSubscription*>(subscription)) return poll;
  return CommandError{proto::errors::bad_request, "the channel is not a shared poll"};
}

// One track or untrack. No member that belongs to the subscription may be used once has_ended().
class TrackCommand {
 public:
  TrackCommand(Client& client, PollSubscription& subscription,
               const proto::SubRefreshRequest& request)
      : client_{client},
        request_{request},
        subscription_{subscription},
        trackers_{subscription.trackers()} {}

  Async<CommandResult> track(CommandId id);
  Async<CommandResult> untrack(CommandId id);

 private:
  struct Wanted {
    std::uint64_t version = 0;
    std::size_t batch = 0;
  };

  bool has_ended() const { return trackers_->has_ended() || client_.closed(); }
  bool should_pause(std::size_t keys = 1);
  MaybeYield pause() const { return {client_.loop(), Work::query}; }

  Async<CommandResult> collect_keys();
  Async<CommandResult> check_limits();
  Async<CommandResult> verify_signatures();
  Async<CommandResult> drop_untracked();
  Async<CommandResult> reserve_keys();
  proto::SubRefreshResult result() const;

  Client& client_;
  const proto::SubRefreshRequest& request_;
  PollSubscription& subscription_;
  const std::shared_ptr<TrackerSet> trackers_;
  std::map<std::string_view, Wanted> wanted_;
  std::vector<std::int64_t> expiries_;  // By batch.
  std::size_t keys_in_step_ = 0;
};

bool TrackCommand::should_pause(std::size_t keys) {
  keys_in_step_ += keys;
  if (keys_in_step_ < kKeysPerStep) return false;
  keys_in_step_ = 0;
  return true;
}

Async<CommandResult> TrackCommand::track(CommandId id) {
  for (const auto step :
       {&TrackCommand::collect_keys, &TrackCommand::check_limits, &TrackCommand::verify_signatures,
        &TrackCommand::drop_untracked, &TrackCommand::reserve_keys}) {
    auto running = (this->*step)();
    CommandResult passed = co_await running;
    if (has_ended()) co_return not_subscribed();
    if (!passed) co_return passed;
  }

  client_.outbox().reply(id, result());
  for (keys_in_step_ = 0; !wanted_.empty() && !has_ended();) {
    const auto next = wanted_.extract(wanted_.begin());
    trackers_->track(next.key(), next.mapped().version, expiries_[next.mapped().batch]);
    // The client's versions are of no use if the epoch has changed since it subscribed.
    trackers_->check_epoch(subscription_.tracked_channel().epoch().number);
    if (should_pause()) co_await pause();
  }
  co_return Done{};
}

Async<CommandResult> TrackCommand::untrack(CommandId id) {
  if (request_.untrack.empty()) co_return CommandError{proto::errors::bad_request, "it has no key"};
  auto dropping = drop_untracked();
  CommandResult dropped = co_await dropping;
  if (dropped) client_.outbox().reply(id, proto::SubRefreshResult{});
  co_return dropped;
}

// A null in JSON has become a batch without a signature and items, or an item without a key.
Async<CommandResult> TrackCommand::collect_keys() {
  for (std::size_t index = 0; index < request_.track.size(); ++index) {
    const proto::TrackBatch& batch = request_.track[index];
    if (batch.signature.empty() && batch.items.empty())
      co_return CommandError{proto::errors::bad_request, "a batch is null or empty"};
    for (const proto::KeyedItem& item : batch.items) {
      if (!is_poll_key(item.key)) co_return CommandError{proto::errors::bad_request, kPollKeyRule};
      wanted_[item.key] = {item.version, index};
      if (should_pause()) co_await pause();
    }
  }
  if (wanted_.empty()) co_return CommandError{proto::errors::bad_request, "it has no key"};
  co_return Done{};
}

Async<CommandResult> TrackCommand::check_limits() {
  std::set<std::string_view> dropped;
  for (const std::string& key : request_.untrack) {
    wanted_.erase(key);
    if (trackers_->contains(key)) dropped.insert(key);
    if (should_pause()) co_await pause();
    if (has_ended()) co_return not_subscribed();
  }
  std::size_t added = 0;
  std::size_t bytes = 0;
  for (const auto& entry : wanted_) {
    if (!trackers_->contains(entry.first)) {
      ++added;
      bytes += TrackerIndex::max_bytes_for(entry.first);
    }
    if (should_pause()) co_await pause();
    if (has_ended()) co_return not_subscribed();
  }

  const std::size_t max_keys = subscription_.options().shared_poll.effective_max_keys();
  if (trackers_->size() + added > max_keys + dropped.size()) {
    co_return CommandError{proto::errors::limit_exceeded,
                           "it would pass shared_poll.max_keys_per_connection"};
  }
  if (added > 0 && !client_.context().polls.key_memory().has_room(bytes)) {
    co_return CommandError{proto::errors::too_many_requests,
                           "tracked keys fill their share of node.memory_limit"};
  }
  co_return Done{};
}

Async<CommandResult> TrackCommand::verify_signatures() {
  constexpr std::size_t kKeysPerSignature = 8;  // Checking one costs as much as so many keys do.
  for (const proto::TrackBatch& batch : request_.track) {
    if (should_pause(kKeysPerSignature + batch.items.size())) co_await pause();
    const auto expiry = client_.settings().tracks.verify(batch, client_.user(), request_.channel,
                                                         client_.unix_now());
    if (!expiry) co_return to_command_error(expiry.error());
    expiries_.push_back(*expiry);
  }
  co_return Done{};
}

// Nothing for these keys may follow the reply, not even what `batch_max_delay` is holding.
Async<CommandResult> TrackCommand::drop_untracked() {
  for (const std::string& key : request_.untrack) {
    trackers_->untrack(key);
    if (should_pause()) co_await pause();
    if (has_ended()) co_return not_subscribed();
  }
  if (!request_.untrack.empty()) subscription_.flush_batch();
  co_return Done{};
}

// The home loop drops a direct publish for a key that it does not know, so it is told before the
// client is.
Async<CommandResult> TrackCommand::reserve_keys() {
  if (!subscription_.options().shared_poll.publish_enabled) co_return Done{};
  for (const auto& entry : wanted_) {
    trackers_->reserve(entry.first, expiries_[entry.second.batch]);
    if (should_pause()) co_await pause();
    if (has_ended()) co_return not_subscribed();
  }
  auto reporting = paced(client_.loop(), Work::query, subscription_.tracked_channel().reported());
  co_await reporting;
  co_return Done{};
}

proto::SubRefreshResult TrackCommand::result() const {
  std::int64_t earliest = 0;
  for (const std::int64_t expiry : expiries_) {
    if (expiry != 0 && (earliest == 0 || expiry < earliest)) earliest = expiry;
  }
  if (earliest == 0) return {};
  const std::int64_t ttl = std::clamp<std::int64_t>(earliest - client_.unix_now(), 0,
                                                    std::numeric_limits<std::uint32_t>::max());
  return {.expires = true, .ttl = static_cast<std::uint32_t>(ttl)};
}

}  // namespace

bool changes_tracking(const proto::Command& command) {
  const auto* request = std::get_if<proto::SubRefreshRequest>(&command.request);
  return request != nullptr && changes_tracking(*request);
}

bool changes_tracking(const proto::SubRefreshRequest& request) {
  return request.type == proto::SubRefreshRequest::type_track ||
         request.type == proto::SubRefreshRequest::type_untrack;
}

Async<CommandResult> change_tracking(Client& client, CommandId id,
                                     const proto::SubRefreshRequest& request) {
  // With client.concurrency, the subscribe before it may still be running.
  auto waiting = client.subscriptions().wait_while_busy(request.channel);
  co_await waiting;
  if (client.closed()) co_return Done{};
  const auto subscription = find_poll(client, request.channel);
  if (!subscription) co_return subscription.error();

  TrackCommand command{client, **subscription, request};
  auto running = request.type == proto::SubRefreshRequest::type_track ? command.track(id)
                                                                      : command.untrack(id);
  co_return co_await running;
}

}  // namespace gyre
