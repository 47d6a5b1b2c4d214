// The connect command, which may also make server-side subscriptions.

#include <algorithm>
#include <array>
#include <chrono>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "server/client/pacing.hpp"
#include "server/client/registry.hpp"
#include "server/session/authenticator.hpp"
#include "server/session/commands.hpp"
#include "util/strings.hpp"
#include "util/version.hpp"

namespace gyre {
namespace {

namespace errors = proto::errors;
namespace disconnects = proto::disconnects;

proto::Connect as_push(proto::ConnectResult result) {
  return {.client = std::move(result.client),
          .version = std::move(result.version),
          .data = std::move(result.data),
          .subs = std::move(result.subs),
          .expires = result.expires,
          .ttl = result.ttl,
          .ping = result.ping,
          .session = std::move(result.session),
          .time = result.time};
}

// A one-way client gets no replies, so it has to be told of an error by a disconnect.
proto::Disconnect as_disconnect(const config::Client& config, const proto::Error& error) {
  if (const auto& custom = config.connect_code_to_unidirectional_disconnect; custom.enabled) {
    for (const auto& [code, to] : custom.transforms) {
      if (code == error.code) return {static_cast<std::uint32_t>(to.code), to.reason};
    }
  }
  // Only the codes are compared, since a backend words its errors as it likes.
  if (error.code == errors::token_expired.code || error.code == errors::expired.code) {
    return disconnects::connection_expired;
  }
  if (error.code == errors::too_many_requests.code) return disconnects::too_many_requests;
  if (error.code == errors::permission_denied.code) return disconnects::permission_denied;
  return disconnects::internal_server_error;
}

CommandError naming(const std::string& channel, CommandError error) {
  error.reason.insert(0, "channel " + quote(channel) + ": ");
  return error;
}

// Whether the client could recover in the channel by a subscribe command, or read its history. If
// not, `allow_recovery` must not give it more than the token or the proxy that allowed it did.
bool could_get_history(ChannelAccess access) {
  access.subscribed = true;
  return access.granted.has(Capability::subscribe) || !check_history(access) ||
         !check_subscribe_on_connect(access.rules, access.channel, access.user);
}

// The steps of one connect, and what they have found out so far.
class ConnectCommand {
 public:
  ConnectCommand(Client& client, CommandId id, const proto::ConnectRequest& request)
      : client_{client}, id_{id}, request_{request} {}

  Async<CommandResult> run() {
    static constexpr std::array kSteps{&ConnectCommand::authenticate,
                                       &ConnectCommand::add_personal_channel,
                                       &ConnectCommand::add_requested_channels,
                                       &ConnectCommand::register_client,
                                       &ConnectCommand::authorize_undecided_channels,
                                       &ConnectCommand::subscribe_and_reply};
    for (const auto step : kSteps) {
      Async<CommandResult> running = (this->*step)();
      CommandResult result = co_await running;
      if (!result || client_.closed()) co_return result;
    }
    co_return Done{};
  }

 private:
  Async<CommandResult> authenticate();
  Async<CommandResult> add_personal_channel();
  Async<CommandResult> add_requested_channels();
  Async<CommandResult> register_client();
  Async<CommandResult> authorize_undecided_channels();
  Async<CommandResult> subscribe_and_reply();

  Async<CommandResult> disconnect_other_connections(bool has_joined);
  CommandResult keep_only_requested_channels();
  ChannelAccess access_to(const std::string& channel) const;
  Async<CommandResult> authorize_channel(const std::string& channel);
  void refuse_channel(const std::string& channel, const CommandError& error);
  SubscriptionPlan plan_for(const std::string& channel, Authorization authorization) const;
  SubscriptionFeatures features_for(const SubscriptionPlan& plan,
                                    const proto::SubscribeRequest& asked) const;
  void reply(SubscriptionRequest::Results subscriptions);

  Client& client_;
  const CommandId id_;
  const proto::ConnectRequest& request_;
  const bool is_one_way_ = is_one_way(client_.dialect());
  // A plain event stream gets exactly the channels that it names, or else is refused.
  const bool is_plain_ = client_.dialect() == Dialect::plain_events;
  Authenticator authenticator_{client_};
  const Settings& settings_ = authenticator_.settings();
  ConnectGrant grant_;                     // The steps add to its channels.
  std::string single_connection_channel_;  // Empty unless single_connection is on.

