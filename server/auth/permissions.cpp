#include "server/auth/permissions.hpp"

namespace gyre {
namespace {

using config::ChannelOptions;
using config::MapOptions;

/// An operation that three options govern, and what to say when each is the one that is missing.
template <class Options>
struct Operation {
  Capability capability;
  bool Options::* for_client;
  bool Options::* for_subscriber;
  bool Options::* for_anonymous;
  std::string_view closed;
  std::string_view not_subscribed;
  std::string_view anonymous;
};

constexpr Operation<ChannelOptions> kPublish{
    Capability::publish,
    &ChannelOptions::allow_publish_for_client,
    &ChannelOptions::allow_publish_for_subscriber,
    &ChannelOptions::allow_publish_for_anonymous,
    "the namespace has neither allow_publish_for_subscriber nor allow_publish_for_client",
    "the client is not subscribed, and the namespace lacks allow_publish_for_client",
    "the user is anonymous, and the namespace lacks allow_publish_for_anonymous",
};

constexpr Operation<ChannelOptions> kHistory{
    Capability::history,
    &ChannelOptions::allow_history_for_client,
    &ChannelOptions::allow_history_for_subscriber,
    &ChannelOptions::allow_history_for_anonymous,
    "the namespace has neither allow_history_for_subscriber nor allow_history_for_client",
    "the client is not subscribed, and the namespace lacks allow_history_for_client",
    "the user is anonymous, and the namespace lacks allow_history_for_anonymous",
};

constexpr Operation<ChannelOptions> kPresence{
    Capability::presence,
    &ChannelOptions::allow_presence_for_client,
    &ChannelOptions::allow_presence_for_subscriber,
    &ChannelOptions::allow_presence_for_anonymous,
    "the namespace has neither allow_presence_for_subscriber nor allow_presence_for_client",
    "the client is not subscribed, and the namespace lacks allow_presence_for_client",
    "the user is anonymous, and the namespace lacks allow_presence_for_anonymous",
};

constexpr Operation<MapOptions> kMapWrite{
    Capability::publish,
    &MapOptions::allow_publish_for_client,
    &MapOptions::allow_publish_for_subscriber,
    &MapOptions::allow_publish_for_anonymous,
    "the namespace has neither map.allow_publish_for_subscriber nor map.allow_publish_for_client",
    "the client is not subscribed, and the namespace lacks map.allow_publish_for_client",
    "the user is anonymous, and the namespace lacks map.allow_publish_for_anonymous",
};

constexpr Operation<MapOptions> kMapRemove{
    Capability::publish,
    &MapOptions::allow_remove_for_client,
    &MapOptions::allow_remove_for_subscriber,
    &MapOptions::allow_remove_for_anonymous,
    "the namespace has neither map.allow_remove_for_subscriber nor map.allow_remove_for_client",
    "the client is not subscribed, and the namespace lacks map.allow_remove_for_client",
    "the user is anonymous, and the namespace lacks map.allow_remove_for_anonymous",
};

PermissionError deny(std::string_view reason) { return {proto::errors::permission_denied, reason}; }

template <class Options>
std::optional<PermissionError> check_operation(const Operation<Options>& operation,
                                               const ChannelAccess& access,
                                               const Options& options) {
  if (access.granted.has(operation.capability)) return std::nullopt;
  if (access.rules.client_config().insecure) return std::nullopt;
  if (!(options.*operation.for_client)) {
    if (!(options.*operation.for_subscriber)) return deny(operation.closed);
    if (!access.subscribed) return deny(operation.not_subscribed);
  }
  if (access.user.empty() && !(options.*operation.for_anonymous)) return deny(operation.anonymous);
  return std::nullopt;
}

}  // namespace

std::optional<PermissionError> check_subscribe(const ChannelAccess& access) {
  const auto& [rules, options, channel, user, subscribed, granted] = access;
  if (rules.is_private(channel))
    return deny("the channel is private, and needs a subscription token");
  if (rules.client_config().insecure) return std::nullopt;
  if (options.is_pattern(channel)) {
    return deny("a pattern needs a subscription token, or a wildcard in caps that covers it whole");
  }
  if (rules.is_user_limited(channel, options)) {
    if (rules.lists_user(channel, user)) return std::nullopt;
    return deny("the channel is user-limited, and its name does not list the user");
  }
  if (!options.allow_subscribe_for_client) {
    return deny(
        "there is no subscription token, and the namespace lacks allow_subscribe_for_client");
  }
  if (user.empty() && !options.allow_subscribe_for_anonymous) {
    return deny("the user is anonymous, and the namespace lacks allow_subscribe_for_anonymous");
  }
  return std::nullopt;
}

std::optional<PermissionError> check_publish(const ChannelAccess& access) {
  return check_operation(kPublish, access, access.options);
}

std::optional<PermissionError> check_map_change(const ChannelAccess& access, bool is_removal) {
  return check_operation(is_removal ? kMapRemove : kMapWrite, access, access.options.map);
}

std::optional<PermissionError> check_history(const ChannelAccess& access) {
  if (!access.options.has_history()) {
    return PermissionError{proto::errors::not_available,
                           "the namespace lacks history_size and history_ttl"};
  }
  return check_operation(kHistory, access, access.options);
}

std::optional<PermissionError> check_presence(const ChannelAccess& access) {
  if (!access.options.presence) {
    return PermissionError{proto::errors::not_available, "the namespace lacks presence"};
  }
  return check_operation(kPresence, access, access.options);
}

std::optional<PermissionError> check_subscribe_on_connect(const ChannelRules& rules,
                                                          std::string_view channel,
                                                          std::string_view user) {
  const auto options = rules.resolve(channel);
  if (!options) return options.error();
  if ((*options)->subscribe_proxy_enabled) {
    return deny(
        "the namespace has a subscribe proxy, which a two-way client reaches only by a subscribe "
        "command");
  }
  // Unlike in a subscribe command, an empty item in the list of users stands for nobody.
  if (user.empty() && rules.is_user_limited(channel, **options) &&
      !rules.client_config().insecure) {
    return deny("the channel is user-limited, and the user is anonymous");
  }
  return check_subscribe({rules, **options, channel, user});
}

std::optional<std::string_view> check_token_binding(const SubscriptionClaims& claims,
                                                    std::string_view channel, std::string_view user,
                                                    std::string_view client) {
  if (claims.channel != channel) return "claim \"channel\" names another channel";
  if (claims.user != user) return "claim \"sub\" (or user_id_claim) is not the connection's user";
  if (!claims.client.empty() && claims.client != client) {
    return "claim \"client\" names another connection";
  }
  return std::nullopt;
}

bool may_see_joins(ChannelAccess access) {
  access.subscribed = true;
  return access.options.join_leave && !check_operation(kPresence, access, access.options);
}

SubscriptionFeatures subscription_features(std::string_view channel, const ChannelOptions& options,
                                           const SubscriptionOverride& override) {
  if (options.is_pattern(channel)) return {};
  return {
      .presence = override.presence.value_or(options.presence),
      .emit_join_leave = override.join_leave.value_or(options.join_leave),
      .push_join_leave = override.force_push_join_leave.value_or(options.force_push_join_leave),
      .positioned = override.force_positioning.value_or(options.force_positioning),
      .recoverable = override.force_recovery.value_or(options.force_recovery),
  };
}

SubscriptionFeatures subscription_features(const ChannelAccess& access,
                                           const SubscriptionOverride& override,
                                           RequestedFeatures requested) {
  const ChannelOptions& options = access.options;
  if (options.is_pattern(access.channel)) return {};
  if (!options.is_stream()) requested = {};
  ChannelAccess subscriber = access;
  subscriber.subscribed = true;
  const bool may_read_history = !check_operation(kHistory, subscriber, subscriber.options);

  SubscriptionFeatures features = subscription_features(access.channel, options, override);
  features.positioned |= requested.positioned && (options.allow_positioning || may_read_history);
  features.recoverable |= requested.recoverable && (options.allow_recovery || may_read_history);
  features.wants_join_leave = requested.join_leave && !features.push_join_leave;
  return features;
}

}  // namespace gyre
