#include "server/client/recovery.hpp"

#include <algorithm>
#include <iterator>
#include <limits>
#include <utility>

#include "server/client/client.hpp"
#include "server/client/registry.hpp"
#include "server/hub/encoding.hpp"
#include "server/hub/live_channel.hpp"
#include "server/metrics/series.hpp"
#include "server/runtime/log_throttle.hpp"

namespace gyre {

Recovery::Recovery(Client& client, const Subscription& subscription, const ChannelRules& rules,
                   const SubscriptionPlan& plan, ReplySize* reply, PreparedSubscription& prepared)
    : client_{client},
      subscription_{subscription},
      rules_{rules},
      plan_{plan},
      reply_{reply},
      prepared_{prepared},
      since_{plan.wanted.offset, plan.wanted.epoch},
      is_cache_mode_{plan.recovery_mode == config::RecoveryMode::cache},
      limit_{history_limit(client.settings().client.recovery_max_publication_limit)} {}

Async<CommandResult> Recovery::run() {
  prepared_.result.was_recovering = plan_.wanted.recover;
  // A channel with a broadcast delay skips publications, so it cannot promise a position.
  if ((plan_.features.positioned || plan_.features.recoverable) &&
      !subscription_.live_channel().skips_publications) {
    CommandResult read = co_await read_stream();
    if (!read) co_return read;
  }
  if (plan_.wanted.recover && !since_.epoch.empty() && !prepared_.result.recoverable) {
    log_failure("the subscription is not recoverable: see force_recovery");
  }
  co_return Done{};
}

Async<CommandResult> Recovery::read_stream() {
  auto& [result, delivery, to_push] = prepared_;
  const bool is_recovering = plan_.features.recoverable && plan_.wanted.recover;
  metrics::count(!is_recovering   ? metrics::Action::history_stream_top
                 : is_cache_mode_ ? metrics::Action::history_recover_cache
                                  : metrics::Action::history_recover);
  HistoryQuery query = is_recovering ? recovery_query() : HistoryQuery{};
  query.max_bytes = max_read_bytes(rules_);
  const auto purpose =
      delivery.delta ? HistoryReader::Purpose::deltas : HistoryReader::Purpose::reply;
  auto reading = client_.subscriptions().read_history(subscription_, std::move(query), purpose);
  const auto read = co_await reading;
  if (!read) co_return subscribe_error(read.error());

  // A subscription that has replaced another carries on from that one's position. The top may be
  // ahead of it, with the publications in between still on their way.
  delivery.position =
      subscription_.positioned() && !is_recovering ? subscription_.position() : read->page.top;
  result.positioned = true;
  result.recoverable = plan_.features.recoverable;
  result.epoch = delivery.position->epoch;
  result.offset = delivery.position->offset;
  if (!is_recovering) co_return Done{};
  co_return co_await recover_from(read->page);
}

HistoryQuery Recovery::recovery_query() const {
  if (!is_cache_mode_) return {.limit = limit_, .since = since_};
  return {.limit = prepared_.delivery.filters.empty() ? 1 : limit_,
          .reverse = true,
          .compare_with = since_};
}

Async<CommandResult> Recovery::recover_from(const HistoryPage& page) {
  Expected<Publications, std::string_view> missed = find_missed(page);
  if (missed) {
    std::size_t bytes = reply_bytes(*missed);
    if (prepared_.delivery.delta) {
      // Publications that would fit whole are recovered, however large their deltas turn out.
      const std::size_t limit = rules_.max_publication_bytes();
      const std::size_t max_bytes = bytes > limit ? limit : std::numeric_limits<std::size_t>::max();
      const bool is_encodable = co_await convert_to_deltas(*missed, max_bytes);
      if (!is_encodable) {
        co_return CommandError{proto::disconnects::inappropriate_protocol, kPayloadIsNotJson};
      }
      bytes = std::min(bytes, reply_bytes(*missed));
    }
    const std::optional<std::string> too_large = check_recovered_size(*missed, bytes);
    if (!too_large) {
      ClientMeter::on_recovery(missed->size());
      accept(std::move(*missed), bytes);
      co_return Done{};
    }
    log_failure(*too_large);
  } else if (const bool is_unused_cache = is_cache_mode_ && page.top.offset == 0;
             !is_unused_cache) {
    log_failure(missed.error());
  }

  ClientMeter::on_recovery(std::nullopt);
  const bool rejects = (plan_.wanted.flag & proto::SubscribeRequest::flag_reject_unrecovered) != 0;
  if (is_cache_mode_ || !rejects) co_return Done{};
  co_return CommandError{proto::errors::unrecoverable_position, "history lacks what was missed"};
}

// Returns all that the client has missed, oldest first, or else the reason for the log.
Expected<Publications, std::string_view> Recovery::find_missed(const HistoryPage& page) {
  using namespace std::string_view_literals;
  const proto::StreamPosition& top = page.top;
  const Publications& read = page.publications;
  const auto passes_filter = [this](const SharedPublication& publication) {
    const bool passes = prepared_.delivery.filters.pass(*publication);
    if (!passes) ++filtered_;
    return passes;
  };
  const auto is_for_client = [&](const SharedPublication& publication) {
    if (!passes_filter(publication)) return false;
    const bool is_excluded = *publication->excluded_client == client_.id();
    if (is_excluded) ++excluded_;
    return !is_excluded;
  };

  if (page.gave_up_at_bytes) return "it missed far more than channel.max_publication_size"sv;
  if (page.may_be_incomplete) {
    return "a node has not followed to Redis's new master, and may have published through the old "
           "one"sv;
  }
  if (is_cache_mode_) {
    if (since_.offset > 0 && since_.offset == top.offset && page.continues(since_)) {
      return Publications{};
    }
    if (read.empty()) return "history holds no publication"sv;
    const auto newest = std::ranges::find_if(read, passes_filter);
    if (newest == read.end()) return "no publication that was read matches the tag filter"sv;
    return is_for_client(*newest) ? Publications{*newest} : Publications{};
  }

  if (!since_.epoch.empty() && !page.continues(since_)) return "the stream has another epoch now"sv;
  if (since_.offset > top.offset) return "the client's offset is past the top of the stream"sv;
  if (const std::uint64_t count = top.offset - since_.offset; read.size() != count) {
    if (limit_ >= 0 && std::cmp_greater(count, limit_)) {
      return "it missed more publications than client.recovery_max_publication_limit"sv;
    }
    return "history no longer holds all that it missed: see history_size, history_ttl and "
           "channel.history_memory_limit"sv;
  }
  Publications missed;
  std::ranges::copy_if(read, std::back_inserter(missed), is_for_client);
  return missed;
}

// Leaves the first publication whole, and makes each other one a delta from the one before. It
// stops once it has made more than `max_bytes`. Returns false if the dialect cannot carry one.
Async<bool> Recovery::convert_to_deltas(Publications& missed, std::size_t max_bytes) const {
  SharedPublication base;
  std::size_t bytes = 0;
  for (SharedPublication& publication : missed) {
    co_await MaybeYield{client_.loop(), Work::query};
    const auto delta = base ? useful_delta(*base->data, *publication->data) : std::nullopt;
    base = std::exchange(publication, for_delta_subscriber(client_.dialect(), *publication, delta));
    if (!publication) co_return false;
    bytes += publication->data->size();
    if (bytes > max_bytes) break;
  }
  co_return true;
}

// If `missed`, which counts as `bytes`, is too large to recover, returns the reason for the log.
std::optional<std::string> Recovery::check_recovered_size(const Publications& missed,
                                                          std::size_t bytes) const {
  if (missed.empty()) return std::nullopt;
  const std::size_t other_channels = reply_ != nullptr ? reply_->recovered_bytes : 0;
  if (auto reason = rules_.check_size(other_channels + bytes)) return reason;

  if (std::ranges::any_of(missed, is_too_large_for_reply) &&
      client_.context().clients.size_limited().contains(
          client_.user(), client_.identity().app_name(), client_.loop().now())) {
    return "it missed a publication over 1 MiB, and has lately closed with 1009 (message too big) "
           "or left before it had read such a recovery";
  }

  // Recovered pushes do not count against the writer's limit, so they are bounded here.
  const std::size_t most = WriterConfig::kMinQueueMessages * rules_.max_publication_bytes();
  if (client_.writer().stalled_bytes() + bytes <= most) return std::nullopt;
  return "the client has too much unread already: 16 times channel.max_publication_size";
}

void Recovery::accept(Publications missed, std::size_t bytes) {
  auto& [result, delivery, to_push] = prepared_;
  if (delivery.delta && !missed.empty()) delivery.delta_base_offset = missed.back()->offset;
  result.recovered = delivery.recovered = true;
  if (!is_cache_mode_ || !missed.empty()) result.offset = since_.offset;
  if (client_.context().tracer.is_on()) trace_success(missed.size());
  if (reply_ != nullptr) reply_->recovered_bytes += bytes;
  if (try_add_to_reply(missed)) {
    result.publications = std::move(missed);
  } else if (!missed.empty()) {
    // The connection may end between the reply and the pushes. In cache mode the client's offset
    // may belong to another epoch, and must not then be mistaken for the top of this one.
    if (is_cache_mode_) result.offset = missed.front()->offset - 1;
    to_push = std::move(missed);
  }
}

bool Recovery::try_add_to_reply(const Publications& missed) {
  if (reply_ == nullptr) return false;
  const Writer& writer = client_.writer();
  const std::size_t total = reply_->bytes + max_encoded_bytes(missed);
  // Many large replies, to subscribes that run side by side, would get the client closed as slow.
  const bool has_room =
      !writer.blocked() || writer.stalled_bytes() + total <= writer.config().max_queue_bytes / 2;
  if (!has_room || total > kMaxRecoveryReplyBytes) return false;
  reply_->bytes = total;
  return true;
}

void Recovery::trace_success(std::size_t count) const {
  std::string reason =
      "recovered " + std::to_string(count) + " since offset " + std::to_string(since_.offset);
  if (filtered_ > 0) reason += "; a tag filter left out " + std::to_string(filtered_);
  if (excluded_ > 0) {
    reason += "; skip_sender or exclude_client left out " + std::to_string(excluded_);
  }
  subscription_.trace(TraceEvent::Kind::recovery, reason);
}

void Recovery::log_failure(std::string_view reason) const {
  if (client_.context().tracer.is_on()) {
    subscription_.trace(TraceEvent::Kind::recovery, "failed: " + std::string{reason});
  }
  static log::Throttled failed{"recovery failed"};
  failed.write(log::Level::info, reason,
               {{"client", client_.id()},
                {"user", client_.user()},
                {"channel", plan_.channel},
                {"epoch", since_.epoch},
                {"offset", since_.offset},
                {"reason", reason}});
}

}  // namespace gyre
