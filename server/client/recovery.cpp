#include "server/client/recovery.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "server/client/channel_readers.hpp"
#include "server/client/client.hpp"
#include "server/client/history_gap.hpp"
#include "server/client/registry.hpp"
#include "server/client/replay.hpp"
#include "server/hub/encoding.hpp"
#include "server/hub/live_channel.hpp"
#include "server/metrics/series.hpp"

namespace gyre {

Recovery::Recovery(Client& client, const Subscription& subscription, const ChannelRules& rules,
                   const SubscriptionPlan& plan, std::size_t* reply_bytes,
                   PreparedSubscription& prepared)
    : client_{client},
      subscription_{subscription},
      rules_{rules},
      plan_{plan},
      reply_bytes_{reply_bytes},
      prepared_{prepared},
      since_{plan.wanted.offset, plan.wanted.epoch},
      limit_{history_limit(client.settings().client.recovery_max_publication_limit)} {}

Async<CommandResult> Recovery::run() {
  constexpr std::string_view kNotRecoverable =
      "the subscription is not recoverable: see force_recovery";

  prepared_.result.was_recovering = plan_.wanted.recover;
  // A channel with a broadcast delay skips publications, so it cannot promise a position.
  if ((plan_.features.positioned || plan_.features.recoverable) &&
      !subscription_.live_channel().skips_publications) {
    CommandResult read = co_await read_stream();
    if (!read) co_return read;
  }
  if (plan_.wanted.recover && !prepared_.result.recoverable) {
    if (!since_.epoch.empty()) subscription_.log_failed_recovery(since_, kNotRecoverable);
    if (plan_.tells_gap) prepared_.gap = kNotRecoverable;
  }
  co_return Done{};
}

Async<CommandResult> Recovery::read_stream() {
  proto::SubscribeResult& result = prepared_.result;
  const bool is_recovering = plan_.features.recoverable && plan_.wanted.recover;
  const auto read = co_await read_history(is_recovering);
  if (!read) co_return subscribe_error(read.error());

  // A subscription that has replaced another carries on from that one's position. The top may be
  // ahead of it, with the publications in between still on their way.
  prepared_.delivery.position =
      subscription_.positioned() && !is_recovering ? subscription_.position() : read->page.top;
  result.positioned = true;
  result.recoverable = plan_.features.recoverable;
  result.epoch = prepared_.delivery.position->epoch;
  result.offset = prepared_.delivery.position->offset;
  if (!is_recovering) co_return Done{};
  if (subscription_.is_cache()) co_return co_await recover_cache(read->page);
  co_return co_await recover_stream(read->page);
}

Async<EngineResult<HistoryReader::Result>> Recovery::read_history(bool is_recovering) const {
  using Purpose = HistoryReader::Purpose;
  HistoryReader& reader = client_.context().readers.history(client_.loop());
  const ChannelRef channel{subscription_.channel(), subscription_.options()};
  const Purpose purpose = prepared_.delivery.delta ? Purpose::deltas : Purpose::reply;
  const int count = limit_ >= 0 ? limit_ : kResultPublications;
  HistoryQuery query{.max_bytes = max_read_bytes(rules_)};

  if (!is_recovering) {
    metrics::count(metrics::Action::history_stream_top);
    return reader.read(channel, std::move(query));
  }
  if (subscription_.is_cache()) {
    metrics::count(metrics::Action::history_recover_cache);
    query.limit = prepared_.delivery.filters.empty() ? 1 : count;
    query.reverse = true;
    query.compare_with = since_;
    return reader.read(channel, std::move(query), purpose);
  }
  metrics::count(metrics::Action::history_recover);
  // Without a reply to fill, one publication shows whether history reaches back far enough.
  return read_missed(reply_bytes_ != nullptr ? count : 1, purpose);
}

// Most clients have missed little, and hundreds of such reads may be under way at once. As many
// long ones would keep the loop busy with the engine's answers, so those wait for a permit.
Async<EngineResult<HistoryReader::Result>> Recovery::read_missed(
    int count, HistoryReader::Purpose purpose) const {
  constexpr int kFewPublications = 32;
  HistoryReader& reader = client_.context().readers.history(client_.loop());
  const auto read = [&](int limit) {
    return reader.read_prefix(
        {subscription_.channel(), subscription_.options()},
        {.limit = limit, .since = since_, .max_bytes = kMaxRecoveryReplyBytes},
        {1, max_read_bytes(rules_)}, purpose);
  };
  {
    auto reading = read(std::min(count, kFewPublications));
    auto first = co_await reading;
    const bool has_more = first && count > kFewPublications &&
                          std::ssize(first->page.publications) == kFewPublications &&
                          first->page.publications.back()->offset < first->page.top.offset;
    if (!has_more) co_return first;
  }
  auto admitting = reader.admit_long_recovery();
  const EngineResult<Permit> permit = co_await admitting;
  if (!permit) co_return permit.error();
  auto reading = read(count);
  co_return co_await reading;
}

Async<CommandResult> Recovery::recover_stream(const HistoryPage& page) {
  if (const std::optional<HistoryGap> gap = find_gap(page, since_, limit_)) {
    if (!subscription_.survives_gaps()) co_return refuse(gap->reason);
    // The replay finds the gap again, and tells the client.
    ClientMeter::on_recovery(std::nullopt);
    replay_from({since_.offset, since_.epoch.empty() ? page.top.epoch : since_.epoch});
    co_return Done{};
  }

  const std::uint64_t unread = page.top.offset - since_.offset - page.publications.size();
  if (is_too_large_for_client(page.publications, unread > 0)) {
    co_return refuse(SizeLimitedClients::kReason);
  }
  prepared_.result.offset = since_.offset;
  co_await accept(page.publications, unread);
  co_return Done{};
}

Async<CommandResult> Recovery::recover_cache(const HistoryPage& page) {
  const Publications& read = page.publications;
  if (const auto reason = check_usable(page)) co_return refuse(*reason);
  if (page.top.offset == 0) {  // Nothing has been published, so nothing is missing.
    ClientMeter::on_recovery(std::nullopt);
    co_return Done{};
  }
  if (since_.offset == page.top.offset && page.continues(since_)) {
    co_await accept({}, 0);
    co_return Done{};
  }

  const auto newest = std::ranges::find_if(read, [this](const SharedPublication& publication) {
    return prepared_.delivery.filters.pass(*publication);
  });
  if (newest == read.end()) {
    co_return refuse(read.empty() ? "history holds no publication"
                                  : "no publication that was read matches the tag filter");
  }
  filtered_ = static_cast<std::size_t>(newest - read.begin());
  const std::span<const SharedPublication> missed{newest, 1};
  if (is_too_large_for_client(missed, false)) co_return refuse(SizeLimitedClients::kReason);
  co_await accept(missed, 0);

  // The connection may end between the reply and the replay. The client's own offset may belong to
  // another epoch, and must not then be mistaken for the top of this one.
  if (prepared_.delivery.replays) prepared_.result.offset = prepared_.delivery.position->offset;
  if (!prepared_.result.publications.empty()) prepared_.result.offset = since_.offset;
  co_return Done{};
}

// Whether the client has lately been cut off by a large publication, and would get one again.
bool Recovery::is_too_large_for_client(std::span<const SharedPublication> first,
                                       bool has_more) const {
  if (subscription_.survives_gaps()) return false;
  const auto is_limited = [this](std::string_view channel) {
    return client_.context().clients.size_limited().contains(
        client_.user(), client_.identity().app_name(), client_.loop().now(), channel);
  };
  const auto is_too_large = [this](const SharedPublication& publication) {
    return is_too_large_for_reply(*publication) && prepared_.delivery.filters.pass(*publication);
  };
  return (std::ranges::any_of(first, is_too_large) && is_limited({})) ||
         (has_more && is_limited(subscription_.channel()));
}

// The client has missed `missed`, and then `unread` more.
Async<> Recovery::accept(std::span<const SharedPublication> missed, std::uint64_t unread) {
  prepared_.result.recovered = prepared_.delivery.recovered = true;
  // If a replay follows anyway, the reply stays small, so that it does not time out on a slow link.
  const bool may_all_fit = unread == 0 && max_encoded_bytes(missed) <= kMaxRecoveryReplyBytes;
  auto adding = add_to_result(missed, may_all_fit ? kMaxRecoveryReplyBytes : Replay::kMaxPageBytes);
  const std::size_t done = co_await adding;
  if (done < missed.size() || unread > 0) {
    const std::uint64_t reached = missed.front()->offset - 1 + done;
    replay_from({reached, prepared_.result.epoch});
  }
  const std::uint64_t count = prepared_.result.publications.size() + missed.size() - done + unread;
  ClientMeter::on_recovery(count);
  if (client_.context().tracer.is_on()) trace_success(count);
  co_return Done{};
}

// Returns how many of `missed` the result has dealt with before the reply reached `max_bytes`. With
// deltas, the first that it gets is whole, and each other one is a delta from the one before.
Async<std::size_t> Recovery::add_to_result(std::span<const SharedPublication> missed,
                                           std::size_t max_bytes) {
  const proto::Publication* base = nullptr;
  std::size_t done = 0;
  for (; done < missed.size(); ++done) {
    const proto::Publication& publication = *missed[done];
    if (!is_for_client(publication)) continue;
    if (reply_bytes_ == nullptr) break;

    SharedPublication sent = missed[done];
    if (prepared_.delivery.delta) {
      co_await MaybeYield{client_.loop(), Work::query};
      std::optional<std::string> delta;
      if (base != nullptr) delta = useful_delta(*base->data, *publication.data);
      sent = for_delta_subscriber(client_.dialect(), publication, delta);
    }
    if (!sent || !reserve_in_reply(max_encoded_bytes(*sent), max_bytes)) break;
    prepared_.result.publications.push_back(std::move(sent));
    prepared_.delivery.delta_base_offset = publication.offset;
    base = &publication;
  }
  co_return done;
}

bool Recovery::is_for_client(const proto::Publication& publication) {
  if (!prepared_.delivery.filters.pass(publication)) {
    ++filtered_;
    return false;
  }
  const bool is_excluded = *publication.excluded_client == client_.id();
  if (is_excluded) ++excluded_;
  return !is_excluded;
}

bool Recovery::reserve_in_reply(std::size_t bytes, std::size_t max_bytes) {
  const Writer& writer = client_.writer();
  const std::size_t total = *reply_bytes_ + bytes;
  // Many large replies, to subscribes that run side by side, would get the client closed as slow.
  const bool has_room =
      !writer.blocked() || writer.stalled_bytes() + total <= writer.config().max_queue_bytes / 2;
  if (!has_room || client_.outbox().is_backed_up() || total > max_bytes) return false;
  *reply_bytes_ = total;
  return true;
}

void Recovery::replay_from(proto::StreamPosition position) {
  prepared_.delivery.position = std::move(position);
  prepared_.delivery.replays = true;
}

// The subscription goes on from the top, unless the client has asked for an error instead.
CommandResult Recovery::refuse(std::string_view reason) {
  ClientMeter::on_recovery(std::nullopt);
  subscription_.log_failed_recovery(since_, reason);
  if (plan_.tells_gap) prepared_.gap = reason;
  const bool rejects = (plan_.wanted.flag & proto::SubscribeRequest::flag_reject_unrecovered) != 0;
  if (subscription_.is_cache() || !rejects) return Done{};
  return CommandError{proto::errors::unrecoverable_position, "history lacks what was missed"};
}

void Recovery::trace_success(std::uint64_t count) const {
  std::string reason =
      "recovered " + std::to_string(count) + " since offset " + std::to_string(since_.offset);
  if (filtered_ > 0) reason += "; a tag filter left out " + std::to_string(filtered_);
  if (excluded_ > 0) {
    reason += "; skip_sender or exclude_client left out " + std::to_string(excluded_);
  }
  subscription_.trace(TraceEvent::Kind::recovery, reason);
}

}  // namespace gyre
