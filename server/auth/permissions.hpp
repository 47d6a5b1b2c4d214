#pragma once

#include <optional>
#include <string_view>

#include "server/auth/channel_rules.hpp"
#include "server/auth/claims.hpp"
#include "server/auth/grant.hpp"

/// The checks of what a client may do in a channel. Each returns nothing if it allows the command.
/// They have no side effects, and allocate only when they refuse. When a proxy is configured for a
/// command, the caller asks the proxy instead.
namespace gyre {

/// One client and one channel, whose options come from ChannelRules::resolve().
struct ChannelAccess {
  const ChannelRules& rules;
  const config::ChannelOptions& options;
  std::string_view channel;
  std::string_view user;    ///< Empty is anonymous.
  bool subscribed = false;  ///< Client-side or server-side.
  CapabilitySet granted;    ///< By the connection's `caps` and the subscription's `allow`.
};

/// Checks whether the namespace's own rules allow a subscribe, which leaves out `access.granted`.
/// It refuses with 103 (permission denied).
[[nodiscard]] std::optional<PermissionError> check_subscribe(const ChannelAccess& access);

/// Refuses with 103 (permission denied). Call ChannelRules::check_client_data() first.
[[nodiscard]] std::optional<PermissionError> check_publish(const ChannelAccess& access);

/// The same for writing or removing a key of a map.
[[nodiscard]] std::optional<PermissionError> check_map_change(const ChannelAccess& access,
                                                              bool is_removal);

/// Refuses with 108 (not available) if the namespace keeps no history, and otherwise with 103.
[[nodiscard]] std::optional<PermissionError> check_history(const ChannelAccess& access);

/// The same for `presence` and `presence_stats`, with 108 if the namespace keeps no presence.
[[nodiscard]] std::optional<PermissionError> check_presence(const ChannelAccess& access);

/// Checks whether a channel named in `connect` is allowed without a token or a proxy. 102 (unknown
/// channel) means an unknown namespace, and 107 (bad request) an invalid name.
[[nodiscard]] std::optional<PermissionError> check_subscribe_on_connect(const ChannelRules& rules,
                                                                        std::string_view channel,
                                                                        std::string_view user);

/// Returns the reason, a string literal, if a valid subscription token was issued for another
/// channel, user or connection.
[[nodiscard]] std::optional<std::string_view> check_token_binding(const SubscriptionClaims& claims,
                                                                  std::string_view channel,
                                                                  std::string_view user,
                                                                  std::string_view client);

/// What a subscription does beyond receiving publications.
struct SubscriptionFeatures {
  bool presence = false;         ///< It has a presence entry.
  bool emit_join_leave = false;  ///< Its own join and leave are announced.
  bool push_join_leave = false;  ///< It receives other clients' joins and leaves unasked.
  bool positioned = false;
  bool recoverable = false;
  /// It has asked for joins and leaves, and gets them for as long as may_see_joins() holds.
  bool wants_join_leave = false;

  bool operator==(const SubscriptionFeatures&) const = default;
};

/// The flags of a client's subscribe command.
struct RequestedFeatures {
  bool positioned = false;
  bool recoverable = false;
  bool join_leave = false;

  /// Those that `granted` allows by itself, whatever the namespace's options are.
  RequestedFeatures within(CapabilitySet granted) const {
    const bool has_history = granted.has(Capability::history);
    return {positioned && has_history, recoverable && has_history,
            join_leave && granted.has(Capability::presence)};
  }
};

/// Whether the client, once subscribed, may ask for the joins and leaves of other clients.
bool may_see_joins(ChannelAccess access);

/// The namespace's options, changed by `override`. A pattern has no features.
SubscriptionFeatures subscription_features(std::string_view channel,
                                           const config::ChannelOptions& options,
                                           const SubscriptionOverride& override);

/// The same, plus the requested features that the client has permission for.
SubscriptionFeatures subscription_features(const ChannelAccess& access,
                                           const SubscriptionOverride& override,
                                           RequestedFeatures requested);

}  // namespace gyre