  // These two are empty unless the client is one-way.

  std::set<std::string> undecided_;  // Channels that a subscription token or a proxy has to allow.
  std::map<std::string, std::string> refused_;  // Channels with the reason that the client is told.
};

Async<CommandResult> ConnectCommand::authenticate() {
  auto grant = co_await authenticator_.authenticate(request_);
  if (!grant) co_return std::move(grant.error());
  if (client_.closed()) co_return Done{};
  grant_ = std::move(*grant);

  // These checks come before the client can have another connection of its user closed.
  if (auto ban = client_.identity().check_bans(client_.context().bans)) co_return *ban;
  const LimitedOperation connect{&config::CommandLimits::connect};
  if (const auto over_limit = client_.context().limits.check_user(connect, client_.user())) {
    co_return CommandError{errors::too_many_requests, std::string{*over_limit}};
  }
  if (!client_.context().limits.has_shared()) co_return Done{};
  co_return co_await check_shared_rate(client_, connect);
}

Async<CommandResult> ConnectCommand::add_personal_channel() {
  const config::PersonalChannel& personal = settings_.client.subscribe_to_user_personal_channel;
  if (!personal.enabled || client_.user().empty()) co_return Done{};

  const std::string channel = settings_.rules.personal_channel(client_.user());
  if (settings_.rules.find(channel) == nullptr) {
    co_return CommandError{errors::unknown_channel,
                           "the personal channel has an unknown namespace"};
  }
  grant_.channels[channel] = {SubscriptionSource::personal_channel};
  if (!personal.single_connection) co_return Done{};
  single_connection_channel_ = channel;
  co_return co_await disconnect_other_connections(false);
}

// Disconnects the user's other connections, on all nodes, if the presence of the personal channel
// shows any. It is called before joining that channel and again after, since two clients that
// connect at once may both find the channel empty the first time.
Async<CommandResult> ConnectCommand::disconnect_other_connections(bool has_joined) {
  Loop& loop = client_.loop();
  const ClientContext& context = client_.context();
  auto counting =
      paced(loop, Work::query, context.channels.presence_stats(loop, single_connection_channel_));
  const EngineResult<PresenceStats> present = co_await counting;
  if (!present) co_return server_failure(present.error());
  if (client_.closed()) co_return Done{};  // The other connection may be the one that replaced it.

  const ClientSelector others{.user = client_.user(), .except = {std::string{client_.id()}}};
  const bool sees_others = present->clients > (has_joined ? 1U : 0U);
  if (sees_others) {
    auto closing = context.clients.disconnect(loop, others, proto::disconnects::connection_limit);
    co_await closing;
    if (client_.closed()) co_return Done{};
  }

  // Presence in memory says nothing of other nodes. Then they are always told, on the second call.
  const bool tells_nodes = context.presence_covers_all_nodes ? sees_others : has_joined;
  if (context.other_nodes == nullptr || !tells_nodes) co_return Done{};
  auto telling =
      context.other_nodes->disconnect(loop, others, proto::disconnects::connection_limit);
  const EngineResult<Done> told = co_await telling;
  if (!told) co_return server_failure(told.error());
  co_return Done{};
}

// Grants the channels in the request's `subs` that the namespace or the connection's `caps` allow.
// A two-way client has the subscribe command for the others. A one-way client does not, so its
// other channels are left undecided for now.
Async<CommandResult> ConnectCommand::add_requested_channels() {
  if (is_plain_) co_return keep_only_requested_channels();
  const auto deny = [this](const std::string& channel, std::string reason) {
    refuse_channel(channel, {errors::permission_denied, std::move(reason)});
  };

  for (const auto& [channel, entry] : request_.subs) {
    if (grant_.channels.contains(channel)) continue;
    const auto access = resolve_channel_or_pattern(client_, channel);
    const bool is_in_caps = access && access->granted.has(Capability::subscribe);
    if (grant_.is_from_proxy && !is_in_caps) {
      deny(channel, "the connect proxy's result does not name the channel");
      continue;
    }
    const config::ChannelOptions* options = settings_.rules.find(channel);
    if (options == nullptr)
      co_return protocol_violation("a channel in subs has an unknown namespace");

    const std::optional<PermissionError> denied =
        channel.empty() ? PermissionError{errors::bad_request, "the channel is empty"}
                        : check_subscribe_on_connect(settings_.rules, channel, client_.user());
    const bool may_be_granted = !entry.token.empty() || options->subscribe_proxy_enabled;
    const bool has_usable_token = is_one_way_ && !entry.token.empty() && !grant_.is_from_proxy;
    if (const auto too_long = check_name_length(channel, settings_)) {
      refuse_channel(channel, *too_long);
    } else if (!denied && !grant_.is_from_proxy) {
      grant_.channels[channel] = {SubscriptionSource::connect_command};
    } else if (is_in_caps && !has_usable_token) {
      grant_.channels[channel] = {SubscriptionSource::caps_on_connect};
    } else if (denied->error == errors::permission_denied && may_be_granted && is_one_way_) {
      undecided_.insert(channel);
    } else if (denied->error == errors::permission_denied && !entry.token.empty()) {
      deny(channel, "a two-way client has to send its subscription token in a subscribe command");
    } else {
      refuse_channel(channel, client_.identity().refusal_for(*denied));
    }
  }

  for (const std::string& channel : grant_.ignored_channels) {
    if (grant_.channels.contains(channel) || request_.subs.contains(channel)) continue;
    deny(channel, "the token's claim \"channels\" is ignored, because it has subs too");
  }
  co_return Done{};
}

// The channels of the token or the connect proxy only serve as permission. The others are decided
// as in a subscribe command.
CommandResult ConnectCommand::keep_only_requested_channels() {
  std::erase_if(grant_.channels, [this](const auto& entry) {
    return !request_.subs.contains(entry.first) && entry.first != single_connection_channel_;
  });
  for (const auto& [channel, entry] : request_.subs) {
    if (grant_.channels.contains(channel)) continue;
    if (auto too_long = check_name_length(channel, settings_)) return *too_long;
    const auto options = settings_.rules.resolve(channel);
    if (!options) return naming(channel, to_command_error(options.error()));
    undecided_.insert(channel);
  }
  return Done{};
}

ChannelAccess ConnectCommand::access_to(const std::string& channel) const {
  const ChannelRules& rules = settings_.rules;
  ChannelAccess access{rules, *rules.find(channel), channel, client_.user()};
  access.granted = client_.identity().caps().in(channel, client_.user(), rules, access.options);
  return access;
}

Async<CommandResult> ConnectCommand::register_client() {
  // Each channel that a one-way client asks for costs a call or a push, so all of them count.
  const std::size_t channel_count = grant_.channels.size() + undecided_.size() + refused_.size();
  if (!client_.subscriptions().has_room_for(channel_count)) {
    co_return CommandError{disconnects::channel_limit,
                           "more subscriptions than client.channel_limit"};
  }

  ClientRegistry& clients = client_.context().clients;
  const auto limit = static_cast<std::size_t>(settings_.client.user_connection_limit);
  if (!clients.add(client_, limit)) {
    // The client would not retry, so first let any connection that the user has hung up be closed.
    auto closing =
        paced(client_.loop(), Work::connect, clients.after_earlier_closes(client_.loop()));
    co_await closing;
    if (client_.closed()) co_return Done{};
    if (!clients.add(client_, limit)) {
      co_return CommandError{disconnects::connection_limit,
                             "the user is at client.user_connection_limit"};
    }
  }
  if (grant_.expire_at != 0 && grant_.expire_at < client_.unix_now()) {
    co_return CommandError{errors::expired, "the connection's expire_at is in the past"};
  }
  // A ban may have come during a wait. One that comes from now on finds the client in the registry.
  if (auto ban = client_.identity().check_bans(client_.context().bans)) co_return *ban;
  co_return Done{};
}

// They are decided side by side. Their number is within client.channel_limit.
Async<CommandResult> ConnectCommand::authorize_undecided_channels() {
  std::vector<Async<CommandResult>> decisions;
  decisions.reserve(undecided_.size());
  for (const std::string& channel : undecided_) decisions.push_back(authorize_channel(channel));
  for (Async<CommandResult>& decision : decisions) {
    CommandResult result = co_await decision;
    if (!result) co_return result;
  }
  co_return Done{};
}

// Applies the checks of a subscribe command. A permanent error leaves out only this channel. A
// temporary one fails the connect, since a one-way client has no other way to try again.
Async<CommandResult> ConnectCommand::authorize_channel(const std::string& channel) {
  const LimitedOperation subscribe{&config::CommandLimits::subscribe, channel};
  if (auto error = check_rate(client_, subscribe)) co_return *error;
  if (client_.context().limits.has_shared()) {
    CommandResult within_rate = co_await check_shared_rate(client_, subscribe);
    if (!within_rate) co_return within_rate;
  }
  if (client_.closed()) co_return Done{};

  const ChannelAccess access = access_to(channel);
  auto allowed = co_await authenticator_.authorize(access, request_.subs.at(channel));
  if (allowed) {
    allowed->source = allowed->source == SubscriptionSource::caps_on_subscribe
                          ? SubscriptionSource::caps_on_connect
                          : SubscriptionSource::connect_command;
    grant_.channels[channel] = std::move(*allowed);
    co_return Done{};
  }

  CommandError& error = allowed.error();
  if (is_plain_) co_return naming(channel, std::move(error));
  const auto* error_reply = std::get_if<proto::Error>(&error.for_client);
  if (error_reply != nullptr && error_reply->code == errors::token_expired.code) {
    error.for_client = disconnects::subscription_expired;
  } else if (error_reply != nullptr && !error_reply->temporary) {
    refuse_channel(channel, error);
    co_return Done{};
  }
  client_.log_refusal("subscribe", channel, error);
  co_return std::move(error);
}

// `error` is not a disconnect. A two-way client is not told: its SDK compares the connect result
// with what it had, and would apply a push to a client-side subscription of the same name.
void ConnectCommand::refuse_channel(const std::string& channel, const CommandError& error) {
  client_.log_refusal("subscribe", channel, error);
  if (is_one_way_) refused_.emplace(channel, std::get<proto::Error>(error.for_client).message);
}

Async<CommandResult> ConnectCommand::subscribe_and_reply() {
  std::size_t data_bytes = grant_.data.size();
  std::size_t other_bytes = kMaxBareResultBytes;
  std::vector<SubscriptionPlan> plans;
  plans.reserve(grant_.channels.size());
  for (auto& [channel, authorization] : grant_.channels) {
    data_bytes += authorization.grant.data.size();
    other_bytes += kMaxBareResultBytes + max_quoted_bytes(channel);
    plans.push_back(plan_for(channel, std::move(authorization)));
  }
  if (auto error = check_size(settings_.rules, data_bytes)) co_return *error;
  if (plans.empty()) {
    reply({});
    co_return Done{};
  }

  SubscriptionRequest request{settings_.rules, plans, data_bytes + other_bytes};
  // A page that relies on event ids sees only pushes, and not the publications in a result.
  if (is_plain_ || std::ranges::any_of(plans, &SubscriptionPlan::tells_gap)) {
    request.reply_bytes.reset();
  }
  request.confirm = [this](SubscriptionRequest::Results results) { reply(std::move(results)); };
  if (!is_plain_) {
    request.on_revoked = [this](auto& channel, auto& error) { refuse_channel(channel, error); };
  }
  if (!single_connection_channel_.empty()) {
    request.check_when_present = [this] { return disconnect_other_connections(true); };
  }
  co_return co_await client_.subscriptions().subscribe(request);
}

// Of the client's own entry for the channel, only the position and the delta type are used, and the
// features that its grants allow.
SubscriptionPlan ConnectCommand::plan_for(const std::string& channel,
                                          Authorization authorization) const {
  SubscriptionPlan plan{channel, *settings_.rules.find(channel), std::move(authorization)};
  if (const auto entry = request_.subs.find(channel); entry != request_.subs.end()) {
    const proto::SubscribeRequest& asked = entry->second;
    plan.wanted.recover = asked.recover;
    plan.wanted.offset = asked.offset;
    plan.wanted.epoch = asked.epoch;
    plan.wanted.delta = asked.delta;
    plan.features = features_for(plan, asked);
  } else if (is_plain_) {
    plan.is_muted = true;
    plan.features = {.presence = plan.features.presence,
                     .emit_join_leave = plan.features.emit_join_leave};
    return plan;
  }
  if (auto position = client_.transport().resume_position(channel, plan.features.recoverable)) {
    plan.wanted.recover = plan.tells_gap = true;
    plan.wanted.offset = position->offset;
    plan.wanted.epoch = std::move(position->epoch);
  }
  const bool has_cache =
      plan.features.recoverable && plan.recovery_mode == config::RecoveryMode::cache;
  plan.wanted.recover |=
      plan.options.auto_cache_recover || (plan.authorization.cache_recover && has_cache);
  return plan;
}

SubscriptionFeatures ConnectCommand::features_for(const SubscriptionPlan& plan,
                                                  const proto::SubscribeRequest& asked) const {
  const SubscriptionGrant& grant = plan.authorization.grant;
  ChannelAccess access = access_to(plan.channel);
  access.granted |= grant.allow;
  RequestedFeatures requested{asked.positioned, asked.recoverable || asked.recover,
                              asked.join_leave};
  if (!is_plain_ || !could_get_history(access)) requested = requested.within(access.granted);
  SubscriptionFeatures features = subscription_features(access, grant.override, requested);
  if (is_plain_) {
    // Without history every position looks current, and a reconnect would get no `gap`.
    features.recoverable &= plan.options.has_history();
    features.push_join_leave = false;
  }
  return features;
}

void ConnectCommand::reply(SubscriptionRequest::Results subscriptions) {
  const config::Client& config = settings_.client;
  if (is_plain_) subscriptions.clear();
  proto::ConnectResult result{.data = std::move(grant_.data), .subs = std::move(subscriptions)};
  result.client = client_.id();
  result.version = version();
  result.session = client_.transport().session_id();
  if (client_.traits().emulated) result.node = client_.context().node_id;
  if (config.connect_include_server_time) result.time = client_.loop().clock().unix_millis();
  if (client_.traits().pings && client_.keep_alive().sends_pings()) {
    result.ping = static_cast<std::uint32_t>(config.ping_interval / std::chrono::seconds{1});
    result.pong = client_.keep_alive().expects_pongs();
  }
  const proto::Refresh lifetime = client_.expiry().set(grant_.expire_at);
  if (settings_.backend.for_refresh() == nullptr) {
    result.expires = lifetime.expires;
    result.ttl = lifetime.ttl;
  }

  client_.complete_connect();
  Outbox& outbox = client_.outbox();
  if (!is_one_way_) return outbox.reply(id_, std::move(result));
  outbox.push({}, as_push(std::move(result)));
  for (const auto& [channel, reason] : refused_) {
    outbox.push(channel, proto::Unsubscribe{proto::unsubscribes::server_unsubscribe.code, reason});
  }
}

}  // namespace

Async<CommandResult> handle(Client& client, CommandId id, proto::ConnectRequest& request) {
  if (client.state() != Client::State::opened) {
    co_return protocol_violation("the client is already connected");
  }
  client.begin_connect();
  client.identity().set_app(request.name, request.version);
  client.identity().set_emulated_headers(
      client.settings().backend.emulated_headers(request.headers));

  co_await MaybeYield{client.loop(), Work::connect};
  if (client.closed()) co_return Done{};
  ConnectCommand command{client, id, request};
  co_return co_await command.run();
}

void reject_connect(Client& client, const proto::Command& command, const proto::Error& error,
                    std::string_view reason) {
  client.reject_connect();
  const bool gets_replies = !is_one_way(client.dialect());
  if (gets_replies) client.outbox().send(client.meter().encode(client.dialect(), command, error));
  client.transport().on_connect_error(error);
  if (!gets_replies) client.close(as_disconnect(client.settings().client, error), reason);
}

}  // namespace gyre
