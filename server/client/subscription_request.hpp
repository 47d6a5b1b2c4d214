#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "proto/messages.hpp"
#include "server/auth/bans.hpp"
#include "server/auth/permissions.hpp"
#include "server/client/command_error.hpp"
#include "server/hub/tag_filters.hpp"
#include "server/runtime/async.hpp"

namespace gyre {

/// What allowed a subscription. The server API shows the numbers.
enum class SubscriptionSource : std::uint8_t {
  connection_token = 1,
  connect_proxy = 2,
  // These five come from a subscribe command.
  subscription_token = 3,
  subscribe_proxy = 4,
  user_limited = 5,
  namespace_rule = 6,
  insecure_mode = 7,

  connect_command = 8,
  personal_channel = 9,
  server_api = 10,

  // Nothing but the connection's `caps` allowed these.
  caps_on_subscribe = 11,
  caps_on_connect = 12,
};

/// Whether the subscription came from a subscribe command, so that the client can make it again.
constexpr bool is_client_side(SubscriptionSource source) {
  using enum SubscriptionSource;
  return (source >= subscription_token && source <= insecure_mode) || source == caps_on_subscribe;
}

inline constexpr const char* kNeedsClientSideSubscription =
    "the channel is a map or a shared poll, to which only the client itself can subscribe";

/// What allowed a subscription, and on which terms.
struct Authorization {
  SubscriptionSource source = SubscriptionSource::namespace_rule;
  SubscriptionGrant grant;
  std::unique_ptr<const TokenId> token;  ///< Null unless a subscription token allowed it.
  bool cache_recover = false;  ///< The connect proxy asks that the newest publication be sent.
};

/// One subscription that has been authorized and has yet to be made.
struct SubscriptionPlan {
  /// Refuses a tag filter that is malformed, or that the namespace does not allow.
  [[nodiscard]] std::optional<CommandError> check_filter() const;
  bool is_granted_deltas(const TagFilters& filters) const;

  std::string channel;
  const config::ChannelOptions& options;
  Authorization authorization;
  SubscriptionFeatures features =
      subscription_features(channel, options, authorization.grant.override);
  proto::SubscribeRequest wanted;  ///< Only its position, delta type, filter and flags are used.
  config::RecoveryMode recovery_mode = options.force_recovery_mode;
  bool tells_gap = false;  ///< If it cannot recover, an event stream gets a `gap` event.
  bool is_muted = false;   ///< It exists for its presence, and delivers no publication.
};

/// The argument of SubscriptionSet::subscribe(): subscriptions that the client is told of in one
/// message, and that therefore start together.
struct SubscriptionRequest {
  using Results = std::map<std::string, proto::SubscribeResult>;  ///< By channel.

  const ChannelRules& rules;  ///< The plans' options are from these.
  std::span<SubscriptionPlan> plans;
  /// The size of that message without recovered publications, which are added to it while they fit.
  /// If unset, the message cannot carry any. The rest are replayed after it.
  std::optional<std::size_t> reply_bytes;

  /// Queues that message. No event of the channels reaches the client before it.
  std::function<void(Results)> confirm;
  /// Optional. Runs once the client is present in all the channels, and may fail the request.
  std::function<Async<CommandResult>()> check_when_present;
  /// Optional. Is told of a channel that is left out because its token is revoked. If this is not
  /// set, such a channel fails the request.
  std::function<void(const std::string& channel, const CommandError& error)> on_revoked;
};

}  // namespace gyre
