#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "proto/filter.hpp"
#include "server/auth/capabilities.hpp"

namespace gyre {

/// Replaces the namespace's options of the same names, for one subscription.
struct SubscriptionOverride {
  std::optional<bool> presence;
  std::optional<bool> join_leave;
  std::optional<bool> force_push_join_leave;
  std::optional<bool> force_recovery;
  std::optional<bool> force_positioning;

  bool operator==(const SubscriptionOverride&) const = default;
};

/// What comes with a subscription that a token, the server API or the backend has allowed.
struct SubscriptionGrant {
  std::string info;            ///< The subscriber's channel info. Any bytes.
  std::string data;            ///< Returned to the client with the subscription. Any bytes.
  std::int64_t expire_at = 0;  ///< Unix seconds; 0 is never.
  SubscriptionOverride override;
  CapabilitySet allow;                ///< What the client may do in the channel while subscribed.
  proto::SharedFilter server_filter;  ///< Null unless there is a `server_tags_filter`.

  bool operator==(const SubscriptionGrant&) const = default;
};

}  // namespace gyre
