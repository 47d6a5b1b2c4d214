#include "server/poll/poll_subscription.hpp"

#include <utility>

#include "server/client/client.hpp"
#include "server/client/pacing.hpp"
#include "server/poll/shared_polls.hpp"
#include "server/poll/tracked_channel.hpp"

namespace gyre {

PollSubscription::~PollSubscription() {
  if (trackers_) tracked_channel_->remove(std::move(trackers_));
}

Async<CommandResult> PollSubscription::read_initial_state(const ChannelRules& rules,
                                                          SubscriptionPlan& plan,
                                                          std::size_t* /*reply_bytes*/,
                                                          PreparedSubscription& prepared) {
  if (!server_filters().empty()) {
    co_return CommandError{proto::errors::not_available,
                           "server_tags_filter needs tags, which a shared poll's items lack"};
  }
  tracked_channel_ = &client().context().polls.open(loop(), channel(), rules.share(plan.options));
  trackers_ = tracked_channel_->add(*this, client().writer(),
                                    options().shared_poll.effective_extra_delay());
  auto opening = paced(loop(), Work::query, tracked_channel_->reported());
  co_await opening;

  const PollEpoch& epoch = tracked_channel_->epoch();
  trackers_->set_epoch(epoch.number);
  prepared.result.epoch = epoch.name;
  prepared.result.type = static_cast<std::int32_t>(config::SubscriptionType::shared_poll);
  co_return Done{};
}

// A refresh may have brought a filter since read_initial_state().
void PollSubscription::start(PreparedSubscription prepared) {
  Subscription::start(std::move(prepared));
  apply_grants();
}

const proto::Unsubscribe& PollSubscription::failure() const {
  return server_filters().empty() ? Subscription::failure() : proto::unsubscribes::filter_changed;
}

void PollSubscription::apply_grants() {
  if (live() && !server_filters().empty()) fail(Fault::insufficient_state);
}

}  // namespace gyre
