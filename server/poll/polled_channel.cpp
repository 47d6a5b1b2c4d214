#include "server/poll/polled_channel.hpp"

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "server/hub/delivery.hpp"
#include "server/poll/answer_reader.hpp"
#include "server/poll/direct_publish.hpp"
#include "server/poll/shared_polls.hpp"
#include "server/runtime/log_throttle.hpp"
#include "util/strings.hpp"

namespace gyre {
namespace {

using EffectKind = PolledKeys::Effect::Kind;

// A new epoch is remembered this long, or until a client tracks again. The clients that it has
// unsubscribed must find it when they return, or the next answer would unsubscribe them again.
constexpr std::chrono::seconds kTimeToLearnEpoch{30};

std::optional<std::string> check_item(const ChannelRules& rules,
                                      const config::ChannelOptions& options,
                                      const PolledItem& item) {
  if (auto too_large = rules.check_size(item.data.size())) return too_large;
  if (!is_utf8(item.data)) return "the data is not UTF-8";
  if (rules.is_entry_without_data(options, item.data)) return std::nullopt;
  const auto refusal = rules.check_data(options, item.data);
  if (!refusal) return std::nullopt;
  return std::string{refusal->reason};
}

poll_metrics::ItemResult result_of(EffectKind kind) {
  using enum poll_metrics::ItemResult;
  if (kind == EffectKind::changed) return changed;
  return kind == EffectKind::removed ? removed : unchanged;
}

}  // namespace

PolledChannel::PolledChannel(SharedPolls& polls, Loop& loop, std::string name,
                             PollSettings settings)
    : polls_{polls},
      loop_{loop},
      name_{std::move(name)},
      settings_{std::move(settings)},
      keys_{settings_.options->shared_poll.is_versioned(), polls.last_version()} {
  if (!settings_.options->shared_poll.is_versioned()) epoch_.name = polls.own_epoch();
  poll_metrics::channels.at().add(1);
}

PolledChannel::~PolledChannel() {
  poll_metrics::channels.at().add(-1);
  for (const SharedParcel& parcel : publishes_) polls_.publish_memory().remove(parcel->bytes);
}

// If a reload has removed the namespace, its subscriptions go on with the last options it had.
const config::ChannelOptions& PolledChannel::options() {
  const Settings& node = polls_.settings(loop_);
  const config::ChannelOptions* newest = node.rules.find(name_);
  if (newest != nullptr && newest->is_shared_poll()) {
    if (auto shared = node.rules.share(*newest); shared != settings_.options)
      settings_ = {std::move(shared), node.backend.for_shared_poll(*newest)};
  }
  return *settings_.options;
}

void PolledChannel::on_reports(std::size_t loop, const std::vector<KeyReport>& reports) {
  shutdown_.cancel();
  loops_.insert(loop);
  for (const KeyReport& report : reports) {
    keys_.apply(loop, report);
    if (report.is_tracked && report.lowest_version) keep_until_ = {};
  }
  poller_.on_keys_changed();
}

void PolledChannel::on_leave(std::size_t loop) {
  loops_.erase(loop);
  if (!loops_.empty()) return;
  if (epoch_.number == 1) return shut_down();  // It has learnt no epoch that it could remember.
  const Duration delay = options().shared_poll.effective_shutdown_delay();
  loop_.schedule(shutdown_, std::max<TimePoint>(loop_.now() + delay, keep_until_));
}

void PolledChannel::shut_down() { polls_.remove(*this); }

void PolledChannel::on_event(const SharedParcel& parcel) {
  const Delivery& delivery = as_delivery(parcel);
  if (delivery.is_join_or_leave() || !options().shared_poll.publish_enabled) return;
  if (!delivery.is_publication()) {
    if (!delivery.event.ongoing) recover_lost_publishes();
    return;
  }
  if (!polls_.publish_memory().has_room()) {
    poll_metrics::dropped_notifications.at().add();
    return recover_lost_publishes();
  }
  polls_.publish_memory().add(parcel->bytes);
  publishes_.push_back(parcel);
  if (!applying_publishes_.running()) applying_publishes_ = apply_publishes();
}

void PolledChannel::recover_lost_publishes() {
  keys_.cancel_skips();
  poller_.start_cycle_soon();
}

Async<> PolledChannel::apply_publishes() {
  while (!publishes_.empty()) {
    co_await MaybeYield{loop_, Work::fan_out};
    UpdatesByLoop updates;
    std::optional<std::string> new_epoch;
    do {
      const SharedParcel parcel = std::move(publishes_.front());
      publishes_.pop_front();
      polls_.publish_memory().remove(parcel->bytes);
      const auto value = unwrap_direct_publish(*as_delivery(parcel).event.publication, name_);
      if (!value || !keys_.is_tracked(value->key)) continue;
      if (value->epoch != epoch_.name) {
        new_epoch = value->epoch;
        break;
      }
      const PolledItem item{.key = value->key, .data = *value->data, .version = value->version};
      const PolledKeys::Effect effect = keys_.accept_publish(item);
      using enum poll_metrics::PublishResult;
      poll_metrics::publishes.at(effect.kind == EffectKind::changed ? applied : skipped).add();
      add_update(item, effect, updates);
    } while (!publishes_.empty() && !loop_.slice_is_over());

    Async<> sending = send(std::move(updates));
    if (new_epoch) {
      Async<> adopting = adopt_epoch(std::move(*new_epoch));
      co_await adopting;
    }
    co_await sending;
  }
  co_return Done{};
}

// The answer is read twice, since nothing in it counts unless all of it is valid, and since its
// epoch may follow its items.
Async<> PolledChannel::apply_answer(std::string_view body, const Questions& questions,
                                    std::uint64_t epoch, poll_metrics::Trigger trigger) {
  AnswerReader whole{body};
  std::size_t items = 0;
  while (!whole.at_end()) {
    co_await MaybeYield{loop_, Work::query};
    if (whole.step()) ++items;
  }
  if (const auto problem = whole.problem()) {
    proxy().count_unusable_poll();
    report_failure(trigger, *problem);
    co_return Done{};
  }
  poll_metrics::answer_items.at(settings_.options->shared_poll.proxy_name).observe(items);
  // An answer to versions of an earlier epoch says nothing about the present one.
  if (!whole.has_result() || epoch != epoch_.number) co_return Done{};
  if (settings_.options->shared_poll.is_versioned() && whole.epoch() != epoch_.name) {
    Async<> adopting = adopt_epoch(whole.epoch());
    co_return co_await adopting;
  }

  AnswerReader reader{body};
  while (!reader.at_end()) {
    co_await MaybeYield{loop_, Work::query};
    if (epoch != epoch_.number) break;
    UpdatesByLoop updates;
    do {
      if (const auto item = reader.step()) apply_item(*item, questions, trigger, updates);
    } while (!reader.at_end() && !loop_.slice_is_over());
    Async<> sending = send(std::move(updates));
    co_await sending;
  }
  co_return Done{};
}

void PolledChannel::apply_item(const PolledItem& item, const Questions& questions,
                               poll_metrics::Trigger trigger, UpdatesByLoop& updates) {
  if (!keys_.is_tracked(item.key)) return;
  const auto found = questions.find(item.key);
  const Question* const asked = found != questions.end() ? &found->second : nullptr;
  if (!item.removed) {
    // An item that the backend knows to be unchanged needs no data.
    if (asked != nullptr && asked->sent_version != 0 && item.version <= asked->sent_version)
      return poll_metrics::items.at(trigger, poll_metrics::ItemResult::unchanged).add();
    if (const auto problem = check_item(polls_.settings(loop_).rules, *settings_.options, item))
      return report_failure(trigger, "the item " + quote(item.key) + " is left out: " + *problem);
  }
  const PolledKeys::Effect effect = keys_.accept_answer(item, asked);
  poll_metrics::items.at(trigger, result_of(effect.kind)).add();
  add_update(item, effect, updates);
}

void PolledChannel::add_update(const PolledItem& item, const PolledKeys::Effect& effect,
                               UpdatesByLoop& updates) const {
  if (effect.kind == EffectKind::none) return;
  auto publication = std::make_shared<proto::Publication>();
  publication->key = item.key;
  publication->removed = effect.kind == EffectKind::removed;
  publication->version = effect.version;
  if (!publication->removed) publication->data = std::string{item.data};
  ChannelEvent event{.channel = name_, .publication = std::move(publication)};

  KeyUpdate update{.whole = std::make_shared<Delivery>(event)};
  if (effect.base_version != 0 && !item.prev_data.empty() && !item.data.empty() &&
      !settings_.options->allowed_delta_types.empty()) {
    event.previous = std::make_shared<proto::Publication>(
        proto::Publication{.data = std::string{item.prev_data}});
    update.delta = std::make_shared<Delivery>(std::move(event));
    update.base_version = effect.base_version;
  }
  for (const std::size_t loop : effect.loops) updates[loop].push_back(update);
}

// All batches are on their way before the first wait, so each loop gets updates in their order.
Async<> PolledChannel::send(UpdatesByLoop updates) {
  std::vector<Future<Done>> deliveries;
  for (auto& [loop, list] : updates) {
    const Future<Done>& delivered = deliveries.emplace_back(loop_);
    polls_.send_to_loop(loop, name_, {epoch_, std::move(list)}, delivered.completion());
  }
  for (Future<Done>& delivered : deliveries) co_await delivered;
  co_return Done{};
}

Async<> PolledChannel::adopt_epoch(std::string name) {
  static log::Throttled changed{"shared poll has a new epoch"};
  changed.info({{"channel", name_}, {"epoch", name}, {"previous", epoch_.name}});
  epoch_ = {std::move(name), epoch_.number + 1};
  keep_until_ = loop_.now() + kTimeToLearnEpoch;
  keys_.forget_versions();
  UpdatesByLoop to_all;
  for (const std::size_t loop : loops_) to_all.try_emplace(loop);
  return send(std::move(to_all));
}

void PolledChannel::report_failure(poll_metrics::Trigger trigger, std::string_view reason) const {
  static log::Throttled failed{"shared poll failed"};
  failed.write(log::Level::error, reason, {{"channel", name_}, {"error", reason}});
  poll_metrics::errors.at(trigger).add();
}

}  // namespace gyre
