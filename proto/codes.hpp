#pragma once

#include "proto/messages.hpp"

// The protocol's codes that Gyre uses. Clients act on the numbers, so they never change.

/// Errors in the reply to a command. Applications use 400 to 1999.
namespace gyre::proto::errors {

inline const Error internal_server_error{100, "internal server error", true};
inline const Error unknown_channel{102, "unknown channel"};
inline const Error permission_denied{103, "permission denied"};
inline const Error method_not_found{104, "method not found"};
inline const Error already_subscribed{105, "already subscribed"};
inline const Error limit_exceeded{106, "limit exceeded"};
inline const Error too_large{106, "larger than channel.max_publication_size"};
inline const Error bad_request{107, "bad request"};
inline const Error not_available{108, "not available"};
inline const Error token_expired{109, "token expired"};
inline const Error expired{110, "expired"};
inline const Error too_many_requests{111, "too many requests", true};
inline const Error unrecoverable_position{112, "unrecoverable position"};
inline const Error concurrent_pagination{113, "concurrent pagination", true};

}  // namespace gyre::proto::errors

/// Reasons for closing a connection. Applications use 4000 to 4499 (clients reconnect) and 4500 to
/// 4999 (they do not).
namespace gyre::proto::disconnects {

// Clients reconnect after these. The first is never sent: it records that the peer left.
inline const Disconnect connection_closed{3000, "connection closed"};
inline const Disconnect shutdown{3001, "shutdown"};
inline const Disconnect internal_server_error{3004, "internal server error"};
inline const Disconnect connection_expired{3005, "connection expired"};
inline const Disconnect subscription_expired{3006, "subscription expired"};
inline const Disconnect slow{3008, "slow"};
inline const Disconnect write_error{3009, "write error"};
inline const Disconnect insufficient_state{3010, "insufficient state"};
inline const Disconnect no_pong{3012, "no pong"};
inline const Disconnect too_many_requests{3013, "too many requests"};

// Clients do not reconnect after these.
inline const Disconnect invalid_token{3500, "invalid token"};
inline const Disconnect bad_request{3501, "bad request"};
inline const Disconnect stale{3502, "stale"};
inline const Disconnect force_disconnect{3503, "force disconnect"};
inline const Disconnect connection_limit{3504, "connection limit"};
inline const Disconnect channel_limit{3505, "channel limit"};
inline const Disconnect inappropriate_protocol{3506, "inappropriate protocol"};
inline const Disconnect permission_denied{3507, "permission denied"};
inline const Disconnect not_available{3508, "not available"};
inline const Disconnect too_many_errors{3509, "too many errors"};

/// Whether a client must not reconnect after it: 3500 to 3999, and 4500 to 4999.
inline bool is_terminal(const Disconnect& why) {
  return why.code >= 3000 && why.code % 1000 >= 500;
}

}  // namespace gyre::proto::disconnects

/// Reasons for ending a subscription. From 2500 up, clients subscribe again.
namespace gyre::proto::unsubscribes {

inline const Unsubscribe server_unsubscribe{2000, "server unsubscribe"};
inline const Unsubscribe insufficient_state{2500, "insufficient state"};
inline const Unsubscribe subscription_expired{2501, "subscription expired"};
inline const Unsubscribe filter_changed{2502, "server tags filter changed"};

}  // namespace gyre::proto::unsubscribes
