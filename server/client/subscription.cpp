#include "server/client/subscription.hpp"

#include <algorithm>
#include <chrono>
#include <limits>

#include "proto/event_id.hpp"
#include "server/client/client.hpp"
#include "server/client/pacing.hpp"
#include "server/client/recovery.hpp"
#include "server/client/registry.hpp"
#include "server/client/replay.hpp"
#include "server/hub/hub.hpp"
#include "server/hub/live_channel.hpp"
#include "server/runtime/alarm.hpp"
#include "server/runtime/log_throttle.hpp"
#include "util/strings.hpp"

namespace gyre {
namespace {

constexpr const char* kFilterNeedsTags =
    "server_tags_filter needs tags, which NATS in raw mode does not carry";

// The JavaScript SDK's Protobuf build asks for ids, and then drops every push that has one: it
// decodes them into objects, which never compare equal. Nothing reliably tells it from other SDKs.
bool is_granted_compaction(const SubscriptionPlan& plan, Dialect dialect) {
  return plan.options.allow_channel_compaction && format_of(dialect) == proto::Format::json &&
         (plan.wanted.flag & proto::SubscribeRequest::flag_channel_compaction) != 0;
}

std::string_view describe(SubscriptionSource source) {
  switch (source) {
    using enum SubscriptionSource;
    case connection_token:
      return "the connection token names it";
    case connect_proxy:
      return "the connect proxy names it";
    case subscription_token:
      return "a subscription token allows it";
    case subscribe_proxy:
      return "the subscribe proxy allows it";
    case user_limited:
      return "the channel's name lists the user";
    case namespace_rule:
      return "the namespace has allow_subscribe_for_client";
    case insecure_mode:
      return "client.insecure is on";
    case connect_command:
      return "the connect request asks for it";
    case personal_channel:
      return "it is the user's personal channel";
    case server_api:
      return "the server API's subscribe asks for it";
    case caps_on_subscribe:
    case caps_on_connect:
      return "the connection's caps allow it";
  }
  return {};
}

std::uint32_t clamp_to_uint32(std::int64_t number) {
  return static_cast<std::uint32_t>(
      std::min<std::int64_t>(number, std::numeric_limits<std::uint32_t>::max()));
}

}  // namespace

Subscription::Subscription(Client& client, std::string channel, std::uint32_t generation)
    : Subscriber{client.writer(), client.dialect(), client.meter().transport()},
      client_{client},
      channel_{std::move(channel)},
      generation_{generation} {}

Subscription::~Subscription() {
  const ChannelService& channels = client_.context().channels;
  if (is_started_) client_.meter().add_subscriptions(-1);
  detach();
  if (has_presence_) channels.remove_presence(channel_, client_.id());
  if (must_announce_leave_) channels.publish_leave(channel_, client_info());
  report_unsubscribe();
}

void Subscription::replace(Subscription& old, const config::ChannelOptions& options) {
  Hub& hub = client_.context().hub;
  hub.attach(client_.loop(), *this, {channel_, options});
  hub.mark_subscribed(*this);  // The client is subscribed all along, so the figures must not dip.
  take_over_from(old);
  old.flush_batch();
  set_grants({}, old.terms_.get().server_filter);  // Only another filter may take its place.
  if (old.terms_.get().map_presence)
    terms_.edit().map_presence = std::move(old.terms_.edit().map_presence);
  must_announce_leave_ = std::exchange(old.must_announce_leave_, false);
  must_report_unsubscribe_ = std::exchange(old.must_report_unsubscribe_, false);
}

std::optional<CommandError> Subscription::accept(const ChannelRules& rules,
                                                 SubscriptionPlan& plan) {
  set_source(plan.authorization.source, std::move(plan.authorization.token));
  if (!serves(plan.options.subscription_type))
    return CommandError{proto::errors::bad_request, kNeedsClientSideSubscription};
  SubscriptionGrant& grant = plan.authorization.grant;
  if (grant.expire_at != 0 && grant.expire_at <= client_.unix_now()) {
    return CommandError{proto::errors::expired,
                        "the subscription's expire_at is not in the future"};
  }
  if (auto error = plan.check_filter()) return error;
  if (const auto error = rules.check_pattern(channel_, plan.options)) {
    return to_command_error(*error);
  }

  options_ = rules.share(plan.options);
  set_info(std::move(grant.info));
  set_expire_at(grant.expire_at);
  set_grants(grant.allow, std::move(grant.server_filter));
  emits_join_leave_ = plan.features.emit_join_leave;
  must_get_join_leave_ = plan.features.push_join_leave;
  wants_join_leave_ = plan.features.wants_join_leave;
  is_cache_ = plan.recovery_mode == config::RecoveryMode::cache;
  is_muted_ = plan.is_muted;
  if (has_unenforceable_filter())
    return CommandError{proto::errors::not_available, kFilterNeedsTags};
  return std::nullopt;
}

Async<EngineResult<Done>> Subscription::listen() {
  Hub& hub = client_.context().hub;
  if (!attached()) hub.attach(client_.loop(), *this, {channel_, *options_});
  return paced(loop(), Work::query, hub.subscribe_broker(*this));
}

Async<CommandResult> Subscription::join(const ChannelRules& rules, SubscriptionPlan& plan) {
  if (auto error = is_accepted() ? std::nullopt : accept(rules, plan)) co_return *error;
  const ClientContext& context = client_.context();
  // Joins fill mailboxes as publications do. Leaves need no such wait, since each follows a join.
  if (emits_join_leave_ && context.hub.must_wait(client_.loop(), channel_)) {
    co_await client_.wait_for_room(channel_);
  }
  for (const std::string& map : MapPresence::maps_of({channel_, *options_})) {
    if (context.hub.must_wait(client_.loop(), map)) co_await client_.wait_for_room(map);
  }

  auto confirming = listen();
  EngineResult<Done> joined = co_await confirming;
  if (joined && plan.features.presence) {
    has_presence_ = true;  // Even a call that fails may have added the entry.
    auto adding =
        paced(loop(), Work::query, context.channels.add_presence(loop(), channel_, client_info()));
    joined = co_await adding;
  }
  if (!joined) co_return subscribe_error(joined.error());
  co_return Done{};
}

Async<CommandResult> Subscription::prepare(const ChannelRules& rules, SubscriptionPlan& plan,
                                           std::size_t* reply_bytes,
                                           PreparedSubscription& prepared) {
  proto::SubscribeResult& result = prepared.result;
  StartOptions& delivery = prepared.delivery;
  delivery.filters = filters_for(plan);
  result.delta = delivery.delta = plan.is_granted_deltas(delivery.filters);

  auto reading = read_initial_state(rules, plan, reply_bytes, prepared);
  CommandResult read = co_await reading;
  is_recoverable_ = result.recoverable;
  if (!read || !is_client_side()) co_return read;

  result.expires = expire_at() != 0 && !plan.options.uses_sub_refresh_proxy();
  if (result.expires) {
    result.ttl = clamp_to_uint32(std::max<std::int64_t>(expire_at() - client_.unix_now(), 1));
  }
  result.publish_debounce =
      clamp_to_uint32(plan.options.client_publish_debounce_interval / std::chrono::milliseconds{1});
  delivery.compact = is_granted_compaction(plan, client_.dialect());
  if (delivery.compact) result.id = live_channel().id;
  co_return Done{};
}

Async<CommandResult> Subscription::read_initial_state(const ChannelRules& rules,
                                                      SubscriptionPlan& plan,
                                                      std::size_t* reply_bytes,
                                                      PreparedSubscription& prepared) {
  prepared.result.data = std::move(plan.authorization.grant.data);
  Recovery recovery{client_, *this, rules, plan, reply_bytes, prepared};
  co_return co_await recovery.run();
}

void Subscription::start(PreparedSubscription prepared) {
  const ClientContext& context = client_.context();
  is_started_ = true;
  client_.meter().add_subscriptions(1);
  if (context.tracer.is_on()) trace(TraceEvent::Kind::subscribe, describe_start());
  if (!prepared.gap.empty())
    tell_gap(prepared.gap, prepared.delivery.position.value_or(proto::StreamPosition{}));
  // A refresh may have changed the grants since prepare().
  prepared.delivery.join_leave = gets_join_leave();
  prepared.delivery.filters.server = server_filters();
  start_delivery(std::move(prepared.delivery), *options_);
  if (has_presence_ || positioned() || options_->is_pattern(channel_))
    client_.subscriptions().start_ticking();
  if (!terms_.get().map_presence && !MapPresence::maps_of({channel_, *options_}).empty()) {
    terms_.edit().map_presence =
        std::make_unique<MapPresence>(client_, ChannelRef{channel_, *options_}, client_info());
  }
  if (emits_join_leave_) {
    must_announce_leave_ = true;
    context.channels.publish_join(channel_, client_info());
  }
  if (context.observer != nullptr && client_.connected() &&
      !std::exchange(must_report_unsubscribe_, true)) {
    context.observer->on_subscribe({client_.user(), client_.id()}, channel_);
  }
  if (is_replaying()) stream_task_ = replay_history();
}

Async<> Subscription::replay_history() {
  Replay replay{client_, *this};
  co_return co_await replay.run();
}

// History shows whether anything was lost, and has it. Without history, the client has to be told.
void Subscription::resume() {
  stream_task_ = {};
  if (is_recoverable_) {
    restart_by_replay();
    stream_task_ = replay_history();
  } else {
    tell_gap("publications may have been lost on their way to this node");
    restart_without_position();
  }
}

void Subscription::on_loss() {
  tell_gap(
      "more than client.queue_max_size arrived while it was catching up, and is not in history");
}

// An id never goes back to offset 0, which stands for a client that has had no publication.
void Subscription::tell_gap(std::string_view reason, const proto::StreamPosition& next,
                            bool is_final) {
  if (is_muted_) return;
  flush_batch();
  std::string id;
  if (next.offset > 0) id = proto::format_entry({proto::event_id_key(channel_), next, is_final});
  client_.outbox().send(encode_gap(channel_, reason, id));
}

std::string Subscription::describe_start() const {
  std::string text{describe(source_)};
  if (channel_.ends_with('*') && !options_->allow_wildcards) {
    text += "; its * is an ordinary character, since the namespace lacks allow_wildcards";
  }
  return text;
}

void Subscription::report_unsubscribe() {
  if (!std::exchange(must_report_unsubscribe_, false)) return;
  client_.context().observer->on_unsubscribe({client_.user(), client_.id()}, channel_);
}

void Subscription::detach() {
  if (attached()) client_.context().hub.detach(*this);
  stream_task_ = {};
}

void Subscription::tick() {
  if (has_failed()) return;
  // After a reload that has taken allow_wildcards away, a pattern would get nothing more.
  if (live_channel().is_pattern && !client_.settings().rules.is_pattern(channel_)) {
    if (!survives_gaps()) return fail(Fault::insufficient_state);
    return client_.close(proto::disconnects::insufficient_state,
                         quote(channel_) + " is no longer a pattern");
  }
  if (has_presence_) client_.context().channels.renew_presence(channel_, client_info());

  const Duration interval = client_.settings().client.channel_position_check_delay;
  const TimePoint now = loop().now();
  if (!positioned() || stream_task_.running() || now - cursor().checked_at() <= interval) return;
  const auto& shared = live_channel().position_check;
  if (options_->shared_position_sync && shared && !shared->claim(position(), now, interval)) return;
  stream_task_ = check_position();
}

// If the newest publication is lost, no later offset reveals the gap. So this asks the stream.
Async<> Subscription::check_position() {
  const bool is_shared = options_->shared_position_sync;
  StreamCheck check = co_await compare_with_stream();
  if (is_shared && check != StreamCheck::at_top) check = co_await compare_with_stream();
  if (check == StreamCheck::unreadable || !live()) co_return Done{};

  if (check == StreamCheck::at_top) {
    mark_position_checked(loop().now());
  } else if (!is_shared) {
    fail(Fault::insufficient_state);
  } else if (check == StreamCheck::behind) {
    client_.context().hub.announce_gap(channel_);
  } else {
    client_.context().hub.end_positioned_subscriptions(channel_);
  }
  co_return Done{};
}

Async<Subscription::StreamCheck> Subscription::compare_with_stream() {
  // The newest publication may still be in a mailbox or a medium, or on its way from the broker.
  constexpr std::chrono::seconds kTimeToArrive{1};

  const std::uint64_t before = position().offset;
  auto reading = read_top();
  const std::optional<proto::StreamPosition> read = co_await reading;
  if (!read) co_return StreamCheck::unreadable;

  const proto::StreamPosition& top = *read;
  if (top.epoch != position().epoch || top.offset < before) co_return StreamCheck::other_stream;
  if (top.offset > position().offset) co_await sleep_for(loop(), kTimeToArrive);
  catch_up();
  co_return top.offset <= position().offset ? StreamCheck::at_top : StreamCheck::behind;
}

Async<std::optional<proto::StreamPosition>> Subscription::read_top() {
  auto reading = client_.context().channels.history(loop(), {channel_, *options_}, {});
  EngineResult<HistoryPage> page = co_await reading;
  if (!page) co_return std::nullopt;
  co_return std::move(page->top);
}

void Subscription::set_source(SubscriptionSource source, std::unique_ptr<const TokenId> token) {
  source_ = source;
  if (!token && !terms_) return;
  terms_.edit().token_alias = client_.context().clients.index_token(client_, token.get());
  terms_.edit().token = std::move(token);
}

void Subscription::set_info(std::string info) {
  if (info != terms_.get().info) terms_.edit().info = std::move(info);
}

void Subscription::set_expire_at(std::int64_t expire_at) {
  if (expire_at != terms_.get().expire_at) terms_.edit().expire_at = expire_at;
  if (expire_at != 0) client_.subscriptions().start_ticking();
}

void Subscription::set_grants(CapabilitySet allow, proto::SharedFilter filter) {
  if (allow != terms_.get().allow) terms_.edit().allow = allow;
  if (filter) terms_.edit().server_filter = std::move(filter);
  apply_grants();
}

void Subscription::apply_grants() {
  if (pending()) return;
  set_join_leave(gets_join_leave());
  set_server_filters(server_filters());
  if (has_unenforceable_filter())
    client_.close(proto::disconnects::not_available, kFilterNeedsTags);
}

bool Subscription::has_unenforceable_filter() const {
  return client_.settings().rules.broker().drops_tags && !server_filters().empty();
}

std::optional<std::string_view> Subscription::check_still_allowed() const {
  if (token() != nullptr) {
    return client_.context().bans.check_token(*token(), client_.user(), channel_);
  }
  const bool needed_caps = source_ == SubscriptionSource::caps_on_subscribe ||
                           source_ == SubscriptionSource::caps_on_connect;
  if (!needed_caps || access().granted.has(Capability::subscribe)) return std::nullopt;
  return "the connection's new caps do not allow it";
}

ChannelAccess Subscription::access() const {
  const ChannelRules& rules = client_.settings().rules;
  CapabilitySet granted = client_.identity().caps().in(channel_, client_.user(), rules, *options_);
  granted |= allow();
  return {rules, *options_, channel_, client_.user(), true, granted};
}

bool Subscription::gets_join_leave() const {
  return must_get_join_leave_ || (wants_join_leave_ && may_see_joins(access()));
}

std::vector<proto::SharedFilter> Subscription::server_filters() const {
  auto filters = client_.identity().filters().for_channel(channel_, client_.settings().rules);
  if (const proto::SharedFilter& own = terms_.get().server_filter) filters.push_back(own);
  return filters;
}

TagFilters Subscription::filters_for(const SubscriptionPlan& plan) const {
  TagFilters filters{.server = server_filters()};
  if (plan.wanted.tf) filters.client = std::make_shared<proto::FilterNode>(*plan.wanted.tf);
  // An `or` with no operands matches nothing.
  if (plan.is_muted)
    filters.client = std::make_shared<proto::FilterNode>(proto::FilterNode{.op = "or"});
  return filters;
}

Subscriber::Recipient Subscription::recipient() const { return {client_.id(), client_.user()}; }

void Subscription::trace(TraceEvent::Kind kind, std::string_view reason, std::uint32_t code) const {
  Tracer& tracer = client_.context().tracer;
  if (!tracer.is_on()) return;
  TraceEvent event{.kind = kind, .user = client_.user(), .client = client_.id()};
  event.channel = channel_;
  if (options_ && options_->is_pattern(channel_)) event.pattern = channel_;
  event.code = code;
  event.reason = reason;
  tracer.record(event);
}

void Subscription::log_failed_recovery(const proto::StreamPosition& since,
                                       std::string_view reason) const {
  if (client_.context().tracer.is_on()) {
    trace(TraceEvent::Kind::recovery, "failed: " + std::string{reason});
  }
  static log::Throttled failed{"recovery failed"};
  failed.write(log::Level::info, reason,
               {{"client", client_.id()},
                {"user", client_.user()},
                {"channel", channel_},
                {"epoch", since.epoch},
                {"offset", since.offset},
                {"reason", reason}});
}

proto::ClientInfo Subscription::client_info() const {
  proto::ClientInfo info = client_.identity().client_info();
  info.chan_info = terms_.get().info;
  return info;
}

void Subscription::on_fault(Fault fault) {
  if (fault == Fault::unencodable) {
    // This moves the id past the payload. Otherwise each reconnect would be closed by it again.
    if (is_event_stream(client_.dialect()) && is_recoverable_)
      tell_gap(kPayloadIsNotJson, position());
    client_.close(proto::disconnects::inappropriate_protocol, kPayloadIsNotJson);
  } else if (is_client_side() || survives_gaps()) {
    client_.subscriptions().note_failed();
  } else {
    client_.close(proto::disconnects::insufficient_state,
                  "insufficient state: its server-side subscription to " + quote(channel_) +
                      " may have missed publications");
  }
}

}  // namespace gyre
