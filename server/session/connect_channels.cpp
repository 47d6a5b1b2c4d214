// The subscriptions that a connect command makes: which are granted, and how they start.

#include <utility>
#include <vector>

#include "server/auth/permissions.hpp"
#include "server/hub/channel_service.hpp"
#include "server/session/admission.hpp"
#include "server/session/pacing.hpp"
#include "server/session/reply_size.hpp"
#include "server/session/session.hpp"

namespace gyre {
namespace {

namespace errors = proto::errors;
namespace disconnects = proto::disconnects;

// Of the client's own entry for the channel, only the position and the wish for deltas count.
SubscriptionPlan plan_for(const config::ChannelOptions& options, Source source,
                          std::unique_ptr<const TokenId> token, ConnectResponse::Channel granted,
                          const proto::ConnectRequest& connect, const std::string& channel) {
  const SubscriptionFeatures features = subscription_features(options, granted.grant.override);
  SubscriptionPlan plan{channel, source,   std::move(token),
                        options, features, std::move(granted.grant)};
  if (const auto entry = connect.subs.find(channel); entry != connect.subs.end()) {
    plan.request.recover = entry->second.recover;
    plan.request.offset = entry->second.offset;
    plan.request.epoch = entry->second.epoch;
    plan.request.delta = entry->second.delta;
  }
  const bool has_cache = features.recoverable && plan.recovery_mode == config::RecoveryMode::cache;
  plan.request.recover |= options.auto_cache_recover || (granted.cache_recover && has_cache);
  return plan;
}

}  // namespace

Async<Verdict> Session::add_personal_channel(Admission& admission) {
  const config::PersonalChannel& personal = admission.config().subscribe_to_user_personal_channel;
  if (!personal.enabled || user_.empty()) co_return std::nullopt;

  const std::string channel = admission.settings->rules.personal_channel(user_);
  if (admission.settings->rules.find(channel) == nullptr) {
    co_return Failure{errors::unknown_channel, "the personal channel has an unknown namespace"};
  }
  admission.channels[channel] = {Source::personal_channel};
  if (!personal.single_connection) co_return std::nullopt;
  admission.sole_channel = channel;
  co_return co_await evict_rivals(channel, 0);
}

Async<Verdict> Session::evict_rivals(std::string channel, std::uint32_t own_entries) {
  auto counting = paced(loop_, Work::query, node_.channels.presence_stats(loop_, channel));
  const EngineResult<PresenceStats> present = co_await counting;
  if (!present) co_return Failure{disconnects::internal_server_error, present.error().message};
  if (closed()) co_return std::nullopt;  // The rival may be its successor.
  const ClientSelector rivals{.user = user_, .except = {client_id_}};
  const bool has_rivals = present->clients > own_entries;
  if (has_rivals) {
    auto evicting = node_.clients.disconnect(loop_, rivals, disconnects::connection_limit);
    co_await evicting;
    if (closed()) co_return std::nullopt;
  }

  // Presence in memory says nothing of other nodes, so then they are told in any case: once.
  const bool sees_all =
      node_.config.effective_presence_manager().type != config::EngineType::memory;
  if (node_.other_nodes == nullptr || !(sees_all ? has_rivals : own_entries > 0)) {
    co_return std::nullopt;
  }
  auto telling = node_.other_nodes->disconnect(loop_, rivals, disconnects::connection_limit);
  const EngineResult<Done> told = co_await telling;
  if (!told) co_return Failure{disconnects::internal_server_error, told.error().message};
  co_return std::nullopt;
}

// Grants the channels in the request's `subs` that need neither a token nor a proxy. A two-way
// client has the subscribe command for the others. A one-way client has not, so they are left
// undecided.
Verdict Session::add_requested_channels(const proto::ConnectRequest& request,
                                        Admission& admission) {
  const ChannelRules& rules = admission.settings->rules;
  const auto deny = [&](const std::string& channel, std::string reason) {
    refuse_channel(channel, {errors::permission_denied, std::move(reason)}, admission);
  };

  for (const auto& [channel, entry] : request.subs) {
    if (admission.channels.contains(channel)) continue;
    if (admission.by_backend) {
      deny(channel, "the connect proxy's result does not name the channel");
      continue;
    }
    const config::ChannelOptions* options = rules.find(channel);
    if (options == nullptr) return bad_request("a channel in subs has an unknown namespace");

    const std::optional<PermissionError> refusal =
        channel.empty() ? PermissionError{errors::bad_request, "the channel is empty"}
                        : check_subscribe_on_connect(rules, channel, user_);
    const bool may_be_granted = !entry.token.empty() || options->subscribe_proxy_enabled;
    if (!refusal) {
      admission.channels[channel] = {Source::connect_command};
    } else if (refusal->error == errors::permission_denied && may_be_granted &&
               dialect() == Dialect::one_way) {
      admission.undecided.insert(channel);
    } else if (refusal->error == errors::permission_denied && !entry.token.empty()) {
      deny(channel, "a two-way client has to send its subscription token in a subscribe command");
    } else {
      refuse_channel(channel, failure_of(*refusal), admission);
    }
  }

  for (const std::string& channel : admission.ignored_channels) {
    if (admission.channels.contains(channel) || request.subs.contains(channel)) continue;
    deny(channel, "the token's claim \"channels\" is ignored, because it has subs too");
  }
  return std::nullopt;
}

// Decides the undecided channels side by side. Their number is within client.channel_limit.
Async<Verdict> Session::authorize_channels(const proto::ConnectRequest& request,
                                           Admission& admission) {
  std::vector<Async<Verdict>> decisions;
  decisions.reserve(admission.undecided.size());
  for (const std::string& channel : admission.undecided) {
    decisions.push_back(authorize_channel(channel, request.subs.at(channel), admission));
  }
  for (Async<Verdict>& decision : decisions) {
    Verdict failure = co_await decision;
    if (failure) co_return failure;
  }
  co_return std::nullopt;
}

// Judges the channel as a subscribe command is judged. A lasting refusal leaves out only this
// channel. One that may pass fails the connect, since the client has no other way to try again.
Async<Verdict> Session::authorize_channel(const std::string& channel,
                                          const proto::SubscribeRequest& entry,
                                          Admission& admission) {
  const Settings& held = *admission.settings;
  if (const Verdict too_long = check_name_length(channel, held.config.channel)) {
    refuse_channel(channel, *too_long, admission);
    co_return std::nullopt;
  }
  const Operation operation{&config::CommandLimits::subscribe, channel};
  Verdict excess = check_rate(operation);
  if (!excess && node_.limits.has_shared()) excess = co_await check_shared_rate(operation);
  if (excess || closed()) co_return excess;

  const ChannelAccess access{held.rules, *held.rules.find(channel), channel, user_};
  auto allowed = co_await authorize(held, access, entry);
  if (allowed) {
    admission.channels[channel] = {
        Source::connect_command, {std::move(allowed->grant)}, std::move(allowed->token)};
    co_return std::nullopt;
  }

  Failure& failure = allowed.error();
  const auto* error = std::get_if<proto::Error>(&failure.outcome);
  if (error != nullptr && error->code == errors::token_expired.code) {
    failure.outcome = disconnects::subscription_expired;
  } else if (error != nullptr && !error->temporary) {
    refuse_channel(channel, failure, admission);
    co_return std::nullopt;
  }
  log_refusal("subscribe", channel, failure);
  co_return std::move(failure);
}

Async<Verdict> Session::subscribe_and_welcome(Id id, const proto::ConnectRequest& request,
                                              Admission& admission) {
  const ChannelRules& rules = admission.settings->rules;
  std::size_t data_bytes = admission.data.size();
  std::size_t reply_bytes = kMaxBareResultBytes;
  std::vector<SubscriptionPlan> plans;
  for (auto& [channel, wanted] : admission.channels) {
    data_bytes += wanted.granted.grant.data.size();
    reply_bytes += kMaxBareResultBytes + max_quoted_bytes(channel);
    plans.push_back(plan_for(*rules.find(channel), wanted.source, std::move(wanted.token),
                             std::move(wanted.granted), request, channel));
  }
  if (Verdict too_large = check_size(rules, data_bytes)) co_return too_large;

  SubscriptionRequest all{rules, plans, reply_bytes + data_bytes};
  // Two that connect at once both found the channel empty. Now at least one sees the other.
  if (!admission.sole_channel.empty()) {
    all.check_when_present = [&] { return evict_rivals(admission.sole_channel, 1); };
  }
  all.on_revoked = [&](const std::string& channel, const Failure& failure) {
    refuse_channel(channel, failure, admission);
  };
  all.confirm = [&](SubscriptionRequest::Results results) {
    welcome(id, {.data = std::move(admission.data), .subs = std::move(results)},
            admission.expire_at);
    for (const auto& [channel, reason] : admission.refused) {
      push(channel, proto::Unsubscribe{proto::unsubscribes::server_unsubscribe.code, reason});
    }
  };
  co_return co_await subscriptions_.subscribe(all);
}

// `failure` holds an error. A two-way client is sent no push: its SDK compares the connect result
// with what it had, and would apply a push to a client-side subscription of the same name.
void Session::refuse_channel(const std::string& channel, const Failure& failure,
                             Admission& admission) {
  log_refusal("subscribe", channel, failure);
  if (dialect() != Dialect::one_way) return;
  admission.refused.emplace(channel, std::get<proto::Error>(failure.outcome).message);
}

}  // namespace gyre
