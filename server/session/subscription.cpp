#include "server/session/subscription.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "proto/filter.hpp"
#include "server/hub/hub.hpp"
#include "server/hub/live_channel.hpp"
#include "server/metrics/series.hpp"
#include "server/runtime/alarm.hpp"
#include "server/runtime/log_throttle.hpp"
#include "server/session/pacing.hpp"
#include "server/session/recovery.hpp"
#include "server/session/session.hpp"

namespace gyre {
namespace {

using proto::SubscribeRequest;

// For a stream's top that is still in a mailbox or a medium, or on its way from the broker.
constexpr std::chrono::seconds kTimeToArrive{1};

// A recovery must not make a reply larger. Some clients take no more (those of iOS and Python, by
// default), and on a slow link an SDK's wait for the reply would time out. Either would reconnect,
// and ask for the same again.
constexpr std::size_t kMaxRecoveryReplyBytes = std::size_t{1} << 20;

bool is_over_one_mib(const SharedPublication& publication) {
  return kMaxBareResultBytes + max_encoded_bytes({publication}) > kMaxRecoveryReplyBytes;
}

Verdict check_filter(const SubscriptionPlan& plan) {
  if (!plan.request.tf) return std::nullopt;
  if (!plan.options.allow_tags_filter) {
    return Failure{proto::errors::bad_request, "the namespace lacks allow_tags_filter"};
  }
  if (const auto flaw = proto::validate(*plan.request.tf)) {
    return Failure{proto::errors::bad_request, "malformed tag filter: " + std::string{*flaw}};
  }
  return std::nullopt;
}

// A filter skips publications that later deltas would need as their base.
bool gets_deltas(const SubscriptionPlan& plan) {
  const auto& allowed = plan.options.allowed_delta_types;
  return !plan.request.tf && std::ranges::find(allowed, plan.request.delta) != allowed.end();
}

// The JavaScript SDK's Protobuf build asks for ids, and then drops every push that has one: it
// decodes them into objects, which never compare equal. Nothing reliably tells it from other SDKs.
bool gets_compaction(const SubscriptionPlan& plan, Dialect dialect) {
  return plan.options.allow_channel_compaction && format_of(dialect) == proto::Format::json &&
         (plan.request.flag & SubscribeRequest::flag_channel_compaction) != 0;
}

std::uint32_t saturated(std::int64_t number) {
  return static_cast<std::uint32_t>(
      std::min<std::int64_t>(number, std::numeric_limits<std::uint32_t>::max()));
}

// What may work next time ends the connection, so that the client tries again from the start.
Failure engine_failure(const EngineError& error) {
  if (error.kind != EngineError::Kind::failure) return failure_of(error);
  return {proto::disconnects::internal_server_error, error.message};
}

}  // namespace

Subscription::Subscription(Session& session, std::string channel, Source source,
                           std::uint32_t generation)
    : Subscriber{session.loop(), session.writer(), session.dialect(), session.meter().transport()},
      session_{session},
      channel_{std::move(channel)},
      generation_{generation},
      source_{source} {}

Subscription::~Subscription() {
  const SessionContext& node = session_.node();
  if (started_) session_.meter().add_subscriptions(-1);
  detach();
  if (has_presence_) node.channels.remove_presence(channel_, session_.client_id());
  if (owes_leave_) node.channels.publish_leave(channel_, client_info());
  tell_observer_of_end();
}

void Subscription::detach() {
  if (attached()) session_.node().hub.detach(*this);
  position_check_ = {};
}

void Subscription::replace(std::unique_ptr<Subscription> old,
                           const config::ChannelOptions& options) {
  session_.node().hub.attach(*this, {channel_, options});
  session_.node().hub.mark_subscribed(*this);  // The client is subscribed all along.
  take_over_from(*old);
  old->flush_batch();
  owes_leave_ = std::exchange(old->owes_leave_, false);
  observed_ = std::exchange(old->observed_, false);
}

Async<Verdict> Subscription::enter(const ChannelRules& rules, SubscriptionPlan& plan) {
  const std::int64_t now = loop().clock().unix_seconds();
  if (plan.grant.expire_at != 0 && plan.grant.expire_at <= now) {
    co_return Failure{proto::errors::expired, "the subscription's expire_at is not in the future"};
  }
  if (Verdict failure = check_filter(plan)) co_return failure;

  options_ = rules.share(plan.options);
  info_ = std::move(plan.grant.info);
  expire_at_ = plan.grant.expire_at;
  emits_join_leave_ = plan.features.emit_join_leave;
  // Joins fill mailboxes as publications do, and there are no more leaves than joins.
  if (emits_join_leave_ && session_.node().hub.must_wait(loop(), channel_)) {
    co_await session_.wait_for_room(channel_);
  }

  const SessionContext& node = session_.node();
  if (!attached()) node.hub.attach(*this, ref());
  auto confirming = paced(loop(), Work::query, node.hub.subscribe_broker(*this));
  EngineResult<Done> entered = co_await confirming;
  if (entered && plan.features.presence) {
    has_presence_ = true;  // Even a call that fails may have left the entry.
    auto adding =
        paced(loop(), Work::query, node.channels.add_presence(loop(), channel_, client_info()));
    entered = co_await adding;
  }
  if (!entered) co_return engine_failure(entered.error());
  co_return std::nullopt;
}

Async<Expected<Subscription::Prepared, Failure>> Subscription::prepare(const ChannelRules& rules,
                                                                       SubscriptionPlan& plan) {
  Prepared prepared;
  auto& [result, terms] = prepared;
  terms.join_leave = plan.features.push_join_leave;
  if (plan.request.tf) terms.filter = std::make_unique<proto::FilterNode>(*plan.request.tf);
  result.delta = terms.delta = gets_deltas(plan);
  result.data = std::move(plan.grant.data);
  result.was_recovering = plan.request.recover;

  // A broadcast delay skips publications, so nothing can promise a position there.
  if ((plan.features.positioned || plan.features.recoverable) &&
      !live_channel().skips_publications) {
    Verdict failure = co_await locate(rules, plan, prepared);
    if (failure) co_return std::move(*failure);
  }
  if (plan.request.recover && !plan.request.epoch.empty() && !result.recoverable) {
    log_failed_recovery(plan, "the subscription is not recoverable: see force_recovery");
  }

  if (client_side()) {
    result.expires = expire_at_ != 0 && !plan.options.sub_refresh_proxy_enabled;
    if (result.expires)
      result.ttl = saturated(std::max<std::int64_t>(expire_at_ - loop().clock().unix_seconds(), 1));
    result.publish_debounce =
        saturated(plan.options.client_publish_debounce_interval / std::chrono::milliseconds{1});
    terms.compact = gets_compaction(plan, session_.dialect());
    if (terms.compact) result.id = live_channel().id;
  }
  co_return prepared;
}

// Finds the stream's top and, if the client asks, what lies between its own position and that.
Async<Verdict> Subscription::locate(const ChannelRules& rules, const SubscriptionPlan& plan,
                                    Prepared& prepared) {
  const SessionContext& node = session_.node();
  auto& [result, terms] = prepared;
  const proto::StreamPosition since{plan.request.offset, plan.request.epoch};
  const Recovery recovery{plan.recovery_mode, since, terms.filter.get(),
                          history_limit(node.config.client.recovery_max_publication_limit)};
  const bool recoverable = plan.features.recoverable;
  const bool recovering = recoverable && plan.request.recover;

  metrics::count(recovering ? recovery.action() : metrics::Action::history_stream_top);
  HistoryQuery query = recovering ? recovery.query() : HistoryQuery{};
  query.max_bytes = max_read_bytes(rules);
  using enum HistoryReads::Purpose;
  auto reading = session_.read_stream(*this, std::move(query), terms.delta ? deltas : reply);
  const auto read = co_await reading;
  if (!read) co_return engine_failure(read.error());
  const HistoryPage& page = read->page;

  // The top may be ahead of what a predecessor has been sent, with the rest still on its way.
  terms.position = positioned() && !recovering ? position() : page.top;
  result.positioned = true;
  result.recoverable = recoverable;
  result.epoch = terms.position->epoch;
  result.offset = terms.position->offset;
  if (!recovering) co_return std::nullopt;

  std::optional<Publications> missed = recovery.missed(page);
  std::size_t bytes = 0;
  if (missed) {
    bytes = reply_bytes(*missed);
    if (terms.delta) {
      // If they would fit whole, they are recovered whatever their deltas come to.
      const std::size_t limit = rules.max_publication_bytes();
      auto chaining = chain_deltas(loop(), session_.dialect(), *missed,
                                   bytes > limit ? limit : std::numeric_limits<std::size_t>::max());
      const bool is_encodable = co_await chaining;
      if (!is_encodable) co_return not_json();
      bytes = std::min(bytes, reply_bytes(*missed));
    }
    if (const auto reason = check_recovery_size(rules, plan, *missed, bytes)) {
      log_failed_recovery(plan, *reason);
      missed.reset();
    }
  } else if (plan.recovery_mode != config::RecoveryMode::cache || page.top.offset > 0) {
    // A cache in which nothing was ever published has lost nothing.
    log_failed_recovery(plan, recovery.why_failed(page));
  }
  SessionMeter::on_recovery(missed);
  if (!missed) {
    if (plan.recovery_mode == config::RecoveryMode::cache ||
        (plan.request.flag & SubscribeRequest::flag_reject_unrecovered) == 0) {
      co_return std::nullopt;
    }
    co_return Failure{proto::errors::unrecoverable_position, "history lacks what was missed"};
  }

  if (terms.delta && !missed->empty()) terms.delta_base_offset = missed->back()->offset;
  result.recovered = terms.recovered = true;
  result.offset = since.offset;
  if (plan.reply != nullptr) plan.reply->recovered_bytes += bytes;
  if (plan.reply != nullptr && add_to_reply(*plan.reply, *missed)) {
    result.publications = std::move(*missed);
  } else if (!missed->empty()) {
    // The connection may end between the reply and the pushes. In cache mode the client's offset
    // may be one of another epoch, and must not then pass for the top of this one.
    if (plan.recovery_mode == config::RecoveryMode::cache) {
      result.offset = missed->front()->offset - 1;
    }
    terms.missed = std::move(*missed);
  }
  co_return std::nullopt;
}

// Why `missed`, which counts for so many bytes, is too large to be recovered, if it is.
std::optional<std::string> Subscription::check_recovery_size(const ChannelRules& rules,
                                                             const SubscriptionPlan& plan,
                                                             const Publications& missed,
                                                             std::size_t bytes) const {
  if (missed.empty()) return std::nullopt;
  const std::size_t earlier = plan.reply != nullptr ? plan.reply->recovered_bytes : 0;
  if (auto reason = rules.check_size(earlier + bytes)) return reason;

  if (std::ranges::any_of(missed, is_over_one_mib) &&
      session_.node().clients.size_limited().contains(session_.user(), session_.app_name(),
                                                      loop().now())) {
    return "it missed a publication over 1 MiB, and has lately closed with 1009 (message too big) "
           "or left before it had read such a recovery";
  }

  // What is pushed does not count against the writer's limit, so it is bounded here.
  const std::size_t most = WriterConfig::kMinQueueMessages * rules.max_publication_bytes();
  if (session_.writer().stalled_bytes() + bytes <= most) return std::nullopt;
  return "the client has too much unread already: 16 times channel.max_publication_size";
}

// False if the publications must follow the reply as pushes.
bool Subscription::add_to_reply(ReplySize& reply, const Publications& missed) const {
  const Writer& writer = session_.writer();
  const std::size_t bytes = max_encoded_bytes(missed);
  // Many large replies, to subscribes that run side by side, would make the client slow.
  const bool has_room = !writer.blocked() || writer.stalled_bytes() + reply.bytes + bytes <=
                                                 writer.config().max_queue_bytes / 2;
  if (!has_room || reply.bytes + bytes > kMaxRecoveryReplyBytes) return false;
  reply.bytes += bytes;
  return true;
}

void Subscription::log_failed_recovery(const SubscriptionPlan& plan,
                                       std::string_view reason) const {
  static log::Throttled failed{"recovery failed"};
  failed.write(log::Level::info, reason,
               {{"client", session_.client_id()},
                {"user", session_.user()},
                {"channel", channel_},
                {"epoch", plan.request.epoch},
                {"offset", plan.request.offset},
                {"reason", reason}});
}

void Subscription::push_missed(const Publications& missed) {
  if (missed.empty()) return;
  if (std::ranges::any_of(missed, is_over_one_mib)) session_.on_large_recovery();
  std::vector<Packet> packets;
  packets.reserve(missed.size());
  for (const SharedPublication& publication : missed) {
    proto::Push push{.channel = channel_, .body = publication};
    packets.push_back(session_.meter().encode(session_.dialect(), std::move(push)));
    if (!packets.back()) return on_fault(Fault::unencodable);
  }
  session_.writer().write_beyond_limit(packets);
}

void Subscription::start(StartOptions terms) {
  started_ = true;
  session_.meter().add_subscriptions(1);
  push_missed(std::exchange(terms.missed, {}));
  start_delivery(std::move(terms), *options_);
  if (emits_join_leave_) {
    owes_leave_ = true;
    session_.node().channels.publish_join(channel_, client_info());
  }
  SessionObserver* observer = session_.node().observer;
  if (observer != nullptr && session_.connected() && !std::exchange(observed_, true)) {
    observer->on_subscribe({session_.user(), session_.client_id()}, channel_);
  }
}

void Subscription::tell_observer_of_end() {
  if (!std::exchange(observed_, false)) return;
  session_.node().observer->on_unsubscribe({session_.user(), session_.client_id()}, channel_);
}

void Subscription::tick() {
  if (!live()) return;
  const SessionContext& node = session_.node();
  if (has_presence_) node.channels.renew_presence(channel_, client_info());

  const Duration interval = node.config.client.channel_position_check_delay;
  const TimePoint now = loop().now();
  if (!positioned() || position_check_.running() || now - cursor().checked_at() <= interval) return;
  if (options_->shared_position_sync &&
      !live_channel().position_check.claim(position(), now, interval)) {
    return;
  }
  position_check_ = check_position();
}

// No later publication reveals the loss of the last one, so this asks the stream.
Async<> Subscription::check_position() {
  const bool shared = options_->shared_position_sync;
  StreamCheck check = co_await compare_with_stream();
  if (shared && check != StreamCheck::at_top) check = co_await compare_with_stream();
  if (check == StreamCheck::unreadable || !live()) co_return Done{};

  if (check == StreamCheck::at_top) {
    mark_position_checked(loop().now());
  } else if (!shared) {
    fail(Fault::insufficient_state);
  } else if (check == StreamCheck::behind) {
    session_.node().hub.announce_gap(channel_);
  } else {
    session_.node().hub.end_positioned_subscriptions(channel_);
  }
  co_return Done{};
}

Async<Subscription::StreamCheck> Subscription::compare_with_stream() {
  const std::uint64_t before = position().offset;
  auto read = session_.node().channels.history(loop(), ref(), {});
  const EngineResult<HistoryPage> page = co_await read;
  if (!page) co_return StreamCheck::unreadable;

  const proto::StreamPosition& top = page->top;
  if (top.epoch != position().epoch || top.offset < before) co_return StreamCheck::other_stream;
  if (top.offset > position().offset) co_await sleep_for(loop(), kTimeToArrive);
  catch_up();
  co_return top.offset <= position().offset ? StreamCheck::at_top : StreamCheck::behind;
}

void Subscription::set_source(Source source, std::unique_ptr<const TokenId> token) {
  source_ = source;
  token_ = std::move(token);
  token_alias_ = session_.node().clients.index_token(session_, token_.get());
}

proto::ClientInfo Subscription::client_info() const {
  proto::ClientInfo info = session_.client_info();
  info.chan_info = info_;
  return info;
}

void Subscription::on_fault(Fault fault) { session_.on_fault(*this, fault); }

}  // namespace gyre
